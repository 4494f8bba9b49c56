"""Runs one of p4c's packet tests: python -m mrclab.softswitch.stf PROGRAM.json TEST.stf

Exit status: 0 passed; 1 wrong result; 2 unsupported or unreadable; 3 no C compiler or cache.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from mrclab.common.errors import BadInput
from mrclab.softswitch.compiler.model import Key, Search, Table
from mrclab.softswitch.errors import BuildError, EntryError
from mrclab.softswitch.runtime.entries import MatchValue, MeterRates, prefix_mask
from mrclab.softswitch.runtime.pipeline import Pipeline
from mrclab.softswitch.runtime.program import load_program

_CALL = re.compile(r"(?P<before>.*?)(?P<action>[^\s(]+)\s*\((?P<params>[^)]*)\)\s*(=.*)?")
_PAIR = re.compile(r"([^\s:,]+)\s*:\s*([^\s,]+)")
_BITS_PER_DIGIT = {"0x": 4, "0o": 3, "0b": 1}
# These print on BMv2's console or pass time, and check nothing.
_WITHOUT_EFFECT = ("wait", "register_read", "counter_read", "meter_get_rates", "mirroring_get")


class _Test:
    """One run of a test. Its commands are STF's own, and some of BMv2's console."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._now = 0
        self._sent: defaultdict[int, list[bytes]] = defaultdict(list)
        self._expected: defaultdict[int, list[str]] = defaultdict(list)
        self._nodes: list[list[tuple[int, int]]] = []
        self._groups: dict[int, list[tuple[int, int]]] = {}
        self._mirrored_groups: dict[int, int] = {}
        self._commands: dict[str, Callable[..., None]] = {
            "packet": self._packet,
            "expect": self._expect,
            "add": self._add,
            "setdefault": self._set_default,
            "mc_mgrp_create": self._create_group,
            "mc_node_create": self._create_node,
            "mc_node_associate": self._associate,
            "mirroring_add": self._mirror_to_port,
            "mirroring_add_mc": self._mirror_to_group,
            "register_write": self._write_register,
            "register_reset": lambda name: pipeline.set_register(name, None, 0),
            "meter_set_rates": lambda name, at, *rates: self._set_rates(name, _number(at), *rates),
            "meter_array_set_rates": lambda name, *rates: self._set_rates(name, None, *rates),
        }

    def execute(self, command: str, *words: str) -> None:
        if command.lower() in _WITHOUT_EFFECT:
            return
        if command.lower() not in self._commands:
            raise ValueError(f"the command {command!r} is not supported")
        self._commands[command.lower()](*words)

    def differences(self) -> list[str]:
        found = []
        for port in sorted({*self._sent, *self._expected}):
            patterns, frames = self._expected[port], self._sent[port]
            if patterns and not any(patterns):  # a bare `expect` allows anything on its port
                continue
            if len(patterns) != len(frames):
                found.append(f"port {port}: expected {len(patterns)} frames, got {len(frames)}")
            for position, (pattern, frame) in enumerate(zip(patterns, frames, strict=False), 1):
                if not re.match(pattern.replace("*", "."), frame.hex()):
                    found.append(f"port {port}, frame {position}: {frame.hex()} is not {pattern}")
        return found

    def _packet(self, port: str, *digits: str) -> None:
        self._now += 1
        frame = bytes.fromhex("".join(digits))
        for egress, output in self._pipeline.process(frame, _number(port), self._now):
            self._sent[egress].append(output)

    def _expect(self, port: str, *digits: str) -> None:
        """A frame may be longer than its pattern, unless that ends in $."""
        pattern = "".join(digits).lower()
        if not re.fullmatch(r"[0-9a-f*]*\$?", pattern):
            raise ValueError("a pattern has hexadecimal digits and *, and may end in $")
        self._expected[_number(port)].append(pattern)

    def _add(self, name: str, *words: str) -> None:
        table = self._pipeline.program.model.tables[name]
        priority = 0
        if words and words[0].isdecimal():
            priority, words = int(words[0]), words[1:]
        keys, action, params = _split_call(words)
        match: dict[str, MatchValue] = {key.name: 0 for key in table.keys if key.kind == "exact"}
        for key_name, text in _PAIR.findall(keys):
            key = _find_key(table, key_name)
            match[key.name] = _match_value(key, text)
        # STF's priorities start at 0, and P4Runtime's at 1.
        priority = priority + 1 if table.search is Search.PRIORITY else 0
        self._pipeline.insert(table.name, match, action, params, priority)

    def _set_default(self, table: str, *words: str) -> None:
        _, action, params = _split_call(words)
        self._pipeline.set_default(table, action, params)

    def _create_group(self, group: str) -> None:
        self._groups[_number(group)] = []

    def _create_node(self, instance: str, *ports: str) -> None:
        self._nodes.append([(port, _number(instance)) for port in sorted(map(_number, ports))])

    def _associate(self, group: str, node: str) -> None:
        replicas = self._groups[_number(group)]
        replicas += self._nodes[_number(node)]
        self._pipeline.set_multicast_group(_number(group), replicas)
        self._refresh_mirrors()

    def _mirror_to_port(self, session: str, port: str) -> None:
        self._mirrored_groups.pop(_number(session), None)
        self._pipeline.set_clone_session(_number(session), [(_number(port), 0)])

    def _mirror_to_group(self, session: str, group: str) -> None:
        self._mirrored_groups[_number(session)] = _number(group)
        self._refresh_mirrors()

    def _refresh_mirrors(self) -> None:
        for session, group in self._mirrored_groups.items():
            self._pipeline.set_clone_session(session, self._groups.get(group, []))

    def _write_register(self, name: str, index: str, value: str) -> None:
        self._pipeline.set_register(name, _number(index), _number(value))

    def _set_rates(self, name: str, index: int | None, committed: str, peak: str) -> None:
        self._pipeline.set_meter(name, index, MeterRates(*_bucket(committed), *_bucket(peak)))


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else int(text, 0)


