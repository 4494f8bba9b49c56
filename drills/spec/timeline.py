"""Writes a timeline out: each repeat, target and repair as one action at one time."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from random import Random

from mrclab.common.errors import BadInput, BadValue
from mrclab.common.units import format_duration
from mrclab.drills.spec.format import MAX_ACTIONS, Entry
from mrclab.topo import names
from mrclab.topo.fabric import Fabric
from mrclab.topo.names import Link, Node
from mrclab.topo.sizing import Sizing

FAULTS = ("link-down", "link-loss", "switch-stop", "switch-hang")
REPAIRS = ("link-up", "switch-start", "repair")
_UNDOING = {
    "link-down": "link-up",
    "link-loss": "link-up",
    "switch-reboot": "switch-start",
    "switch-stop": "switch-start",
    "switch-hang": "switch-start",
    "deny": "allow",
}
_TOO_LONG = f"is over the limit of {MAX_ACTIONS:,} actions; use fewer repeats or targets"
_NODE_PATTERN = re.compile(r"h(\d+|\*)|p(\d+|\*)[ls](\d+|\*)", re.ASCII)


@dataclass(frozen=True)
class Action:
    at: float
    do: str
    target: str = ""
    """As it was written, since the order of a link's ends gives a one-way loss its direction."""
    loss: float = 1.0
    one_way: bool = False


def place(fabric: Fabric, name: str) -> Node | Link:
    return fabric.link(name) if "-" in name else fabric.switch(name)


def expand(entries: Sequence[Entry], fabric: Fabric, duration: float, seed: int) -> list[Action]:
    """The actions that fall within the drill, in order. Raises `BadValue` below `timeline`."""
    actions: list[Action] = []
    for position, (entry, targets) in enumerate(_with_targets(entries, fabric)):
        with _below(position):
            rng = Random(f"{seed}/timeline/{position}")
            actions += _actions(entry, targets, fabric, duration, rng)
    actions = sorted((a for a in actions if a.at <= duration), key=lambda action: action.at)
    _refuse_hanging_what_is_off(actions)
    return actions


@contextmanager
def _below(position: int) -> Iterator[None]:
    try:
        yield
    except BadValue as error:
        raise BadValue(("timeline", position, *error.key), error.cause, error.remedy) from None


def _with_targets(entries: Sequence[Entry], fabric: Fabric) -> list[tuple[Entry, list[str]]]:
    """Counts the actions before any is drawn, so that too many are refused at once."""
    known: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    found, count = [], 0
    for position, entry in enumerate(entries):
        with _below(position):
            _refuse_idle_keys(entry)
            key = entry.do, entry.target
            targets = known[key] = known.get(key) or _targets(entry, fabric)
            if (entry.pick or 0) > len(targets):
                raise BadValue(("pick",), f"there are only {len(targets)} targets", "lower it")
            count += entry.repeat * (entry.pick or len(targets)) * (1 if entry.lasts is None else 2)
            if count > MAX_ACTIONS:
                raise BadValue((), _TOO_LONG)
        found.append((entry, targets))
    return found


def faulty_spans(actions: Sequence[Action], fabric: Fabric) -> list[tuple[float, float | None]]:
    """When each fault is to begin and to be repaired."""
    began: dict[Node | Link, float] = {}
    spans: list[tuple[float, float | None]] = []
    for action in actions:
        if action.do in FAULTS:
            began.setdefault(place(fabric, action.target), action.at)
        elif action.do in REPAIRS:
            repaired = [place(fabric, action.target)] if action.target else list(began)
            spans += [(began.pop(each), action.at) for each in repaired if each in began]
    return [*spans, *((start, None) for start in began.values())]


def _refuse_idle_keys(entry: Entry) -> None:
    for key, given, applies, needed in (
        ("target", bool(entry.target), entry.do != "repair", entry.do != "repair"),
        ("loss", entry.loss is not None, entry.do == "link-loss", entry.do == "link-loss"),
        ("one_way", entry.one_way, entry.do == "link-loss", False),
        ("lasts", entry.lasts is not None, entry.do in _UNDOING, entry.do == "switch-reboot"),
        ("every", entry.every is not None, True, entry.repeat > 1 and entry.lasts is None),
    ):
        if given and not applies:
            raise BadValue((key,), f"means nothing for {entry.do}", "remove it")
        if needed and not given:
            raise BadValue((key,), f"is needed for this {entry.do}", "add it")


