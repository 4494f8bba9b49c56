"""The sending half of a QP: messages, their PSNs, and what has been acknowledged.

PSNs here grow without bound; only the wire's wrap at 24 bits.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mrclab.host_agent.context import Context
from mrclab.host_agent.packets import MPR_UNIT, PSN_MASK, Opcode, Write, distance
from mrclab.host_agent.timers import LONGEST_TIMEOUT, NEVER, TIMEOUT_UNIT
from mrclab.host_agent.verbs import RETRY_FOR_EVER, QpOptions

if TYPE_CHECKING:
    from mrclab.host_agent.paths import Path

# By whether the packet is its message's first, its last, and carries an immediate.
_OPCODES = {
    (True, False, False): Opcode.WRITE_FIRST,
    (False, False, False): Opcode.WRITE_MIDDLE,
    (False, True, False): Opcode.WRITE_LAST,
    (False, True, True): Opcode.WRITE_LAST_IMM,
    (True, True, False): Opcode.WRITE_ONLY,
    (True, True, True): Opcode.WRITE_ONLY_IMM,
}


@dataclass(slots=True)
class Message:
    wr_id: int
    data: memoryview
    address: int
    key: int
    immediate: int | None
    msn: int = 0
    rqmsn: int = 0
    first_psn: int = 0
    last_psn: int = 0


@dataclass(slots=True, eq=False)
class Sent:
    """One transmission of a packet."""

    requester: "Requester"
    message: Message
    psn: int
    size: int
    path: "Path"
    at: float
    stamp: int
    resent: bool
    nacks: int
    overdue: bool = False
    in_flight: bool = True
    """Until it is acknowledged, or given up for lost."""
    probed: bool = False


class Retries:
    """The retry timer of a QP: so many tries at its value, then so many that double it."""

    def __init__(self, context: Context, options: QpOptions) -> None:
        def chosen(own: int | None, default: int) -> int:
            return default if own is None else own

        settings = context.fabric.transport
        self._first = TIMEOUT_UNIT * 2.0 ** chosen(options.timeout, context.timers.timeout)
        self._linear = chosen(options.retry_linear, settings.retry_linear)
        exponential = chosen(options.retry_exponential, settings.retry_exponential)
        self.limit = NEVER if exponential == RETRY_FOR_EVER else self._linear + exponential
        self.give_up = options.give_up or settings.give_up

    def wait(self, tries: int) -> float:
        doublings = min(max(0, tries - self._linear), 32)
        return min(self._first * (1 << doublings), LONGEST_TIMEOUT)


class Requester:
    def __init__(
        self,
        context: Context,
        number: int,
        options: QpOptions,
        first_psn: int,
        on_done: Callable[[Message], None],
    ) -> None:
        self.number = number
        self.remote_number = 0
        self.retries = Retries(context, options)
        self.on_empty: Callable[[], None] = lambda: None
        """Called when the last posted packet has been taken, so that more can be posted."""
        self._on_done = on_done
        self._mtu = context.fabric.mtu
        self._own_ticks = context.timers.own_ticks
        self._window = context.fabric.transport.receive_window * MPR_UNIT
        self._immediate_credits = context.fabric.transport.max_imm
        self._msn = self._rqmsn = 0
        self._posted_psn = self.next_psn = first_psn

        self.messages: deque[Message] = deque()
        """Posted and not yet completed."""
        self.unsent: deque[Message] = deque()
        self.unacked: dict[int, Sent] = {}
        self.to_resend: deque[Sent] = deque()
        self.cack = first_psn - 1
        self._acked_above = 0  # bit i stands for PSN cack + 1 + i
        self.received_units = 0

        self.packets_in_flight = 0
        self.bytes_in_flight = 0
        self.bytes_charged = 0
        """What this QP adds to its flow's bytes in flight."""
        self.timeouts = 0
        self.timer_started = NEVER
        self.progress_at = NEVER
        """When the in-order edge last moved, or when there was first something to wait for."""
        self.longest_stall = 0.0
        self.retransmits = 0
        self.trimmed = 0

    def post(self, message: Message) -> None:
        self._msn = message.msn = (self._msn + 1) & 0xFFFF
        if message.immediate is not None:
            self._rqmsn = message.rqmsn = (self._rqmsn + 1) & 0xFFFF
        message.first_psn = self._posted_psn
        self._posted_psn += max(1, -(-len(message.data) // self._mtu))
        message.last_psn = self._posted_psn - 1
        self.messages.append(message)
        self.unsent.append(message)

    def next_resend(self) -> Sent | None:
        """The next packet to send again, passing over any acknowledged meanwhile."""
        waiting = self.to_resend
        while waiting and self.unacked.get(waiting[0].psn) is not waiting[0]:
            waiting.popleft()
        return waiting[0] if waiting else None

    def has_packet(self) -> bool:
        if self.to_resend and self.next_resend():
            return True
        if not self.unsent or self.next_psn > self.cack + self._window:
            return False
        if self._immediate_credits:
            return True
        message = self.unsent[0]
        return message.immediate is None or self.next_psn != message.first_psn

    def take_new(self) -> tuple[Message, int]:
        message, psn = self.unsent[0], self.next_psn
        self.next_psn += 1
        if psn == message.first_psn and message.immediate is not None:
            self._immediate_credits -= 1
        if psn == message.last_psn:
            self.unsent.popleft()
            if not self.unsent:
                self.on_empty()
        return message, psn

    def packet(self, message: Message, psn: int, resent: bool, stamp: int) -> Write:
        offset = (psn - message.first_psn) * self._mtu
        last = psn == message.last_psn
        immediate = message.immediate if last else None
        return Write(
            _OPCODES[offset == 0, last, immediate is not None], self.remote_number,
            psn & PSN_MASK, False, resent, message.rqmsn, message.msn, stamp, self._own_ticks,
            (message.address + offset) % 2**64, message.key, len(message.data), immediate,
            message.data[offset : offset + self._mtu],
        )  # fmt: skip

    def unwrap(self, wire_psn: int) -> int:
        return self.cack + distance(wire_psn, self.cack)

    def acknowledge(self, cack: int, bitmap_start: int = 0, bitmap: int = 0) -> list[Sent]:
        """Take in a cumulative PSN and a bitmap; returns the newly acknowledged packets."""
        unacked = self.unacked
        newly = [unacked.pop(psn) for psn in range(self.cack + 1, cack + 1) if psn in unacked]
        if cack > self.cack:
            self._acked_above >>= cack - self.cack
            self.cack = cack
        shift = bitmap_start - self.cack - 1
        fresh = (bitmap << shift if shift >= 0 else bitmap >> -shift) & ~self._acked_above
        while fresh:
            lowest = fresh & -fresh
            fresh ^= lowest
            if sent := unacked.pop(self.cack + lowest.bit_length(), None):
                self._acked_above |= lowest
                newly.append(sent)
        return newly

    def knows_of_all(self, cack: int, out_of_order: int) -> bool:
        """Whether every arrival that a SACK counts has been acknowledged by name."""
        return self.cack + self._acked_above.bit_count() >= cack + out_of_order

    def complete(self, psn: int) -> bool:
        """Complete, in order, the messages that end at or below an ACK's PSN."""
        completed = False
        while self.messages and self.messages[0].last_psn <= psn:
            message = self.messages.popleft()
            self._immediate_credits += message.immediate is not None
            self._on_done(message)
            completed = True
        return completed

    def note_progress(self, now: float) -> None:
        self.longest_stall = self.stall(now)
        self.timeouts = 0
        self.progress_at = self.timer_started = now if self.messages else NEVER

    def stall(self, now: float) -> float:
        """The longest wait for progress so far, counting one that is still going on."""
        return max(self.longest_stall, now - self.progress_at)

    @property
    def deadline(self) -> float:
        retry = self.timer_started + self.retries.wait(self.timeouts)
        return min(retry, self.progress_at + self.retries.give_up)

    def abandon(self) -> list[Message]:
        """Stop for good, and hand back the messages that were not completed."""
        messages = list(self.messages)
        for waiting in (self.messages, self.unsent, self.to_resend, self.unacked):
            waiting.clear()
        self.progress_at = self.timer_started = NEVER
        return messages
