"""The QP congestion controller, QPCC: one congestion window, and the QPs that share it (8.3).

It sends their packets and takes in the replies. A subclass chooses the paths, and adds the loss
detection that suits its way of choosing them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from mrclab.common.units import format_duration
from mrclab.host_agent.congestion.interface import CongestionControl, Feedback, Pipe
from mrclab.host_agent.transport.nic import Nic
from mrclab.host_agent.transport.recovery import PacketSpace, Recovery, SentPacket
from mrclab.host_agent.transport.send_log import Loss
from mrclab.host_agent.transport.timers import AT_ONCE, LONG_AGO, NEVER, Timer, TimerTable
from mrclab.host_agent.transport.verbs import Status
from mrclab.host_agent.wire import packets
from mrclab.host_agent.wire.codec import BadFrame
from mrclab.host_agent.wire.packets import Ack, Advice, Nack, NackReason, Sack, Syndrome, Write
from mrclab.host_agent.wire.template import HeaderTemplate

_NAKS: dict[int, tuple[Status, str]] = {
    Syndrome.INVALID_REQUEST: (Status.REMOTE_INVALID_REQUEST, "an invalid request"),
    Syndrome.REMOTE_ACCESS_ERROR: (Status.REMOTE_ACCESS_ERROR, "a wrong key or address range"),
    Syndrome.REMOTE_OPERATIONAL_ERROR: (
        Status.REMOTE_OPERATIONAL_ERROR,
        "a WriteIMM with no receive posted, or a QP in error",
    ),
}
_NACK_REASONS = frozenset(NackReason)
_TRIMS = (NackReason.TRIMMED, NackReason.TRIMMED_LASTHOP)
_MOST_STAGGER_FRAMES = 3


class Failure(NamedTuple):
    """Why a QP must go to the error state (6.2.4)."""

    status: Status
    cause: str


class Qpcc:
    def __init__(
        self, nic: Nic, peer: int, rate: float, control: Callable[[Pipe], CongestionControl]
    ) -> None:
        """`rate` is what the way to the peer can carry, in bits a second."""
        self._nic = nic
        self._timeouts = nic.timeouts
        self._peer = peer
        self._sack_threshold = nic.fabric.transport.sack_threshold
        pipe = nic.pipe(rate)
        self._packet_size = pipe.packet_size
        self._not_counted = nic.fabric.framing.before_udp - packets.NOMINAL_HEADER
        """The bytes by which a frame is longer than its nominal size."""
        self._new_control = partial(control, pipe)
        self.control = self._new_control()
        self._is_spent = self._is_paused = False
        self._last_sent_at = LONG_AGO
        self._pause_factor: float | None = None
        self.recovery = Recovery(self.control)
        self.timers = TimerTable()
        self._spaces: dict[int, PacketSpace] = {}
        self._sack_wanted_by = 0.0
        self._packets_since_request = 0
        self.smoothed_rtt: float | None = None
        """Of all its SACKs, as in RFC 6298. It is only reported."""
        self.has_turn = False
        """Whether the endpoint has it among those that take turns to send."""

    def _choose_path(
        self, plane: int, resend: SentPacket | None, now: float
    ) -> HeaderTemplate | None:
        """The way for a packet from the port of this plane, or None to pass."""
        raise NotImplementedError

    def _on_path_used(self, ev: int, now: float) -> None:
        """A data packet has gone down this path."""
        raise NotImplementedError

    def _after_send(self, sent: SentPacket) -> None:
        """A subclass's turn, once a packet is in flight."""

    def detect_losses(self, now: float) -> None:
        """Run the subclass's timers. It follows `run_retry_timers`."""
        raise NotImplementedError

    def _after_sack(
        self, space: PacketSpace, sack: Sack, trigger: SentPacket | None, rtt: float, now: float
    ) -> None:
        """A subclass's turn, once a SACK's acknowledgements are taken in."""

    def _after_nack(self, nack: Nack, rtt: float, trimmed: bool, now: float) -> None:
        """A subclass's turn at any NACK, even one for a packet that was given up for lost."""

    def _after_trim(self, sent: SentPacket, last_hop: bool, now: float) -> None:
        """A subclass's turn, once a trimmed packet is due to be resent."""

    def add(self, space: PacketSpace) -> None:
        if self._is_spent:  # the window ended with its last QP (8.3)
            self.control = self.recovery.control = self._new_control()
            self._is_spent = self._is_paused = False
            self.smoothed_rtt = None
        self._spaces[space.requester.number] = space

    def remove(self, space: PacketSpace, now: float) -> None:
        del self._spaces[space.requester.number]
        self._discard(space)
        space.retry.stop(now)
        self._is_spent = not self._spaces

    def _discard(self, space: PacketSpace) -> None:
        for sent in space.unacked.values():
            self._log_loss(sent, resent_at=NEVER)
        self.recovery.discard(space)

    def _log_loss(self, sent: SentPacket, resent_at: float) -> None:
        if self._nic.send_log and not sent.nacked:
            self._nic.send_log.losses.append(Loss(self._peer, sent.ev, sent.sent_at, resent_at))

    def after_post(self, space: PacketSpace) -> None:
        if space.retry.progress_at == NEVER:
            self.timers.arm(Timer.RETRY, AT_ONCE)  # to start it, even if no path takes a packet
        self.recovery.give_turn(space)

    def after_replies(self, space: PacketSpace, now: float) -> None:
        """The application has seen its completions, and has had its chance to post more."""
        if space.requester.messages:
            self.timers.arm(Timer.RETRY, space.retry.due)
            self.recovery.give_turn(space)
        else:
            space.retry.stop(now)

    # Sending (8.7)

    def can_send(self) -> bool:
        """One packet may always be in flight, whatever the window, but not during a pause."""
        if self._is_paused or not self.recovery.has_packet():
            return False
        in_flight = self.recovery.bytes_in_flight
        return not in_flight or in_flight + self._packet_size <= self.control.window

    def send(self, plane: int, now: float) -> bool:
        """Send one data packet on a plane, if a path there will take it. Needs `can_send`."""
        space = self.recovery.turns[0]
        if space.wants_ack:
            return self._send_duplicate(space, plane, now)
        resend = space.next_resend() if space.lost else None
        path = self._choose_path(plane, resend, now)
        if path is None:
            return False
        message, psn = self.recovery.take_turn(resend)
        timestamp, resent = self._timeouts.timestamp(now), resend is not None
        packet = space.requester.packet(
            message, psn, timestamp, resent=resent, ack_request=self._wants_sack(space, now)
        )
        size = self._send_write(path, packet, now)
        if resend:
            self._log_loss(resend, resent_at=now)
        sent = SentPacket(space, message, psn, size, path.ev, now, timestamp, resent)
        self.recovery.on_packet_sent(sent)
        self._after_send(sent)
        return True

    def _send_duplicate(self, space: PacketSpace, plane: int, now: float) -> bool:
        path = self._choose_path(plane, None, now)
        if path is None:
            return False
        message, timestamp = space.requester.messages[0], self._timeouts.timestamp(now)
        duplicate = space.requester.packet(
            message, message.last_psn, timestamp, resent=True, ack_request=False
        )
        self.recovery.on_duplicate_sent(space, self._send_write(path, duplicate, now))
        return True

    def _send_write(self, path: HeaderTemplate, write: Write, now: float) -> int:
        """Every data packet goes this way, and is counted here. Returns its nominal size."""
        nic = self._nic
        frame = path.frame(write, nic.resend_dscp if write.resent else nic.data_dscp)
        omitted = write.omitted + -write.omitted % 4  # with its padding
        nic.send_frame(path.plane, frame, now, omitted)
        nic.counters.data_packets += 1
        port = nic.ports[path.plane]
        port.counters.payload_sent += write.size()
        if write.resent:
            nic.counters.retransmits += 1
        if nic.send_log:
            nic.send_log.sent[self._peer, path.ev].append(now)
        self._on_path_used(path.ev, now)
        self._last_sent_at, self._pause_factor = now, None
        return len(frame) + omitted - self._not_counted

    def _pause(self, now: float) -> None:
        """After a reply, keep the gap or the stagger that congestion control wants."""
        if gap := self.control.send_gap():
            if self._pause_factor is None:  # or senders that were trimmed together stay together
                self._pause_factor = self._nic.rng.uniform(0.5, 1.5)
            until = self._last_sent_at + gap * self._pause_factor
            self._is_paused = until > now
            if self._is_paused:
                self.timers.reset(Timer.RESUME, until)
                for space in self._spaces.values():
                    space.retry.on_congestion(until)
        elif not self._is_paused and self.control.wants_stagger():
            self._is_paused = True
            frames = self._nic.rng.uniform(0, _MOST_STAGGER_FRAMES)
            self.timers.reset(Timer.RESUME, now + frames * self._timeouts.frame_time)

    def _wants_sack(self, space: PacketSpace, now: float) -> bool:
        """Whether to set AR: the QP is about to fall silent, or SACKs would be too far apart."""
        window = self.control.window
        self._packets_since_request += 1
        wanted = (
            now >= self._sack_wanted_by
            or self.recovery.bytes_in_flight + 2 * self._packet_size > window
            or window < self._sack_threshold
            or self._is_half_spent(window)
            or not space.has_packet()
            or len(self.recovery.turns) > 1  # this QP's next turn may be a long way off
            or self.control.wants_sack()
        )
        if wanted:
            self._sack_wanted_by = now + self._timeouts.sack_interval
            self._packets_since_request = 0
        return wanted

    def _is_half_spent(self, window: float) -> bool:
        """A window must bring two SACKs, or the QP sends it all and then idles for a round trip.

        In a larger window, the responder's own count of bytes sees to that.
        """
        is_small = window < 2 * (self._sack_threshold + self._packet_size)
        return is_small and 2 * (self._packets_since_request + 1) * self._packet_size > window

    # Replies

    def on_sack(self, space: PacketSpace, sack: Sack, now: float) -> None:
        trigger, new_bytes = self.recovery.on_sack(space, sack, now)
        self._sack_wanted_by = now + self._timeouts.sack_interval
        rtt, marked = self._rtt(trigger, sack.timestamp, now), sack.advice == Advice.SKIP_ONCE
        self._note_rtt(rtt)
        if marked:
            self._nic.counters.marked += 1
        in_flight = self.recovery.bytes_in_flight
        is_full = trigger is not None and trigger.size >= self._packet_size
        penalty, restore = sack.penalty, sack.restore_window
        self.control.on_sack(
            Feedback(now, new_bytes, rtt, marked, in_flight, penalty, restore, is_full)
        )
        self._pause(now)
        self._after_sack(space, sack, trigger, rtt, now)

    def _note_rtt(self, rtt: float) -> None:
        smoothed = self.smoothed_rtt
        self.smoothed_rtt = rtt if smoothed is None else smoothed + (rtt - smoothed) / 8

    def on_nack(self, space: PacketSpace, nack: Nack, now: float) -> Failure | None:
        """Section 7.4.4."""
        if nack.reason not in _NACK_REASONS:
            raise BadFrame("reserved NACK reason")
        if nack.reason == NackReason.UNEXP_EVENT:
            cause = f"h{self._peer} met an unexpected event and NACKed"
            return Failure(Status.REMOTE_OPERATIONAL_ERROR, cause)
        if trimmed := nack.reason in _TRIMS:
            self._nic.counters.trimmed += 1
        sent = self.recovery.on_nack(space, nack, now, trimmed=trimmed)
        if sent and sent.nacks > space.retry.limit:
            cause = f"h{self._peer} NACKed one packet {sent.nacks} times"
            return Failure(Status.RETRY_EXCEEDED, f"{cause} ({NackReason(nack.reason).name})")
        rtt = self._rtt(sent, nack.timestamp, now)
        last_hop = nack.reason == NackReason.TRIMMED_LASTHOP
        if sent and sent.size >= self._packet_size:  # 8.5
            self.control.on_nack_rtt(rtt + self._time_saved(last_hop) if trimmed else rtt)
        if trimmed:
            for each in self._spaces.values():  # the others wait for the same window
                if each is space or not each.packets_in_flight:
                    each.retry.on_congestion(now)
            self._pause(now)
        self._after_nack(nack, rtt, trimmed, now)
        if sent and trimmed:
            self._after_trim(sent, last_hop, now)
        return None

    def _rtt(self, sent: SentPacket | None, timestamp: int, now: float) -> float:
        """From the time of sending, if that is known (8.4). Senders whose base RTTs differ by
        just a timestamp's tick share a link unevenly."""
        return now - sent.sent_at if sent else self._timeouts.since(timestamp, now)

    def _time_saved(self, last_hop: bool) -> float:
        """The most that a full packet gains by crossing the rest of its way as a header."""
        return self._timeouts.trim_gain * (1 if last_hop else 2 * self._nic.fabric.tiers - 1)

    def on_cnp(self, now: float) -> None:
        """Only RoCEv2 has them."""
        raise NotImplementedError

    def on_ack(self, space: PacketSpace, ack: Ack, now: float) -> Failure | None:
        """A NAK completes the messages before the one that it refuses."""
        is_nak = ack.syndrome in _NAKS
        if not is_nak and ack.syndrome != Syndrome.ACK:
            raise BadFrame("reserved syndrome")
        psn = space.acknowledged_psn(ack.psn)
        self._on_acknowledged(space, psn - 1 if is_nak else psn, now)
        if not is_nak:
            return None
        status, what = _NAKS[ack.syndrome]
        return Failure(status, f"h{self._peer} refused {what}")

    def _on_acknowledged(self, space: PacketSpace, psn: int, now: float) -> None:
        self.recovery.on_ack(space, psn, now)

    # Timeouts (7.4.1)

    def run_retry_timers(self, now: float) -> dict[int, Failure]:
        """Returns the QPs that have run out of retries, by number."""
        failures = {}
        if self.timers.expire(Timer.RESUME, now):
            self._is_paused = False
        self.timers.reset(Timer.RETRY)
        for number, space in self._spaces.items():
            retry = space.retry
            if space.requester.messages and retry.progress_at == NEVER:
                retry.on_progress(now)
            if retry.due <= now:
                if not retry.try_again(now):
                    waited = format_duration(now - retry.progress_at)
                    cause = f"nothing got through to h{self._peer} for {waited}"
                    failures[number] = Failure(Status.RETRY_EXCEEDED, cause)
                    self._discard(space)  # so that the others' resends find room
                    continue
                self._on_timeout(space, now)
            self.timers.arm(Timer.RETRY, retry.due)
        return failures

    def _on_timeout(self, space: PacketSpace, now: float) -> None:
        self._nic.counters.timeouts += 1
        for sent in space.unacked.values():
            self.recovery.declare_lost(sent, now)
        self.recovery.ask_for_ack(space)