def _bucket(text: str) -> tuple[int, int]:
    """RATE:BURST, with the rate per microsecond, as BMv2's console takes it."""
    rate, burst = text.split(":")
    return round(float(rate) * 10**6), _number(burst)


def _split_call(words: tuple[str, ...]) -> tuple[str, str, dict[str, int]]:
    call = _CALL.fullmatch(" ".join(words))
    if call is None:
        raise ValueError("it must end in action(parameter:value, ...)")
    params = {name: _number(value) for name, value in _PAIR.findall(call["params"])}
    return call["before"], call["action"], params


def _find_key(table: Table, name: str) -> Key:
    """STF writes stack[0] as stack$0, and $valid$ as valid."""
    name = re.sub(r"\$(\d+)", r"[\1]", name)
    try:
        return table.key_names[name]
    except EntryError:
        return table.key_names[re.sub(r"\bvalid$", "$valid$", name)]


def _match_value(key: Key, text: str) -> MatchValue:
    if "->" in text:
        low, high = text.split("->")
        return _number(low), _number(high)
    if "/" in text:
        value, length = map(_number, text.split("/"))
        return value & prefix_mask(key.width, length), length
    if "&&&" in text:
        value, mask = map(_number, text.split("&&&"))
        return value & mask, mask
    value, bits = _number(text.replace("*", "0")), _BITS_PER_DIGIT.get(text[:2].lower())
    if key.kind in ("exact", "range") or bits is None:
        return value
    # Only the digits that are written take part.
    mask = 0
    for digit in text[2:]:
        mask = mask << bits | (0 if digit == "*" else (1 << bits) - 1)
    mask &= (1 << key.width) - 1
    return value, mask.bit_count() if key.kind == "lpm" else mask


def run_test(bmv2_json: bytes, test: str) -> list[str]:
    """How the frames that left differ from those expected; empty if the test passes."""
    run = _Test(Pipeline(load_program(bmv2_json)))
    for number, line in enumerate(test.splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                run.execute(*words)
            except (ValueError, TypeError, LookupError) as error:
                raise BadInput(f"line {number} ({words[0]}): {error}") from None
    return run.differences()


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="python -m mrclab.softswitch.stf",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("program", type=Path, help="BMv2 JSON from p4c-bm2-ss")
    parser.add_argument("test", type=Path, help="packets to send and to expect")
    paths = parser.parse_args(arguments)
    try:
        differences = run_test(paths.program.read_bytes(), paths.test.read_text("utf-8"))
    except BadInput as error:
        print(f"unsupported: {error}", file=sys.stderr)
        return 2
    except UnicodeDecodeError as error:
        cause = f"{paths.test} is not UTF-8 text (byte {error.start + 1})"
        print(BadInput(cause, "save it as UTF-8"), file=sys.stderr)
        return 2
    except OSError as error:
        print(f"cannot read {error.filename}: {error.strerror}", file=sys.stderr)
        return 2
    except BuildError as error:
        print(error, file=sys.stderr)
        return 3
    print("\n".join(f"wrong: {difference}" for difference in differences) or "passed")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
