"""Table entries, and their form as the 64-bit words of `struct entry` in c/switch.h.

An entry is its *identity*, the match and priority that tell it from others, and then its *call*,
an action and its parameters.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from mrclab.softswitch.compiler.document import Json, hex_number, named, natural
from mrclab.softswitch.compiler.model import Action, Key, Model, Search, Table
from mrclab.softswitch.errors import EntryError

MatchValue = int | tuple[int, int]
Match = Mapping[str, MatchValue]
MAX_PRIORITY = 2**31 - 1


@dataclass(frozen=True)
class MeterRates:
    """A two-rate meter's `committed_rate`, `committed_burst`, `peak_rate` and `peak_burst`.

    They are RFC 2698's CIR, CBS, PIR and PBS.
    Rates are per second. Rates and bursts are in packets or bytes, as the meter counts.

    >>> from pathlib import Path
    >>> switch = Pipeline(load_program(Path("tests/softswitch/programs/router.json").read_bytes()))
    >>> rates = MeterRates(committed_rate=100, committed_burst=10, peak_rate=200, peak_burst=20)
    >>> switch.set_meter("policer", 1, rates)
    >>> switch.meter("policer")[1].peak_rate
    200
    """

    committed_rate: int
    committed_burst: int
    peak_rate: int
    peak_burst: int


@dataclass(frozen=True)
class TableEntry:
    """An installed entry, as `Pipeline.entries` reads it back.

    >>> from pathlib import Path
    >>> switch = Pipeline(load_program(Path("tests/softswitch/programs/router.json").read_bytes()))
    >>> switch.insert("routes", {"port": 1, "address": (0xFD << 120, 8)}, "forward", {"port": 2})
    >>> (entry,) = switch.entries("routes")
    >>> entry.match["address"] == (0xFD << 120, 8), entry.action, entry.params
    (True, 'In.forward', {'port': 2})
    """

    match: dict[str, MatchValue]
    """By key name, as for `Pipeline.insert`. Keys that match any value are left out."""
    action: str
    """The action's full name."""
    params: dict[str, int]
    """The action's parameters, by name."""
    priority: int = 0
    """The highest wins. It is 0 in a table without ternary, range or optional keys."""
    packets: int = 0
    """How many packets have hit the entry."""
    bytes: int = 0
    """The sum of their lengths."""
    meter: MeterRates | None = None
    """The rates of the entry's direct meter, if it has been given any."""


def identity_words(table: Table) -> int:
    """The words that tell entries apart: the rank, then value, mask and upper bound of the key."""
    return 1 + table.key_words * (1 if table.search is Search.EXACT else 3)


def pack_identity(table: Table, match: Match, priority: int) -> bytes:
    if table.search is Search.PRIORITY:
        if not 0 < priority <= MAX_PRIORITY:
            raise EntryError(f"an entry of {table.name} needs a priority from 1 to {MAX_PRIORITY}")
    elif priority:
        raise EntryError(f"{table.name} has no ternary or range key, so it takes no priority")
    given = {table.key_names[name].word: value for name, value in match.items()}
    if len(given) != len(match):
        raise EntryError(f"a key of {table.name} is given twice, under different names")
    rank, lows, masks, highs = priority, 0, 0, 0
    for key in table.keys:
        low, mask, high = _bounds(table, key, given.get(key.word))
        if key.kind == "lpm" and table.search is Search.LONGEST_PREFIX:
            rank = mask.bit_count()
        shift = 64 * key.word
        lows, masks, highs = lows | low << shift, masks | mask << shift, highs | high << shift
    size = 8 * table.key_words
    packed = rank.to_bytes(8, "little") + lows.to_bytes(size, "little")
    if table.search is Search.EXACT:
        return packed
    return packed + masks.to_bytes(size, "little") + highs.to_bytes(size, "little")


