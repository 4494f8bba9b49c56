"""MRC's QPCC: it sprays over a peer's paths, and reports back how each fared (7.1, 9.3.1)."""

from collections.abc import Callable

from mrclab.host_agent.congestion.interface import CongestionControl, Pipe
from mrclab.host_agent.multipath.ev_table import EvTable
from mrclab.host_agent.multipath.loss_detection import PathOrderDetection
from mrclab.host_agent.multipath.monitor import PathMonitor
from mrclab.host_agent.transport.nic import Nic
from mrclab.host_agent.transport.qpcc import Qpcc
from mrclab.host_agent.transport.recovery import PacketSpace, SentPacket
from mrclab.host_agent.transport.timers import NEVER, Timer
from mrclab.host_agent.wire.packets import Advice, Nack, Sack
from mrclab.host_agent.wire.template import HeaderTemplate


class SprayingQpcc(Qpcc):
    def __init__(
        self, nic: Nic, table: EvTable, rate: float, control: Callable[[Pipe], CongestionControl]
    ) -> None:
        super().__init__(nic, table.peer, rate, control)
        self._table = table
        self.monitor = PathMonitor(nic, table, self.recovery, self.timers)
        self._detection = PathOrderDetection(nic, table, self.recovery, self.monitor, self.timers)
        self._resend_held_until = self._passing_since = NEVER

    def _choose_path(
        self, plane: int, resend: SentPacket | None, now: float
    ) -> HeaderTemplate | None:
        failed = self._table.paths[resend.ev] if resend else None
        if failed and self._table.is_only_choice(failed, plane) and self._waits_for_plane(now):
            return None
        path = self._table.choose(plane, now, failed)
        if path is None and self._table.usable[plane]:
            self._on_pass(now)
        return path.template if path else None

    def _waits_for_plane(self, now: float) -> bool:
        """A resend avoids the EV that failed it (7.4.4), unless no other port will take it."""
        self._resend_held_until = min(self._resend_held_until, now + self._timeouts.base_rtt)
        if now >= self._resend_held_until:
            return False
        self.timers.arm(Timer.RESUME, self._resend_held_until)
        return True

    def _on_pass(self, now: float) -> None:
        """Nothing else may wake a flow whose policy has passed. The waits grow with the stall."""
        self._passing_since = min(self._passing_since, now)
        wait = max(self._timeouts.frame_time, (now - self._passing_since) / 8)
        self.timers.arm(Timer.RESUME, now + wait)

    def _on_path_used(self, ev: int, now: float) -> None:
        self._table.on_data_sent(ev, now)

    def _after_send(self, sent: SentPacket) -> None:
        self._resend_held_until = self._passing_since = NEVER
        self._detection.on_packet_sent(sent)

    def _after_nack(self, nack: Nack, rtt: float, trimmed: bool, now: float) -> None:
        if trimmed:
            self.monitor.crowding.on_trim(now)
        if path := self._table.paths.get(nack.ev):
            self.monitor.on_sign_of_life(path, now - rtt)

    def _after_trim(self, sent: SentPacket, last_hop: bool, now: float) -> None:
        # Every path shares the last hop, so a trim there says nothing about this one.
        self._table.on_feedback(self._table.paths[sent.ev], now - sent.sent_at, not last_hop, now)

    def _after_sack(
        self, space: PacketSpace, sack: Sack, trigger: SentPacket | None, rtt: float, now: float
    ) -> None:
        if path := self._table.paths.get(sack.ev):
            self._table.on_feedback(path, rtt, sack.advice == Advice.SKIP_ONCE, now)
            if sack.advice == Advice.ALWAYS_SKIP and self._nic.fabric.transport.failover:
                self.monitor.retire(path, "the peer says that it is bad", now)
        self._detection.on_sack(space, sack, trigger, rtt, now)
        if space.requester.messages and not space.unacked:
            self.timers.arm(Timer.MISSING_ACK, now + self._timeouts.loss_timeout)

    def on_ev_probe_answer(self, probe_id: int, now: float) -> None:
        if path := self.monitor.on_answer(probe_id, now):
            self._detection.on_path_alive(path.ev, now)

    def detect_losses(self, now: float) -> None:
        if self.timers.expire(Timer.EV_PROBE, now):
            self.monitor.on_timer(now)
        self._detection.on_timer(now)
        if self.timers.expire(Timer.MISSING_ACK, now):
            for space in self._spaces.values():
                if space.requester.messages and not space.unacked:
                    due = space.retry.progress_at + self._timeouts.loss_timeout
                    if due <= now:
                        self.recovery.ask_for_ack(space)
                    else:
                        self.timers.arm(Timer.MISSING_ACK, due)
