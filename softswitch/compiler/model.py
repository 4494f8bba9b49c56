"""What the control plane sees of a program: tables, actions, counters, meters and registers."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from mrclab.softswitch.compiler.document import (
    Json,
    bit_width,
    hex_number,
    named,
    natural,
    word_count,
)
from mrclab.softswitch.compiler.layout import Field, Layout
from mrclab.softswitch.errors import Code, EntryError, UnsupportedProgram, unsupported

T = TypeVar("T")

COUNTER_WORDS = 2  # struct counter in c/switch.h
METER_WORDS = 8  # struct meter
MAX_CELL_WORDS = 2**28


class Names(Generic[T]):
    """Objects by their full name, or by any dotted suffix that only one of them has."""

    def __init__(self, kind: str, objects: Iterable[tuple[str, T]]) -> None:
        self._kind = kind
        self.by_full_name = dict(objects)
        self._known = dict(self.by_full_name)

    def __getitem__(self, name: str) -> T:
        if name not in self._known:
            self._known[name] = self.by_full_name[self._complete(name)]
        return self._known[name]

    def _complete(self, suffix: str) -> str:
        names = [name for name in self.by_full_name if f".{name}".endswith(f".{suffix}")]
        if len(names) == 1:
            return names[0]
        if names:
            raise EntryError(f"{self._kind} {suffix!r} is ambiguous", f"say {' or '.join(names)}")
        choices = f"the choices: {', '.join(self.by_full_name) or 'none'}"
        raise EntryError(f"no {self._kind} {suffix!r}", choices, code=Code.NOT_FOUND)


class Search(IntEnum):
    """How a table finds its entry; enum search in c/switch.h."""

    EXACT = 0
    LONGEST_PREFIX = 1
    PRIORITY = 2


@dataclass(frozen=True)
class Parameter:
    name: str
    width: int
    word: int  # where it starts in the action's data


@dataclass(frozen=True)
class Action:
    index: int
    name: str
    params: tuple[Parameter, ...]
    words: int
    primitives: Json


@dataclass(frozen=True)
class Key:
    name: str
    kind: str  # the match kind: exact, lpm, ternary or range
    field: Field
    width: int
    mask: int  # the bits of the field that take part
    word: int  # where it starts in the table's key


@dataclass(frozen=True)
class Table:
    index: int
    name: str
    search: Search
    size: int
    keys: tuple[Key, ...]
    key_names: Names[Key]
    actions: Names[Action]
    key_words: int
    call_words: int  # an action's index, and room for the longest action data
    constant_entries: bool
    constant_default: bool
    source: Json

    @property
    def is_action_call(self) -> bool:
        """Whether p4c made this table only to run a statement of an apply block."""
        return not self.keys and self.constant_default and self.name.startswith("tbl_")


@dataclass(frozen=True)
class Array:
    """A counter, meter or register array: its cells lie side by side in the switch's memory."""

    name: str
    size: int
    start: int  # its first word
    cell_words: int
    width: int  # of a cell, in bits
    source: Json


class Model:
    """`table_list` has every table by its index; `tables` only those that P4Info lists."""

    def __init__(self, document: Json, layout: Layout) -> None:
        self._layout = layout
        self.actions = {
            source["id"]: _action(index, source) for index, source in enumerate(document["actions"])
        }
        sources = [table for pipeline in document["pipelines"] for table in pipeline["tables"]]
        self.table_list = [self._table(index, source) for index, source in enumerate(sources)]
        self.tables = Names("table", ((t.name, t) for t in self.table_list if not t.is_action_call))
        self.cell_words = 0
        self.counters = self._arrays("counter", document, COUNTER_WORDS)
        self.meters = self._arrays("meter", document, METER_WORDS)
        self.registers = self._arrays("register", document, None)

    def _arrays(self, kind: str, document: Json, fixed_words: int | None) -> Names[Array]:
        arrays = []
        for source in document.get(f"{kind}_arrays", []):
            if source.get("is_direct"):
                continue
            name = source["name"]
            width = 64 * fixed_words if fixed_words else bit_width(source["bitwidth"], name)
            size = natural(source["size"], f"the size of {name}")
            arrays.append(Array(name, size, self.cell_words, word_count(width), width, source))
            self.cell_words += size * word_count(width)
            if self.cell_words > MAX_CELL_WORDS:
                raise unsupported(f"over 2 GiB of counters, meters and registers ({name})")
        return Names(kind, ((array.name, array) for array in arrays))

    def _table(self, index: int, source: Json) -> Table:
        name = source["name"]
        if source["type"] != "simple":
            raise unsupported(f"action profiles and selectors (table {name})")
        keys, key_words = [], 0
        for key_source in source["key"]:
            keys.append(self._key(key_source, key_words))
            key_words += word_count(keys[-1].width)
        actions = [named(self.actions, number, "action") for number in source["action_ids"]]
        return Table(
            index=index,
            name=name,
            search=_search(name, [key.kind for key in keys]),
            size=natural(source["max_size"], f"the size of {name}", 2**63),
            keys=tuple(keys),
            key_names=Names(f"key of {name}", ((key.name, key) for key in keys)),
            actions=Names(f"action of {name}", ((action.name, action) for action in actions)),
            key_words=key_words,
            call_words=1 + max((action.words for action in actions), default=0),
            constant_entries=bool(source.get("entries")),
            constant_default=bool(source["default_entry"].get("action_const")),
            source=source,
        )

    def _key(self, source: Json, word: int) -> Key:
        kind = source["match_type"]
        if kind not in ("exact", "lpm", "ternary", "range"):
            raise unsupported(f"the match kind {kind!r}")
        field = self._layout.field(source["target"])
        if field.is_varbit:
            raise unsupported(f"a varbit field as a table key ({field.name})")
        mask = (1 << field.width) - 1
        if source.get("mask") is not None:
            mask &= hex_number(source["mask"])
        return Key(source.get("name", field.name), kind, field, field.width, mask, word)


def _action(index: int, source: Json) -> Action:
    params, words = [], 0
    for param in source["runtime_data"]:
        params.append(Parameter(param["name"], bit_width(param["bitwidth"], param["name"]), words))
        words += word_count(params[-1].width)
    return Action(index, source["name"], tuple(params), words, source["primitives"])


def _search(table: str, kinds: list[str]) -> Search:
    if "ternary" in kinds or "range" in kinds:
        return Search.PRIORITY
    if kinds.count("lpm") > 1:
        raise UnsupportedProgram(f"table {table} has more than one lpm key")
    return Search.LONGEST_PREFIX if "lpm" in kinds else Search.EXACT