def _actions(
    entry: Entry, targets: list[str], fabric: Fabric, duration: float, rng: Random
) -> Iterator[Action]:
    seconds = Sizing.of(fabric).seconds
    lasts = None if entry.lasts is None else seconds(entry.lasts)
    every = 2 * (lasts or 0) if entry.every is None else seconds(entry.every)
    last = seconds(entry.at) + (entry.repeat - 1) * every + seconds(entry.jitter)
    if last >= duration:
        raise BadValue(
            ("at",),
            f"it acts as late as {format_duration(last)}, but the drill ends at "
            f"{format_duration(duration)}",
            "raise `duration`",
        )
    do = "switch-stop" if entry.do == "switch-reboot" else entry.do
    loss = 1.0 if entry.loss is None else entry.loss
    for turn, chosen in zip(range(entry.repeat), _draws(targets, entry.pick, rng), strict=False):
        at = seconds(entry.at) + turn * every + rng.uniform(0, seconds(entry.jitter))
        yield from (Action(at, do, target, loss, entry.one_way) for target in chosen)
        if lasts is not None:
            yield from (Action(at + lasts, _UNDOING[entry.do], target) for target in chosen)


def _draws(targets: list[str], pick: int | None, rng: Random) -> Iterator[list[str]]:
    """Deals from a shuffled deck, so that no target comes twice before the others have come."""
    while True:
        deck, hand = (rng.sample(targets, len(targets)), pick) if pick else (targets, len(targets))
        yield from (deck[first : first + hand] for first in range(0, len(deck) - hand + 1, hand))


def _targets(entry: Entry, fabric: Fabric) -> list[str]:
    found: dict[Node | Link, str] = {}
    try:
        for pattern in entry.target:
            if entry.do.startswith("link") and "-" not in pattern:
                raise BadInput(f"{pattern!r} is not a link", "name its two ends, like p0l0-p0s0")
            if entry.do.startswith("switch") and "-" in pattern:
                raise BadInput(f"{pattern!r} is a link", "name a switch, like p0s0")
            matches = list(itertools.islice(_matches(pattern, fabric), MAX_ACTIONS + 1))
            if not matches:
                raise BadInput(f"{pattern!r} matches nothing", "write it like p*s0 or p0l0-p0s*")
            if len(found) + len(matches) > MAX_ACTIONS:
                raise BadInput(_TOO_LONG)
            found |= {place(fabric, name): name for name in matches}
    except BadInput as error:
        raise BadValue(("target",), str(error)) from None
    return list(found.values()) or [""]


def _matches(pattern: str, fabric: Fabric) -> Iterator[str]:
    if "*" not in pattern:
        yield pattern
        return
    ends = pattern.split("-")
    if len(ends) > 2 or not all(map(_NODE_PATTERN.fullmatch, ends)):
        return
    if len(ends) == 1:
        yield from map(str, _nodes(pattern, fabric))
    elif ("l" in ends[0]) != ("l" in ends[1]):  # every link has a leaf at one end
        first, second = ends
        if first.endswith("*") and not second.endswith("*"):  # far fewer nodes to start from
            links: Iterable[tuple[Node, Node]] = sorted(
                (one, other) for other, one in _links(second, first, fabric)
            )
        else:
            links = _links(first, second, fabric)
        yield from itertools.starmap(names.interface, links)


def _links(near_end: str, far_end: str, fabric: Fabric) -> Iterator[tuple[Node, Node]]:
    wanted = re.compile(far_end.replace("*", r"\d+")).fullmatch
    for node in _nodes(near_end, fabric):
        yield from ((node, other) for other in fabric.neighbours(node) if wanted(str(other)))


def _nodes(pattern: str, fabric: Fabric) -> Iterator[Node]:
    def among(text: str, count: int) -> Iterable[int]:
        return range(count) if text == "*" else [int(text)] * (len(text) < 8 and int(text) < count)

    if pattern.startswith("h"):
        return map(names.host, among(pattern[1:], fabric.host_count))
    planes, tier, numbers = re.split("([ls])", pattern[1:])
    switch, count = (names.leaf, fabric.leaves) if tier == "l" else (names.spine, fabric.spines)
    return (switch(p, n) for p in among(planes, fabric.planes) for n in among(numbers, count))


def _refuse_hanging_what_is_off(actions: list[Action]) -> None:
    stopped: set[str] = set()
    for action in actions:
        if action.do == "switch-stop":
            stopped.add(action.target)
        elif action.do in REPAIRS:
            stopped = stopped - {action.target} if action.target else set()
        elif action.do == "switch-hang" and action.target in stopped:
            raise BadValue(("timeline",), f"{action.target} is to hang while it is off", "start it")
