"""A sweep's `points/`: each run's result, with what it depended on.

A file is named for its settings and then for its dependencies. So a run that is done again gets a
file of its own, and the earlier one serves again if the change is undone.
"""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mrclab.common.document import adapter
from mrclab.common.errors import BadInput
from mrclab.drills.report import output
from mrclab.drills.result import Result
from mrclab.drills.sweep import settings
from mrclab.drills.sweep.dependencies import OUR_CODE, Dependencies, Survey, digest
from mrclab.drills.sweep.settings import Settings

_KEY = "depends_on"


def fingerprint(keys: Mapping[str, object]) -> str:
    """A short name for some JSON data, whatever the order of its keys."""
    return digest([json.dumps(keys, sort_keys=True).encode()])


@dataclass(frozen=True)
class StoredRun:
    """All that is needed to say whether a file's result still holds."""

    file: Path
    settings: Settings
    dependencies: Dependencies
    overloaded: bool

    @cached_property
    def key(self) -> str:
        """The fingerprint of its settings."""
        return fingerprint(self.settings)

    def changes(self, parts: dict[str, str], survey: Survey) -> list[str]:
        """The names of its dependencies that are different now."""
        return self.dependencies.changes(parts, survey.file)


def read_all(folder: Path) -> list[StoredRun]:
    """The oldest first. A file that is damaged, or that this mrclab cannot read, is passed over."""
    runs = []
    for file in folder.glob("*.json"):
        try:
            runs.append((file.stat().st_mtime_ns, _read(file)))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, BadInput):
            continue
    return [run for _, run in sorted(runs, key=lambda pair: pair[0])]


def _read(file: Path) -> StoredRun:
    data = json.loads(file.read_bytes())
    # Release 0.2.0 kept no record, and its code is not this code.
    record = data.get(_KEY) or {
        "settings": settings.from_result(data),
        "parts": {OUR_CODE: data["versions"]["mrclab"]},
        "files": {},
    }
    found = adapter(Dependencies).validate_python(record)
    overloaded = data["verdict"] == "overloaded"
    return StoredRun(file, settings.flatten(record["settings"]), found, overloaded)


def write(
    folder: Path, key: str, result: Result, asked: dict[str, Any], dependencies: Dependencies
) -> str:
    """Store a result, and return its name. `asked` is its settings, and `key` their fingerprint."""
    record = dataclasses.asdict(dependencies)
    name = f"{key}-{fingerprint(record)[:8]}"
    data = json.loads(result.as_json()) | {_KEY: {"settings": asked, **record}}
    output.write_text(folder / f"{name}.json", json.dumps(data) + "\n")
    return name


def key_in(name: str) -> str:
    """The fingerprint of the settings, from the name that `write` gave."""
    return name.partition("-")[0]
