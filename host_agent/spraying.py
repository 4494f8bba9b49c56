"""MRC's flow: sprays over a peer's paths, and finds lost packets without waiting for a timeout.

A path keeps its packets in order, and replies come back along it. So when a SACK answers a
packet or a data-class probe on some path, whatever went down that path earlier has arrived,
has been NACKed, or is lost. No data follows the last packets of a burst, so probes do.
"""

from collections import deque
from collections.abc import Iterable

from mrclab.host_agent.context import Context
from mrclab.host_agent.flow import Flow
from mrclab.host_agent.packets import SACK_BITS, Advice, Probe, Sack
from mrclab.host_agent.paths import Path, PathSet
from mrclab.host_agent.requester import Requester, Sent
from mrclab.host_agent.timers import NEVER
from mrclab.host_agent.watch import PathWatch
from mrclab.topo.frames import Dscp

TAIL_WAIT = 1.5
"""How many measured round trips a QP that has fallen silent waits before it probes."""
_RTT_GAIN = 1 / 8
_REMEMBERED_PROBES = 1024


class SprayedFlow(Flow):
    DSCPS = Dscp.DATA, Dscp.RESENT

    def __init__(self, context: Context, peer: int, rate: float, paths: PathSet) -> None:
        super().__init__(context, peer, rate)
        self._paths = paths
        self._failover = context.fabric.transport.failover
        self.watch = PathWatch(context, paths, self._ask_what_arrived, self._abandon_path)
        self._watched: deque[Sent] = deque()
        self._probes: dict[int, tuple[Path, float]] = {}
        self._probe_id = 0
        self._ack_due = NEVER
        self._usual_rtt = self._timers.base_rtt
        self._tails: dict[Requester, float] = {}
        """The QPs with nothing left to send, and when to ask after their last packets."""

    def on_plane_change(self, plane: int, up: bool, reason: str, now: float) -> None:
        if up:
            self.watch.probe_plane(plane, now)
        else:
            self.watch.retire_plane(plane, reason, now)
        self.deadline = min(self.deadline, self.watch.deadline)

    def on_ev_probe_answer(self, probe_id: int, now: float) -> None:
        self.watch.on_answer(probe_id, now)
        self.deadline = min(self.deadline, self.watch.deadline)

    def _choose_path(self, plane: int, earlier: Sent | None, now: float) -> Path | None:
        return self._paths.choose(plane, now, earlier.path if earlier else None)

    def _after_send(self, sent: Sent) -> None:
        flight = sent.path.flight
        while flight and not flight[0].in_flight:
            del flight[0]
        flight.append(sent)
        if self._failover:
            if not self._watched:  # or else the timer is set already, for an earlier packet
                self.deadline = min(self.deadline, sent.at + self._timers.silence)
            self._watched.append(sent)
        if not sent.requester.has_packet():
            due = self._tails[sent.requester] = sent.at + TAIL_WAIT * self._usual_rtt
            self.deadline = min(self.deadline, due)

    def _after_trim(self, sent: Sent, last_hop: bool, now: float) -> None:
        self.watch.note_answer(sent.at)
        # Every path shares the last hop, so a trim there says nothing about this one.
        self._paths.feedback(sent.path, now - sent.at, not last_hop, now)

    def _after_sack(
        self, requester: Requester, sack: Sack, trigger: Sent | None, rtt: float, now: float
    ) -> None:
        if path := self._paths.known.get(sack.ev):
            self._paths.feedback(path, rtt, sack.advice == Advice.SKIP_ONCE, now)
            if sack.advice == Advice.ALWAYS_SKIP and self._failover:
                self.watch.retire(path, "the peer says that it is bad", now)
        witness = (trigger.path, trigger.at) if trigger else None
        if sack.answers_probe:
            witness = self._probes.pop(sack.trigger, None)
        else:
            self._usual_rtt += _RTT_GAIN * (rtt - self._usual_rtt)
        if witness:
            self.watch.note_answer(witness[1])
            self._find_losses(requester, sack, *witness, now)
            self.watch.release_if_drained(witness[0])
        if trigger and sack.out_of_order:
            self._probe_holes(requester, trigger.at, now)
        self._find_overdue(now)
        if requester.messages and not requester.unacked and self._ack_due == NEVER:
            self._ack_due = now + self._timers.silence
        self.deadline = min(self.deadline, self.watch.deadline, self._ack_due)

    def _find_losses(
        self, requester: Requester, sack: Sack, path: Path, before: float, now: float
    ) -> None:
        cack = requester.unwrap(sack.cack_psn)
        for sent in path.flight:
            if sent.at >= before:
                break
            if sent.in_flight and sent.requester is requester:
                # Unless this SACK shows the hole, its arrival may be in one that is late or lost.
                proven = (
                    sent.psn == cack + 1
                    or 0 <= sent.psn - cack - sack.bitmap_offset < SACK_BITS
                    or requester.knows_of_all(cack, sack.out_of_order)
                )
                if proven or (sack.answers_probe and sent.overdue):
                    self.give_up_on(sent, now)
                if proven and self._failover:
                    self.watch.lost_packet(path, now)

    def _find_overdue(self, now: float) -> None:
        watched = self._watched
        overtaken = self.watch.newest_answered - self._timers.reordering
        while watched:
            sent = watched[0]
            if sent.in_flight:
                if sent.at >= overtaken and sent.at + self._timers.silence > now:
                    return
                sent.overdue = True
                self.watch.suspect(sent.path, now)
            watched.popleft()

    def _ask_what_arrived(self, path: Path, now: float) -> None:
        """The path is alive. Send a probe behind its overdue packets, to learn their fate."""
        for requester in dict.fromkeys(sent.requester for sent in path.overdue()):
            self._probe_behind(requester, path, now)

    def _probe_holes(self, requester: Requester, before: float, now: float) -> None:
        """Paths overtake each other all the time, so a hole alone is not worth a probe."""
        is_silent, doubtful = not requester.has_packet(), []
        for sent in requester.unacked.values():
            if sent.at < before:
                if sent.in_flight and not sent.probed and (is_silent or sent.path.passed(sent)):
                    doubtful.append(sent)
            elif not sent.resent:
                break
        self._probe_once(requester, doubtful, now)

    def _probe_tails(self, now: float) -> None:
        for requester in [each for each, due in self._tails.items() if due <= now]:
            del self._tails[requester]
            if not requester.has_packet():
                self._probe_once(requester, requester.unacked.values(), now)

    def _probe_once(self, requester: Requester, packets: Iterable[Sent], now: float) -> None:
        paths = {}
        for sent in packets:
            if sent.in_flight and not (sent.probed or sent.path.suspended):
                sent.probed = paths[sent.path] = True
        for path in paths:
            self._probe_behind(requester, path, now)

    def _probe_behind(self, requester: Requester, path: Path, now: float) -> None:
        self._probe_id = (self._probe_id + 1) & 0xFFFF
        self._probes.pop((self._probe_id - _REMEMBERED_PROBES) & 0xFFFF, None)
        self._probes[self._probe_id] = path, now
        probe = Probe(
            requester.remote_number, requester.number, self._probe_id,
            self._timers.stamp(now), self._timers.own_ticks,
        )  # fmt: skip
        self._context.send(path.plane, path.envelope.wrap(probe, Dscp.DATA), now)

    def _abandon_path(self, path: Path, now: float) -> None:
        for sent in path.flight:
            self.give_up_on(sent, now)
        path.flight.clear()

    def on_timer(self, now: float) -> None:
        super().on_timer(now)
        if self.watch.deadline <= now:
            self.watch.on_timer(now)
        self._find_overdue(now)
        self._probe_tails(now)
        if self._ack_due <= now:
            self._chase_acks(now)
        oldest = self._watched[0].at if self._watched else NEVER
        timers = self.watch.deadline, self._ack_due, oldest + self._timers.silence
        self.deadline = min(self.deadline, *timers, *self._tails.values())

    def _chase_acks(self, now: float) -> None:
        self._ack_due = NEVER
        for requester in self._requesters:
            if requester.messages and not requester.unacked:
                due = requester.progress_at + self._timers.silence
                if due <= now:
                    self._ask_for_ack(requester, now)
                else:
                    self._ack_due = min(self._ack_due, due)
