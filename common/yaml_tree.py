"""Reads YAML or JSON into plain data, remembering each key's line.

Every scalar stays text, so that the key decides what it means: `planes: yes` is not 1, and
`010` is not 8. The limits keep a hostile file from costing more than a moment.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from mrclab.common.errors import BadInput, Key

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES, MAX_TEXT = 100_000, 4 * MAX_FILE_BYTES  # after aliases are expanded

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
# Text from a web page has no-break spaces here, where YAML needs plain ones.
_BEFORE_A_VALUE = re.compile(r"^[- \xa0]*(?:[\w.]+:[ \xa0]+)?", re.MULTILINE)


def read_text(path: Path) -> str:
    """A small text file, in UTF-8 or UTF-16, with or without a byte-order mark."""
    try:
        with path.open("rb") as stream:
            raw = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "check the name") from None
    if len(raw) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES // 1024} KiB", "shorten it")
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8-sig"
    try:
        return raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}:{line}: this is not UTF-8 text", "save the file as UTF-8") from None


def parse(text: str, source: str) -> tuple[Any, dict[Key, int]]:
    """The data, with keys in lower case, and the line of each key."""
    builder = _Builder(source)
    if "\xa0" in text:
        text = _BEFORE_A_VALUE.sub(lambda start: start[0].replace("\xa0", " "), text)
    try:
        return builder.document(iter(yaml.parse(text, _LOADER))), builder.lines
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = mark.line + 1 if mark else 1
        raise BadInput(
            f"{source}:{line}: not valid YAML ({error.problem})",
            "check quotes and brackets, and indent with spaces",
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise BadInput(f"{source} has control characters", "it must be YAML or JSON text") from None


class _Builder:
    def __init__(self, source: str) -> None:
        self.lines: dict[Key, int] = {}
        self._source = source
        self._anchors: dict[str, Any] = {}
        self._values = self._aliased_text = 0
        self._line = 1

    def _refuse(self, problem: str) -> BadInput:
        return BadInput(f"{self._source}:{self._line}: {problem}")

    def document(self, events: Iterator[Any]) -> Any:
        found = None
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                value = self._value(next(events), events, ())
                if found is not None and value is not None:
                    raise self._refuse("a second YAML document; keep one in a file")
                found = found if value is None else value
        return found

    def _count(self, key: Key) -> None:
        self._values += 1
        if len(key) > MAX_DEPTH:
            raise self._refuse(f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it")
        if self._values > MAX_VALUES:
            raise self._refuse(f"over the limit of {MAX_VALUES:,} values; use fewer aliases")

    def _value(self, event: Any, events: Iterator[Any], key: Key) -> Any:
        self._line = event.start_mark.line + 1
        self.lines.setdefault(key, self._line)
        self._count(key)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(f"*{event.anchor} is not defined; put &{event.anchor} above it")
            return self._copy(self._anchors[event.anchor], key)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(events), yaml.SequenceEndEvent):
                value.append(self._value(item, events, (*key, len(value))))
        else:
            value = self._mapping(events, key)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, events: Iterator[Any], key: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while not isinstance(event := next(events), yaml.MappingEndEvent):
            self._line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise self._refuse("a key must be one word")
            name = event.value.strip().lower()
            if name in mapping:
                first = self.lines[(*key, name)]
                raise self._refuse(f"{name}: given on line {first} already; remove one of them")
            self.lines[(*key, name)] = self._line
            mapping[name] = self._value(next(events), events, (*key, name))
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._refuse("<< needs a mapping, or an alias of one")
            mapping = defaults | mapping
        return mapping

    def _copy(self, value: Any, key: Key) -> Any:
        self._count(key)
        if isinstance(value, dict):
            return {name: self._copy(item, (*key, name)) for name, item in value.items()}
        if isinstance(value, list):
            return [self._copy(item, (*key, index)) for index, item in enumerate(value)]
        self._aliased_text += len(value or "")
        if self._aliased_text > MAX_TEXT:
            raise self._refuse(f"aliases repeat over {MAX_TEXT >> 20} MiB of text; use fewer")
        return value
