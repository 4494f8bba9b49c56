"""Reads YAML or JSON into plain data, remembering each key's line.

Every scalar stays text, so that the key decides what it means: `planes: yes` is not 1, and
`010` is not 8. The limits keep a hostile file from costing more than a moment.
"""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.reader import Reader, ReaderError

from mrclab.common.errors import BadInput, Key

MAX_FILE_BYTES = 256 * 1024
MAX_DEPTH = 16
MAX_VALUES, MAX_TEXT = 100_000, 4 * MAX_FILE_BYTES  # after aliases are expanded

_NULLS = ("", "~", "null", "Null", "NULL")
# Text from a web page has no-break spaces here, where YAML needs plain ones.
_BEFORE_A_VALUE = re.compile(r"^[- \xa0]*(?:[\w.]+:[ \xa0]+)?", re.MULTILINE)


def read_text(path: Path) -> str:
    """A small file, as YAML reads it: UTF-8, or UTF-16 with a byte-order mark."""
    try:
        with path.open("rb") as stream:
            raw = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "check the name") from None
    if len(raw) > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over the limit of {MAX_FILE_BYTES // 1024} KiB", "shorten it")
    try:
        return str(Reader(raw).prefix(len(raw))).strip("\N{BYTE ORDER MARK}\0")
    except ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        cause = f"{path}:{line}: this is not UTF-8 text, or it has control characters"
        raise BadInput(cause, "save the file as plain text in UTF-8") from None


def parse(text: str, source: str) -> tuple[Any, dict[Key, int]]:
    """The data, with keys in lower case, and the line of each key."""
    text = _BEFORE_A_VALUE.sub(lambda start: start[0].replace("\xa0", " "), text)
    try:
        loader = _Loader(text, source)
        return loader.only_document(), loader.lines
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = f"{source}:{mark.line + 1 if mark else 1}: not valid YAML ({error.problem})"
        raise BadInput(cause, "check quotes and brackets, and indent with spaces") from None
    except (yaml.YAMLError, UnicodeError):
        raise BadInput(f"{source} has control characters", "it must be YAML or JSON text") from None


class _Alias(yaml.Node):
    """Where an alias stands. Its `value` is the node of the anchor."""


class _Loader(Composer, yaml.CBaseLoader):
    """libyaml's parser under PyYAML's composer, which unlike libyaml's can be held to a depth."""

    def __init__(self, text: str, source: str) -> None:
        yaml.CBaseLoader.__init__(self, text)
        Composer.__init__(self)
        self.lines: dict[Key, int] = {}
        self._source = source
        self._depth = self._values = self._aliased_text = 0
        self._line = 1

    def _refuse(self, cause: str, remedy: str) -> BadInput:
        return BadInput(f"{self._source}:{self._line}: {cause}", remedy)

    def _check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refuse(f"nested deeper than the limit of {MAX_DEPTH} levels", "flatten it")

    def compose_node(self, parent: yaml.Node | None, index: yaml.Node | int | None) -> yaml.Node:
        event: Any = self.peek_event()
        mark = event.start_mark
        self._line = mark.line + 1
        self._check_depth(self._depth)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                name = event.anchor
                raise self._refuse(f"*{name} is not defined", f"put &{name} above it")
            return _Alias("", super().compose_node(parent, index), mark, None)
        self.anchors.pop(event.anchor, None)  # YAML lets a name be given again, and PyYAML not
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node

    def only_document(self) -> Any:
        found = None
        while self.check_node():
            value = self._plain(self.get_node(), (), aliased=False)
            if found is not None and value is not None:
                raise self._refuse("a second YAML document", "keep one in a file")
            found = found if value is None else value
        return found

    def _plain(self, node: Any, key: Key, aliased: bool) -> Any:
        """A node as plain data. What an alias repeats is blamed on the line of the alias."""
        if not aliased:
            self._line = node.start_mark.line + 1
            self.lines.setdefault(key, self._line)
        if isinstance(node, _Alias):
            return self._plain(node.value, key, aliased=True)
        self._check_depth(len(key))
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._refuse(f"over the limit of {MAX_VALUES:,} values", "use fewer aliases")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*key, at), aliased) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, key, aliased)
        self._aliased_text += len(node.value) if aliased else 0
        if self._aliased_text > MAX_TEXT:
            raise self._refuse(f"aliases repeat over {MAX_TEXT >> 20} MiB of text", "use fewer")
        return None if not node.style and node.value in _NULLS else node.value

    def _mapping(self, node: yaml.MappingNode, key: Key, aliased: bool) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for name_node, value in node.value:
            if not aliased:
                self._line = name_node.start_mark.line + 1
            if not isinstance(name_node, yaml.ScalarNode):
                raise self._refuse("a key must be one word", "write `key: value`")
            name = name_node.value.strip().lower()
            if name in mapping:
                first = self.lines[(*key, name)]
                raise self._refuse(f"{name}: given on line {first} already", "remove one of them")
            self.lines[(*key, name)] = self._line
            mapping[name] = self._plain(value, (*key, name), aliased)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._refuse("<< needs a mapping", "give one, or an alias of one")
            mapping = defaults | mapping
        return mapping
