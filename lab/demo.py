"""The scenes of `mrclab demo`, on the preset `small`."""

from collections.abc import Callable
from dataclasses import dataclass

from mrclab.common.units import format_duration
from mrclab.lab.job import JobStatus
from mrclab.lab.lab import Lab
from mrclab.workloads.workload import JobSpec

_PAIR = ((0, 5),)


@dataclass(frozen=True)
class Scene:
    name: str
    story: str
    flows: tuple[tuple[int, int], ...]
    act: Callable[[Lab], str]
    """What happens while the flows run. Returns what there is to say about it."""


@dataclass(frozen=True)
class Outcome:
    status: JobStatus
    goodput: float
    remark: str
    warning: str


def _spray(lab: Lab) -> str:
    lab.sleep(2)
    paths = lab.host("h0").paths("h5")
    return f"{sum(path.packets > 0 for path in paths)} of {len(paths)} paths carried data."


def _outage(lab: Lab, place: str, begin: Callable[[], None], end: Callable[[], None]) -> str:
    def last_used() -> float:
        path = next(path for path in lab.host("h0").paths("h5") if place in path.hops)
        return path.last_data_at or 0.0

    began = lab.now
    begin()
    lab.sleep(2)
    left_after = max(0.0, last_used() - began)
    end()
    ended = lab.now
    lab.wait_until(lambda: last_used() > ended, 10, f"h0 to use {place} again")
    return (
        f"h0 left that path within {format_duration(left_after)}, and was back on it "
        f"{format_duration(lab.now - ended)} after the repair."
    )


def _flap(lab: Lab) -> str:
    link = lab.link("p0l0", "p0s1")
    return _outage(lab, "p0s1", link.down, link.up)


def _reboot(lab: Lab) -> str:
    spine = lab.switch("p2s3")
    return _outage(lab, spine.name, spine.stop, spine.start)


def _incast(lab: Lab) -> str:
    lab.sleep(3)
    trimmed = sum(port.trimmed for p in range(4) for port in lab.switch(f"p{p}l0").tables().ports)
    return f"h0's leaves trimmed {trimmed:,} packets to their headers, so senders knew at once."


SCENES = (
    Scene(
        "healthy", "h0 writes to h5, spraying packets over every plane and spine.", _PAIR, _spray
    ),
    Scene("link flap", "Cutting the link p0l0-p0s1 for 2 s. Nobody is told.", _PAIR, _flap),
    Scene("spine reboot", "Rebooting the spine p2s3, which loses its tables.", _PAIR, _reboot),
    Scene(
        "incast", "Seven hosts write to h0 at once.", tuple((n, 0) for n in range(1, 8)), _incast
    ),
)


def play(lab: Lab, scene: Scene) -> Outcome:
    before = lab.stats()
    with lab.start_job(JobSpec("stream", scene.flows)) as job:
        lab.sleep(0.7)
        remark = scene.act(lab)
        lab.sleep(0.3)
        so_far = job.status()
        goodput = so_far.placed * 8 / (lab.now - so_far.started)
        warning = lab.strain(before, lab.stats()).warning
        return Outcome(job.stop(), goodput, remark, warning)
