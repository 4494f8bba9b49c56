"""How traffic left a fault, and came back after it."""

from mrclab.drills.judge.figure import FigureCheck, InPhase, Scope, Unmeasurable
from mrclab.drills.spec.checks import register_check


@register_check("failover", "time to fail over", "time")
class Failover(FigureCheck):
    needs_fault = True

    def measure(self, scope: Scope) -> float:
        times = map(scope.recording.failover, scope.recording.outages)
        if measured := [time for time in times if time is not None]:
            return max(measured)
        raise Unmeasurable("no traffic crossed a fault")


@register_check("recovery", "time to recover", "time")
class Recovery(FigureCheck):
    needs_fault = True

    def measure(self, scope: Scope) -> float:
        recording, times = scope.recording, []
        last_outages = {outage.place: outage for outage in recording.outages}
        for outage in recording.outages:
            if (time := recording.recovery(outage)) is not None:
                times.append(time)
            elif outage is last_outages[outage.place] and outage.end and outage.left_at:
                raise Unmeasurable(f"traffic had not come back to {outage.place} by the end")
        if not times:
            raise Unmeasurable("no fault that traffic crossed was repaired")
        return max(times)


@register_check("faulty-path-use", "data sent on faulty paths", "share")
class FaultyPathUse(InPhase):
    needs_fault = True

    def measure(self, scope: Scope) -> float:
        places = {outage.place for outage in scope.recording.outages}
        routes = {route for place in places for route in scope.recording.routes_across(place)}
        sent = scope.count(lambda sample: sample.routes.total())
        if not sent:
            raise Unmeasurable("no data was sent")
        return scope.count(lambda sample: sum(sample.routes[route] for route in routes)) / sent