def _bounds(table: Table, key: Key, given: MatchValue | None) -> tuple[int, int, int]:
    """Every kind of match in one form: low <= field & mask <= high."""
    ones = (1 << key.width) - 1
    if isinstance(given, int) and 0 <= given <= ones:
        return given & key.mask, ones, given & key.mask
    what = f"key {key.name} of {table.name}"
    if given is None:
        if key.kind == "exact":
            raise EntryError(f"{what} is exact, so it cannot be left out")
        return (0, ones, ones) if key.kind == "range" else (0, 0, 0)
    if key.kind == "exact" or not isinstance(given, tuple) or len(given) != 2:
        raise EntryError(f"{what} takes a number that fits {key.width} bits, not {given!r}")
    value, second = given
    if not all(isinstance(part, int) and 0 <= part <= ones for part in given):
        raise EntryError(f"{what} has {key.width} bits, which {given!r} does not fit")
    if key.kind == "range":
        if value > second:
            raise EntryError(f"{what} has the range {given!r}, which ends before it starts")
        return value, ones, second
    if key.kind == "lpm" and second > key.width:
        raise EntryError(f"{what} has {key.width} bits, fewer than the prefix length {second}")
    mask = prefix_mask(key.width, second) if key.kind == "lpm" else second
    if value & ~mask:
        raise EntryError(f"{what} has the value {value:#x}, with bits set outside {mask:#x}")
    return value & key.mask, mask, value & key.mask


def prefix_mask(width: int, length: int) -> int:
    return (1 << width) - (1 << width - length)


def pack_call(table: Table, action_name: str, params: Mapping[str, int]) -> bytes:
    action, data = table.actions[action_name], 0
    if len(params) != len(action.params):
        raise _wrong_params(action, params)
    for param in action.params:
        if (value := params.get(param.name)) is None:
            raise _wrong_params(action, params)
        if not isinstance(value, int) or value >> param.width:
            raise EntryError(
                f"parameter {param.name} of {action.name} takes a number that fits "
                f"{param.width} bits, not {value!r}"
            )
        data |= value << 64 * param.word
    return (action.index | data << 64).to_bytes(8 * table.call_words, "little")


def _wrong_params(action: Action, params: Mapping[str, int]) -> EntryError:
    wanted = ", ".join(param.name for param in action.params)
    return EntryError(f"{action.name} takes the parameters ({wanted}), not ({', '.join(params)})")


def _number_at(words: bytes, word: int, width: int) -> int:
    """The number of `width` bits that starts at this 64-bit word."""
    return int.from_bytes(words[8 * word : 8 * word + (width + 7) // 8], "little")


def unpack_key(table: Table, words: bytes) -> dict[str, int]:
    return {key.name: _number_at(words, key.word, key.width) for key in table.keys}


def unpack_call(table: Table, words: bytes) -> tuple[str, dict[str, int]]:
    index = _number_at(words, 0, 64)
    action = next(each for each in table.actions.by_full_name.values() if each.index == index)
    return action.name, {p.name: _number_at(words, 1 + p.word, p.width) for p in action.params}


def unpack_identity(table: Table, words: bytes) -> tuple[dict[str, MatchValue], int]:
    match: dict[str, MatchValue] = {}
    for key in table.keys:
        low, mask, high = (
            _number_at(words, 1 + part * table.key_words + key.word, key.width) for part in range(3)
        )
        if key.kind == "exact":
            match[key.name] = low
        elif key.kind == "range":
            if (low, high) != (0, mask):
                match[key.name] = low, high
        elif mask:
            match[key.name] = low, mask.bit_count() if key.kind == "lpm" else mask
    return match, _number_at(words, 0, 64) if table.search is Search.PRIORITY else 0


def initial_call(model: Model, table: Table, source: Json) -> bytes:
    """The action of a default or constant entry in the JSON."""
    action = table.actions[named(model.actions, source["action_id"], "action").name]
    pairs = zip(action.params, source["action_data"], strict=True)
    params = {param.name: hex_number(text) % 2**param.width for param, text in pairs}
    return pack_call(table, action.name, params)


def initial_entry(model: Model, table: Table, source: Json) -> bytes:
    """A constant entry in the JSON."""
    parts = zip(table.keys, source["match_key"], strict=True)
    match = {key.name: _initial_match(key, part) for key, part in parts}
    priority = 0
    if table.search is Search.PRIORITY:
        # In the JSON the lowest number wins; in P4Runtime the highest.
        priority = MAX_PRIORITY - natural(source["priority"], "a priority", MAX_PRIORITY - 1)
    call = initial_call(model, table, source["action_entry"])
    return pack_identity(table, match, priority) + call


def _initial_match(key: Key, source: Json) -> MatchValue:
    def number(name: str) -> int:
        return hex_number(source[name]) % (1 << key.width)

    if source["match_type"] == "range":
        return number("start"), number("end")
    if source["match_type"] == "ternary":
        return number("key") & number("mask"), number("mask")
    if source["match_type"] == "lpm":
        length = natural(source["prefix_length"], "a prefix length", key.width)
        return number("key") & prefix_mask(key.width, length), length
    return number("key")
