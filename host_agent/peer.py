"""Everything that a host keeps about one other host. It outlives the QPs to that host."""

from mrclab.common.errors import BadInput
from mrclab.host_agent.baseline import PinnedFlow
from mrclab.host_agent.context import Context
from mrclab.host_agent.flow import Flow
from mrclab.host_agent.packets import EndpointOp, EndpointRequest, EndpointResponse
from mrclab.host_agent.paths import PathSet
from mrclab.host_agent.spraying import SprayedFlow
from mrclab.host_agent.timers import NEVER
from mrclab.topo import names
from mrclab.topo.frames import Dscp

_PORT_STATUS_TRIES = 12


class Peer:
    def __init__(self, context: Context, number: int) -> None:
        self._context = context
        self.number = number
        self.address = names.host_address(number)
        self.paths = PathSet(context, number)
        own, theirs = context.fabric.port_rates(context.host), context.fabric.port_rates(number)
        planes = [plane for plane in own if context.fabric.routes(context.host, number, plane)]
        if not planes:
            raise BadInput(f"h{context.host} has no path to h{number}", "list fewer missing_links")
        rate = sum(min(own[plane], theirs[plane]) for plane in planes)
        is_mrc = context.fabric.transport.kind == "mrc"
        self.sprayed = SprayedFlow(context, number, rate, self.paths) if is_mrc else None
        self._fails_over = context.fabric.transport.failover
        self._pinned_flows = context.rng.randrange(len(planes))
        self._update_id = 0
        self._update_tries = 0
        self.update_due = NEVER
        """When to send the port status update that the peer has not yet answered."""

    def flow_for_new_qp(self) -> Flow:
        self._pinned_flows += 1
        return self.sprayed or PinnedFlow(
            self._context, self.number, self.paths, self._pinned_flows
        )

    def own_port_changed(self, plane: int, now: float) -> None:
        self.paths.refresh(plane)
        if self.sprayed and self._fails_over:
            up = self._context.ports[plane].up
            self.sprayed.on_plane_change(plane, up, "its own port is down", now)
            self._update_id = (self._update_id + 1) & 0xFFFF
            self._update_tries, self.update_due = 0, now

    def send_port_status(self, now: float) -> None:
        context = self._context
        self._update_tries += 1
        more = self._update_tries < _PORT_STATUS_TRIES
        self.update_due = now + context.timers.probe_timeout if more else NEVER
        if usable := self.paths.all_usable():
            path = context.rng.choice(usable)
            mask = sum(port.up << plane for plane, port in context.ports.items())
            update = EndpointRequest(self._update_id, EndpointOp.PORT_STATUS, mask)
            context.send(path.plane, path.envelope.wrap(update, Dscp.CONTROL), now)

    def on_request(self, request: EndpointRequest, ev: int, now: float) -> None:
        if request.op == EndpointOp.PORT_STATUS and self.sprayed and self._fails_over:
            # Probes alone revive a path, so an update that is lost or late does no lasting harm.
            reason = f"h{self.number} says that its port is down"
            for plane in self._context.ports:
                up = bool(request.port_mask >> plane & 1)
                self.sprayed.on_plane_change(plane, up, reason, now)
        # The answer goes back the way the request came, so that a probe tests one path only.
        if path := self.paths.find(ev):
            response = EndpointResponse(request.id, request.op, request.timestamp)
            self._context.send(path.plane, path.envelope.wrap(response, Dscp.CONTROL), now)

    def on_response(self, response: EndpointResponse, now: float) -> None:
        if response.op == EndpointOp.PORT_STATUS:
            if response.id == self._update_id:
                self.update_due = NEVER
        elif self.sprayed:
            self.sprayed.on_ev_probe_answer(response.id, now)
