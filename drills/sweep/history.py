"""Which of a sweep's runs are done already, and why any that were done must be done again."""

import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from mrclab.common.errors import BadInput
from mrclab.drills.result import Result
from mrclab.drills.spec.load import built_in_drills
from mrclab.drills.sweep import settings, store, table
from mrclab.drills.sweep.dependencies import CODE_DIGEST, OUR_CODE, Survey
from mrclab.drills.sweep.settings import Settings
from mrclab.drills.sweep.store import StoredRun


class History:
    """The runs in a folder, beside those that are `asked` for: their settings, by fingerprint."""

    def __init__(
        self, folder: Path, asked: Mapping[str, Settings], varied: Collection[str], survey: Survey
    ) -> None:
        self._asked = asked
        self._varied = varied
        self._survey = survey
        runs = store.read_all(folder)
        self._by_name = {run.file.stem: run for run in runs}
        self._keys_of_files = {store.key_in(file.stem) for file in folder.glob("*.json")}
        self._by_key: dict[str, list[StoredRun]] = {}
        for run in runs:
            self._by_key.setdefault(run.key, []).append(run)
        self._by_cell = {self._cell(run.settings): run for run in runs if run.key not in asked}
        self._asked_cells = {self._cell(each): each for each in asked.values()}

    def _cell(self, of: Settings) -> str:
        """A run's place in the table, which stays the same when other settings change."""
        return store.fingerprint(settings.only(of, ("name", "switch", "seed", *self._varied)))

    def done(self, key: str, parts: dict[str, str]) -> tuple[str, Result] | None:
        """The name and result of a stored run that still holds."""
        for run in self._by_key.get(key, ()):
            if not run.overloaded and not run.changes(parts, self._survey):
                with suppress(BadInput):
                    return run.file.stem, table.without_series(Result.read(run.file))
        return None

    def why_again(self, key: str, parts: dict[str, str]) -> str | None:
        """For a run that is not `done`. None if it never was."""
        asked, same = self._asked[key], self._by_key.get(key)
        if last := same[-1] if same else self._by_cell.get(self._cell(asked)):
            changes = last.changes(parts, self._survey)
            if keys := settings.differences(asked, last.settings):
                changes.append(f"the settings ({_listed(keys)})")
            if changes:
                return f"{_listed(changes)} changed"
            if last.overloaded:
                return "the machine was overloaded"
        return "the stored result cannot be read" if key in self._keys_of_files else None

    def refuse_replacing(self, folder: Path, names: Sequence[str]) -> None:
        """A sweep may replace a table only if it covers each of the runs in it."""
        for name in names:
            run = self._by_name.get(name)
            if (run.key if run else store.key_in(name)) in self._asked:
                continue
            keys = []
            if run and (asked := self._asked_cells.get(self._cell(run.settings))):
                if _is_of_an_earlier_built_in(run):
                    continue
                keys = settings.differences(asked, run.settings)
            raise table.another_sweep(folder, f", which differs in {_listed(keys)}" if keys else "")


def _is_of_an_earlier_built_in(run: StoredRun) -> bool:
    """Such a drill's settings change with mrclab, while the user's command stays the same."""
    is_earlier = run.dependencies.parts.get(OUR_CODE) != CODE_DIGEST
    return is_earlier and run.settings["name"] in _built_in_names()


@functools.cache
def _built_in_names() -> set[str]:
    return set(built_in_drills())


def _listed(names: Iterable[str], most: int = 4) -> str:
    """Like `a, b and c`, or `a, b, c, d and 7 more`."""
    *others, last = every = list(names)
    if len(every) > most + 1:
        others, last = every[:most], f"{len(every) - most} more"
    return f"{', '.join(others)} and {last}" if others else last
