"""A whole host: transport, prober, tunnel and jobs. The daemon and the simulator drive it alike."""

from mrclab.common import plugins
from mrclab.host_agent.context import Context
from mrclab.host_agent.jobs import Job
from mrclab.host_agent.prober import Prober
from mrclab.host_agent.transport import Transport
from mrclab.host_agent.tunnel import Tunnel
from mrclab.topo.fabric import Fabric


class Agent:
    def __init__(self, fabric: Fabric, host: int, seed: int = 0, jitter: float = 0.0) -> None:
        self.context = Context(fabric, host, seed, jitter)
        self.transport = Transport(self.context)
        self.prober = Prober(self.context)
        self.transport.on_own_probe = self.prober.on_return
        self.tunnel = Tunnel(self.transport)
        self.jobs: dict[str, Job] = {}
        self.now = 0.0
        """The time that the driver last gave."""

    @property
    def deadline(self) -> float:
        deadline = min(self.transport.deadline, self.prober.deadline)
        for job in self.jobs.values():
            deadline = min(deadline, job.deadline)
        return deadline

    def receive(self, frame: bytes, plane: int, now: float) -> None:
        self.now = now
        try:
            self.transport.receive(frame, plane, now)
        except Exception as error:
            self._survive(error)

    def set_port(self, plane: int, up: bool, now: float) -> None:
        self.now = now
        self.transport.set_port(plane, up, now)

    def send_ip(self, packet: bytes, now: float) -> None:
        self.now = now
        try:
            self.tunnel.send(packet)
        except Exception as error:
            self._survive(error)

    def transmit(self, now: float) -> list[tuple[int, bytes]]:
        self.now = now
        if now >= self.prober.deadline:
            self.prober.on_timer(now)
        for job in self.jobs.values():
            if now >= job.deadline:
                job.on_timer()
        try:
            return self.transport.transmit(now)
        except Exception as error:
            self._survive(error)
            return self.transport.transmit(now)

    def _survive(self, error: Exception) -> None:
        """An exception in a user's policy fails the QPs, with the user's traceback as the cause."""
        blamed = error if isinstance(error, plugins.PluginError) else plugins.blame(error)
        if blamed is None:
            raise error
        self.transport.fail_qps(str(blamed), self.now)
