"""Carries out a timeline's actions on a lab, and keeps the record of each outage."""

from collections import Counter
from collections.abc import Iterator

from mrclab.common.interrupts import uninterrupted
from mrclab.drills.run.recording import Outage, Recording
from mrclab.drills.spec import timeline
from mrclab.drills.spec.timeline import Action, Place
from mrclab.lab import Lab, Link, PathInfo, Switch
from mrclab.topo.fabric import Route


class Injector:
    """`open` holds the outages that are not repaired yet."""

    def __init__(self, lab: Lab, recording: Recording) -> None:
        self._lab = lab
        self._recording = recording
        self._denied: set[str] = set()
        self._already_denied = set(lab.status().denied)
        self._booting: list[Outage] = []
        self.open: dict[Place, Outage] = {}

    def _part(self, name: str) -> Link | Switch:
        return self._lab.link(name) if "-" in name else self._lab.switch(name)

    def act(self, action: Action, now: float) -> None:
        """`now` is in seconds since the traffic started."""
        if action.do == "repair":
            for place in list(self.open):
                self._repair(place, now)
            return
        place = timeline.place(self._lab.fabric, action.target)
        if action.do in timeline.REPAIRS:
            self._repair(place, now)
        elif action.do in timeline.FAULTS:
            self._break(action, place, now)
        elif action.do == "deny":
            self._denied.add(str(place))
            self._part(action.target).deny()
        else:
            self._part(action.target).allow()

    def _break(self, action: Action, place: Place, now: float) -> None:
        asked = self._lab.now
        if action.do == "link-down":
            self._lab.link(action.target).down()
        elif action.do == "link-loss":
            self._lab.link(action.target).loss(action.loss, action.one_way)
        elif action.do == "switch-hang":
            self._lab.switch(action.target).hang()
        else:
            self._lab.switch(action.target).stop()
        if place not in self.open:
            sent = {route: path.packets for route, path in self._paths_across(place)}
            took = self._lab.now - asked
            self.open[place] = Outage(place, action.do, now, injection_time=took, sent_before=sent)
            self._recording.outages.append(self.open[place])
        self.open[place].kind = action.do

    def _repair(self, place: Place, now: float) -> None:
        if outage := self.open.pop(place, None):
            self._note_last_use(outage, now)
            outage.end = now
            if outage.kind == "switch-stop":
                self._booting.append(outage)
        part = self._part(str(place))
        if isinstance(part, Link):
            part.up()
        else:
            part.start(wait=False)

    def _paths_across(self, place: Place) -> Iterator[tuple[Route, PathInfo]]:
        """Of the flows that have sent anything yet."""
        samples, lab = self._recording.samples, self._lab
        used = samples[-1].routes if samples else ()
        for source, destination in {(route.source, route.destination) for route in used}:
            routes = lab.fabric.routes(source, destination)
            if crossing := {route for route in routes if lab.fabric.crosses(route, place)}:
                for path in lab.host(f"h{source}").paths(f"h{destination}"):
                    if (route := Route(source, destination, path.plane, path.spine)) in crossing:
                        yield route, path

    def _note_last_use(self, outage: Outage, now: float) -> None:
        sprays = self._lab.fabric.transport.kind == "mrc"
        earlier = self._recording.samples[0].routes if self._recording.samples else Counter()
        for route, path in self._paths_across(outage.place):
            if path.last_data_at is not None and path.packets > earlier[route]:
                sent = path.last_data_at - self._recording.origin
                # A sender whose window is stuck behind a dead path is quiet, but has not left it.
                stuck = sprays and path.active and path.packets > outage.sent_before.get(route, 0)
                outage.left_at[route] = now if stuck else sent

    def finish(self) -> None:
        """Complete the record, once the recording has its last sample and its events."""
        recording = self._recording
        for outage in self.open.values():
            self._note_last_use(outage, recording.end)
        boots = [(e.node, e.time - recording.origin) for e in recording.events if e.kind == "boot"]
        for outage in self._booting:
            booted = (at for node, at in boots if node == str(outage.place) and at >= outage.start)
            outage.end = next(booted, None)

    @uninterrupted()
    def clean_up(self) -> None:
        """Leave a lab that goes on running as if there had been no drill."""
        self._lab.repair()
        for name in sorted(self._denied - self._already_denied):
            self._part(name).allow()
