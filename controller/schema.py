"""Turns entries into P4Runtime messages and back, by a program's P4Info."""

import functools
from typing import Any

from google.protobuf import text_format
from p4.config.v1 import p4info_pb2
from p4.v1 import p4runtime_pb2
from p4runtime_sh.context import Context, P4Type

from mrclab.common.errors import BadInput, suggest
from mrclab.controller.entries import PORT_COUNTERS
from mrclab.topo.forwarding import Entry, Match

_KINDS = p4info_pb2.MatchField
_PAIRS = {  # the message field of a match kind, and the names of its two values
    _KINDS.LPM: ("lpm", "value", "prefix_len"),
    _KINDS.TERNARY: ("ternary", "value", "mask"),
    _KINDS.RANGE: ("range", "low", "high"),
}
_SINGLES = {_KINDS.EXACT: "exact", _KINDS.OPTIONAL: "optional"}


@functools.cache
def read_schema(p4info_text: str) -> "Schema":
    try:
        return Schema(text_format.Parse(p4info_text, p4info_pb2.P4Info(), allow_unknown_field=True))
    except text_format.ParseError as error:
        raise BadInput(f"the program's P4Info is damaged ({error})", "compile it again") from None


class Schema:
    def __init__(self, p4info: Any) -> None:
        self.p4info = p4info
        self._context = Context()
        self._context.set_p4info(p4info)
        named = (*p4info.tables, *p4info.actions, *p4info.counters)
        self._by_id = {item.preamble.id: item for item in named}

    def find(self, kind: Any, name: str) -> Any:
        found = self._context.get_obj(kind, name)
        if found is None:
            known = [item.preamble.alias for item in getattr(self.p4info, kind.p4info_name)]
            hint = suggest(name, known) if known else "add it"
            raise BadInput(f"the P4 program has no {kind.pretty_name} named {name}", hint)
        return found

    def name(self, object_id: int) -> str:
        return str(self._by_id[object_id].preamble.alias)

    def check(self, entries: list[Entry]) -> None:
        """Refuse, by name, a program that lacks something that the lab relies on."""
        for counter in (*PORT_COUNTERS, "dropped"):
            self.find(P4Type.counter, counter)
        for entry in entries:
            self.encode(entry)

    def encode(self, entry: Entry) -> Any:
        table = self.find(P4Type.table, entry.table)
        message = p4runtime_pb2.TableEntry(table_id=table.preamble.id, priority=entry.priority)
        keys = {key.name: key for key in table.match_fields}
        needed = [name for name, key in keys.items() if key.match_type == _KINDS.EXACT]
        _check_names(f"table {entry.table}", "key", entry.match, keys, needed)
        for name, value in entry.match.items():
            _encode_match(message.match.add(field_id=keys[name].id), keys[name], value)

        action = self.find(P4Type.action, entry.action)
        if all(allowed.id != action.preamble.id for allowed in table.action_refs):
            raise BadInput(f"table {entry.table} lacks the action {entry.action}", "list it there")
        params = {param.name: param for param in action.params}
        _check_names(f"action {entry.action}", "parameter", entry.params, params, list(params))
        message.action.action.action_id = action.preamble.id
        for name, number in entry.params.items():
            param = params[name]
            message.action.action.params.add(param_id=param.id, value=_to_bytes(number, param))
        return message

    def decode(self, message: Any) -> Entry:
        """Values become integers, as a switch may strip leading zeros from what it was given."""
        table, call = self._by_id[message.table_id], message.action.action
        keys = {key.id: key for key in table.match_fields}
        match = {keys[m.field_id].name: _decode_match(m, keys[m.field_id]) for m in message.match}
        action = self._by_id[call.action_id]
        names = {param.id: param.name for param in action.params}
        params = {names[param.param_id]: _to_int(param.value) for param in call.params}
        return Entry(table.preamble.alias, match, action.preamble.alias, params, message.priority)


def _check_names(owner: str, kind: str, given: Any, known: Any, needed: list[str]) -> None:
    for name in given:
        if name not in known:
            hint = suggest(name, known) if known else "add it"
            raise BadInput(f"the P4 program's {owner} has no {kind} named {name}", hint)
    for name in needed:
        if name not in given:
            raise BadInput(f"the P4 program's {owner} needs the {kind} {name}", "give it a value")


def _to_bytes(value: Any, field: Any) -> bytes:
    if not isinstance(value, int) or not 0 <= value < 1 << field.bitwidth:
        raise BadInput(f"{value!r} does not fit {field.name}, of {field.bitwidth} bits", "widen it")
    return value.to_bytes(max(1, (value.bit_length() + 7) // 8), "big")


def _to_int(value: bytes | int) -> int:
    return value if isinstance(value, int) else int.from_bytes(value, "big")


def _encode_match(message: Any, key: Any, value: Match) -> None:
    if key.match_type in _SINGLES:
        getattr(message, _SINGLES[key.match_type]).value = _to_bytes(value, key)
        return
    kind, first, second = _PAIRS[key.match_type]
    if isinstance(value, int):
        value = value, {"lpm": key.bitwidth, "ternary": (1 << key.bitwidth) - 1}.get(kind, value)
    setattr(getattr(message, kind), first, _to_bytes(value[0], key))
    setattr(getattr(message, kind), second, value[1] if kind == "lpm" else _to_bytes(value[1], key))


def _decode_match(message: Any, key: Any) -> Match:
    if key.match_type in _SINGLES:
        return _to_int(getattr(message, _SINGLES[key.match_type]).value)
    kind, first, second = _PAIRS[key.match_type]
    pair = getattr(message, kind)
    return _to_int(getattr(pair, first)), _to_int(getattr(pair, second))
