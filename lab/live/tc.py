"""`tc` commands: a link's rate and priorities, and the filters that are its faults."""

from mrclab.topo.frames import HIGH_PRIORITY

_LOAD_HALF, _LOAD_WORD, _SHIFT_RIGHT, _AND = 0x28, 0x20, 0x74, 0x54
_JUMP_IF_EQUAL, _JUMP_IF_AT_LEAST, _RETURN = 0x15, 0x35, 0x06
_RANDOM_NUMBER = 0xFFFFF000 + 56
_STOLEN, _NEXT_FILTER = 4, 0xFFFFFFFF
_HIGH_CLASS = 0x1_0010
_FAULT_FILTER = "egress pref 900"

Instruction = tuple[int, int, int, int]


def _bytecode(program: list[Instruction]) -> str:
    return f"'{len(program)}," + ",".join(" ".join(map(str, step)) for step in program) + "'"


def _by_dscp() -> str:
    dscps = sorted(HIGH_PRIORITY)
    return _bytecode(
        [
            (_LOAD_HALF, 0, 0, 14),
            (_SHIFT_RIGHT, 0, 0, 6),
            (_AND, 0, 0, 0x3F),
            *((_JUMP_IF_EQUAL, len(dscps) - at, 0, int(dscp)) for at, dscp in enumerate(dscps)),
            (_RETURN, 0, 0, 0),
            (_RETURN, 0, 0, _HIGH_CLASS),
        ]
    )


def shape(interface: str, rate: float, largest_frame: int) -> list[str]:
    """One rate, shared by two classes in strict priority. Both only ever borrow from it."""
    # The burst lets a late timer catch up, or the real queue would outgrow the switch's own.
    burst = round(max(largest_frame, rate / 8 * 0.002))
    limit = f"ceil {rate:.0f}bit cburst {burst} quantum {largest_frame}"
    add_class = f"class add dev {interface} parent"
    return [
        f"qdisc add dev {interface} root handle 1: htb default 20",
        f"{add_class} 1: classid 1:1 htb rate {rate:.0f}bit burst {burst} {limit}",
        f"{add_class} 1:1 classid 1:10 htb rate 8bit burst 1 {limit} prio 0",
        f"{add_class} 1:1 classid 1:20 htb rate 8bit burst 1 {limit} prio 1",
        f"filter add dev {interface} parent 1: bpf bytecode {_by_dscp()}",
    ]


def lose(interface: str, share: float) -> list[str]:
    """Swallow this share of what an interface sends, with no error that the sender could see.

    On egress, because BMv2 reads a frame before ingress filters run; and not by taking the
    interface down, because that freezes every port of a BMv2.
    """
    if not share:
        return [f"filter del dev {interface} {_FAULT_FILTER}"]
    program = [(_RETURN, 0, 0, _STOLEN)]
    if share < 1:
        draw = [(_LOAD_WORD, 0, 0, _RANDOM_NUMBER), (_JUMP_IF_AT_LEAST, 1, 0, int(share * 2**32))]
        program = [*draw, *program, (_RETURN, 0, 0, _NEXT_FILTER)]
    return [
        f"qdisc replace dev {interface} clsact",
        f"filter replace dev {interface} {_FAULT_FILTER} handle 1 bpf da "
        f"bytecode {_bytecode(program)}",
    ]
