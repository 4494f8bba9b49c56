"""Explains what a switch did with a few real frames.

BMv2 cannot say so itself, so the frames are captured on the switch's links and run again
through the translated program, with the entries read from the switch. Marks and trims depend
on the queue at that moment, and are taken from the frame that really left.
"""

from dataclasses import dataclass

from mrclab.controller.entries import DROP_REASONS, MICROSECOND, Boot, switch_entries
from mrclab.host_agent.wire.codec import UDP_PORTS, BadFrame, decode
from mrclab.host_agent.wire.packets import Opcode, Write
from mrclab.lab import programs
from mrclab.lab.backend import Backend, TappedFrame
from mrclab.lab.fault_manager import FaultManager
from mrclab.softswitch import Pipeline
from mrclab.topo import names
from mrclab.topo.frames import TRIM_SIZE
from mrclab.topo.names import Node

_OUTER_DESTINATION = slice(38, 54)
_UNCHANGED = slice(54, TRIM_SIZE)
_CONGESTED = 0x30  # in the second byte of the IPv6 header
_OPCODE_NAMES = {int(opcode): opcode.name.replace("_", " ") for opcode in Opcode}
_MARGIN = 2**40  # ticks between replays, so that each finds empty queues


@dataclass(frozen=True)
class Explanation:
    time: float
    packet: str
    arrived_from: str
    destination_before: str
    lookups: list[str]
    destination_after: str | None
    sent_to: str | None
    port: int | None
    outcome: str


def is_self_probe(frame: bytes) -> bool:
    return len(frame) > 94 and frame[62:78] == frame[78:94]


class Tracer:
    def __init__(self, backend: Backend, switch: Node) -> None:
        self._backend = backend
        self._fabric = backend.fabric
        self._switch = switch
        self._pipeline = Pipeline(programs.translate(self._fabric))
        entries = [
            counted.entry for counted in backend.faults.call(FaultManager.read_switch, switch)[0]
        ]
        if backend.kind == "sim":  # which may have numbered its ports in another way
            entries = switch_entries(Boot(self._fabric, switch, MICROSECOND))
        programs.insert(self._pipeline, entries)
        self._replays = 0

    def is_arrival(self, tapped: TappedFrame) -> bool:
        return tapped.upwards == (tapped.link.upper == self._switch)

    def explain(self, arrival: TappedFrame, seen: list[TappedFrame]) -> Explanation:
        sender = arrival.link.lower if arrival.upwards else arrival.link.upper
        drops_before = self._pipeline.counter("dropped")
        self._replays += 1
        trace = self._pipeline.trace(
            arrival.frame, self._fabric.port(self._switch, sender), self._replays * _MARGIN % 2**47
        )
        lookups = [
            f"{step.table.split('.')[-1]} {_fields(step.key)}: "
            f"{'' if step.hit else 'miss, '}{step.action.split('.')[-1]}"
            for step in trace.lookups
        ]
        after = towards = port = None
        if trace.outputs:
            port, expected = trace.outputs[0]
            neighbour = self._fabric.neighbour(self._switch, port)
            after, towards = _destination(expected), str(neighbour)
            outcome = self._outcome(arrival, neighbour, seen)
        else:
            drops = self._pipeline.counter("dropped").items() - drops_before.items()
            reasons = [DROP_REASONS[at] for at, _ in drops if at < len(DROP_REASONS)]
            outcome = f"dropped: {reasons[0] if reasons else 'by the program'}"
        return Explanation(
            arrival.time, self._describe(arrival.frame), str(sender), _destination(arrival.frame),
            lookups, after, towards, port, outcome,
        )  # fmt: skip

    def _outcome(self, arrival: TappedFrame, neighbour: Node, seen: list[TappedFrame]) -> str:
        link = names.link(self._switch, neighbour)
        for left in seen:
            same = left.link == link and left.frame[_UNCHANGED] == arrival.frame[_UNCHANGED]
            if same and left.time >= arrival.time and not self.is_arrival(left):
                if len(left.frame) < len(arrival.frame):
                    return f"trimmed from {len(arrival.frame)} to {len(left.frame)} bytes"
                newly_marked = left.frame[15] & _CONGESTED > arrival.frame[15] & _CONGESTED
                return "forwarded with an ECN mark" if newly_marked else "forwarded"
        if self._backend.faults.call(FaultManager.overview).disturbances.get(link, 0) % 2:
            return f"swallowed by the fault on {link}"
        return "dropped: the queue was full, as the frame never left"

    def _describe(self, frame: bytes) -> str:
        try:
            arrival = decode(frame, UDP_PORTS | {self._fabric.udp_port})
        except BadFrame as error:
            return f"{len(frame)} bytes, {error}"
        packet = arrival.packet
        ends = " > ".join(f"h{names.host_number(a)}" for a in (arrival.source, arrival.destination))
        opcode = packet.pack()[0]
        name = _OPCODE_NAMES.get(opcode, f"opcode {opcode:#x}")
        if isinstance(packet, Write):
            return f"{ends} {'trimmed ' * arrival.trimmed}{name}, PSN {packet.psn}"
        return f"{ends} {'self-probe' if is_self_probe(frame) else name}"


def _destination(frame: bytes) -> str:
    address = frame[_OUTER_DESTINATION]
    return names.address_text(address) if len(address) == 16 else ""


def _fields(key: dict[str, int]) -> str:
    return " ".join(f"{name}={value:{'#x' if value > 511 else 'd'}}" for name, value in key.items())
