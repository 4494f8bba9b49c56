"""The items of `timeline`, written out: each repeat, target and repair as one `Action`."""

import itertools
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Generic, TypeVar

from mrclab.common.errors import BadInput, BadValue, at_key
from mrclab.common.fields import Name, Section, Share, Time, required, setting
from mrclab.common.units import Span, format_duration
from mrclab.drills.spec.items import Kinds, Names
from mrclab.lab import Fabric
from mrclab.lab.faults import kinds
from mrclab.lab.faults.board import FaultBoard
from mrclab.lab.faults.log import FaultLog
from mrclab.topo import names
from mrclab.topo.evs import ev_across
from mrclab.topo.names import Link, Node
from mrclab.topo.sizing import Sizing

MAX_ACTIONS = 10_000
"""In a timeline, once its repeats, targets and repairs are written out."""
FAULTS = ("link-down", "link-loss", "switch-stop", "switch-hang")
REPAIRS = ("link-up", "switch-start", "repair")
_UNDONE_BY = {
    "link-down": "link-up",
    "link-loss": "link-up",
    "switch-stop": "switch-start",
    "switch-hang": "switch-start",
    "deny": "allow",
}
_TOO_LONG = f"is over the limit of {MAX_ACTIONS:,} actions", "use fewer repeats or targets"
_NODE_PATTERN = re.compile(r"h(\d+|\*)|p(\d+|\*)[ls](\d+|\*)", re.ASCII)

Place = Node | Link
"""Where a fault can be: a switch or a link."""
Held = TypeVar("Held")


class _Unset(Section):
    """What a key is for the actions that do not take it."""

    target: Names = ()
    lasts: Time | None = None
    loss: Share | None = None
    one_way: bool = False
    ev: Name | None = None


_STORED_KEYS = "do at target lasts loss one_way pick repeat every jitter"
ACTIONS = Kinds("do", _STORED_KEYS.split(), _Unset)


@ACTIONS.register("repair")
class TimelineItem(_Unset):
    """Repairs every fault of the drill's. All other actions take these keys too."""

    do: str
    at: Time = setting(Span(0), "When. What happens at 0 is done before the traffic starts.")
    pick: int | None = setting(
        None, "Each time, take only so many of the targets, drawn from the seed.", ge=1
    )
    repeat: int = setting(1, "How many times.", ge=1, le=MAX_ACTIONS)
    every: Time | None = setting(None, "From one time to the next. Default: twice `lasts`.")
    jitter: Time = setting(Span(0), "Delay each time by up to this, drawn from the seed.")


@ACTIONS.register("link-up", "switch-start", "allow")
class Targeted(TimelineItem):
    """Acts on links or switches. Without further keys, it puts them back into use."""

    target: Names = required("Links like p0l0-p0s1, or switches. A * stands for any number.")


@ACTIONS.register("link-down", "switch-stop", "switch-hang", "deny")
class TakeOut(Targeted):
    """Takes links or switches out of use."""

    lasts: Time | None = setting(None, "Undo it after this long. Default: leave it.")


@ACTIONS.register("switch-reboot")
class Reboot(Targeted):
    """Stops switches, and starts them again."""

    lasts: Time = required("How long they are off.")


@ACTIONS.register("link-loss")
class LinkLoss(TakeOut):
    """Makes links lose frames at random."""

    loss: Share = required("The share of frames lost.")
    one_way: bool = setting(False, "Lose only what the end named first sends.")
    ev: Name | None = setting(None, "Lose only the frames with this EV, like p0s1.")


@dataclass(frozen=True)
class Action:
    """One thing done to one link or switch, `at` seconds after the traffic starts."""

    at: float
    do: str
    target: str = ""
    """As it was written, since the order of a link's ends gives a one-way loss its direction."""
    loss: float = 1.0
    one_way: bool = False
    serial: tuple[int, int] | None = None
    """Tells a fault or a deny from all others at its place. The end of its `lasts` has it too."""
    lasts: float | None = None
    ev: int | None = None
    is_control: bool = False
    """Whether it is a loss of 0 that ends no earlier one, as in a sweep over losses."""

    def cause(self, fabric: Fabric, drill: Hashable = "drill") -> kinds.Cause | None:
        """What it injects; None for an action that undoes. `drill` tells one run from another."""
        if self.do not in _UNDONE_BY:
            return None
        where = place(fabric, self.target)
        if self.do != "link-loss":
            return kinds.KINDS[self.do.replace("-", "_")](where)
        only_from = fabric.node(self.target.split("-")[0]) if self.one_way else None
        # A loss that passes comes on top of the others. One that stays sets a new level.
        adds = self.lasts is not None and self.loss > 0
        set_by = None if adds else drill
        return kinds.Loss(where, self.loss, only_from, set_by, self.ev, self.is_control)


class Ledger(Generic[Held]):
    """What a timeline has done and not undone, and so what each further action undoes."""

    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._open: dict[tuple[Place, bool], dict[Hashable, Held]] = {}
        """By place and whether it is a deny, and then by serial."""

    def add(self, action: Action, held: Held) -> None:
        key = place(self._fabric, action.target), action.do == "deny"
        self._open.setdefault(key, {})[action.serial] = held

    def undo(self, action: Action) -> list[Held]:
        """The end of `lasts` undoes its own action. Any other undoes all that it names."""
        if action.do == "repair":
            faulty = [(where, is_deny) for where, is_deny in self._open if not is_deny]
            return [held for key in faulty for held in self._open.pop(key).values()]
        key = place(self._fabric, action.target), action.do == "allow"
        if action.serial is None:
            return list(self._open.pop(key, {}).values())
        here = self._open.get(key, {})
        return [here.pop(action.serial)] if action.serial in here else []


def place(fabric: Fabric, name: str) -> Place:
    """The link or the switch of this name."""
    return fabric.link(name) if "-" in name else fabric.switch(name)


def expand(
    items: Sequence[TimelineItem], fabric: Fabric, duration: float, seed: int
) -> list[Action]:
    """The actions that fall within the drill, in order. A `BadValue` names an item's position."""
    actions: list[Action] = []
    for position, targets in enumerate(_targets_of_each(items, fabric)):
        with at_key(position):
            rng = Random(f"{seed}/timeline/{position}")
            actions += _actions(items[position], position, targets, fabric, duration, rng)
    actions = sorted((a for a in actions if a.at <= duration), key=lambda action: action.at)
    actions = list(_mark_controls(actions, fabric))
    _rehearse(actions, fabric)
    return actions


def _mark_controls(actions: Iterable[Action], fabric: Fabric) -> Iterator[Action]:
    lossy: set[Place] = set()
    for action in actions:
        if action.do != "link-loss":
            yield action
        elif action.loss:
            lossy.add(place(fabric, action.target))
            yield action
        else:
            yield replace(action, is_control=place(fabric, action.target) not in lossy)


def _targets_of_each(items: Sequence[TimelineItem], fabric: Fabric) -> list[list[str]]:
    """Counts the actions before any is drawn, so that too many are refused at once."""
    cache: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    found, count = [], 0
    for position, item in enumerate(items):
        with at_key(position):
            if item.repeat > 1 and item.every is None and item.lasts is None:
                raise BadValue(("every",), f"is needed for this {item.do}", "add it")
            key = item.do, item.target
            with at_key("target"):
                targets = cache[key] = cache.get(key) or _targets(item, fabric)
            if (item.pick or 0) > len(targets):
                raise BadValue(("pick",), f"there are only {len(targets)} targets", "lower it")
            count += item.repeat * (item.pick or len(targets)) * (1 if item.lasts is None else 2)
            if count > MAX_ACTIONS:
                raise BadInput(*_TOO_LONG)
        found.append(targets)
    return found


def faulty_spans(actions: Sequence[Action], fabric: Fabric) -> list[tuple[float, float | None]]:
    """When each fault is to begin and to be repaired."""
    return [(stretch.start, stretch.end) for stretch in _rehearse(actions, fabric).stretches]


def _rehearse(actions: Sequence[Action], fabric: Fabric) -> FaultLog:
    """Play the actions by a lab's own rules, with no lab. Refuses what could have no effect."""
    board, log, ledger = FaultBoard(), FaultLog(), Ledger[tuple[Place, int]](fabric)
    for action in actions:
        if cause := action.cause(fabric):
            if action.do == "switch-hang" and not board.is_powered(cause.place):
                raise BadInput(f"{action.target} is to hang while it is off", "start it")
            ledger.add(action, (cause.place, board.add(cause)))
            changed = [cause.place]
        else:
            undone = ledger.undo(action)
            for where, number in undone:
                board.remove(where, [number])
                board.booted(where)
            changed = [where for where, _ in undone]
        for where in changed:
            log.update(where, board.effects(where), action.at, action.at)
    return log


def _actions(
    item: TimelineItem,
    position: int,
    targets: list[str],
    fabric: Fabric,
    duration: float,
    rng: Random,
) -> Iterator[Action]:
    seconds = Sizing.of(fabric).seconds
    lasts = None if item.lasts is None else seconds(item.lasts)
    every = 2 * (lasts or 0) if item.every is None else seconds(item.every)
    last = seconds(item.at) + (item.repeat - 1) * every + seconds(item.jitter)
    if last >= duration:
        late, end = format_duration(last), format_duration(duration)
        cause = f"it acts as late as {late}, but the drill ends at {end}"
        raise BadValue(("at",), cause, "raise `duration`")
    do = "switch-stop" if item.do == "switch-reboot" else item.do
    loss = 1.0 if item.loss is None else item.loss
    with at_key("ev"):
        links = {name: fabric.link(name) for name in targets} if item.ev else {}
        evs = {name: ev_across(fabric, link, item.ev or "") for name, link in links.items()}
    for turn, chosen in zip(range(item.repeat), _draws(targets, item.pick, rng), strict=False):
        at = seconds(item.at) + turn * every + rng.uniform(0, seconds(item.jitter))
        serial = (position, turn) if do in _UNDONE_BY else None
        for name in chosen:
            yield Action(at, do, name, loss, item.one_way, serial, lasts, evs.get(name))
        if lasts is not None:
            yield from (Action(at + lasts, _UNDONE_BY[do], name, serial=serial) for name in chosen)


def _draws(targets: list[str], pick: int | None, rng: Random) -> Iterator[list[str]]:
    """The targets of each time. They are shuffled, and none comes twice before the others have."""
    while True:
        order, size = (rng.sample(targets, len(targets)), pick) if pick else (targets, len(targets))
        yield from (order[first : first + size] for first in range(0, len(order) - size + 1, size))


def _targets(item: TimelineItem, fabric: Fabric) -> list[str]:
    """Each place once, as it was written. `repair` has one target, which is nameless."""
    found: dict[Place, str] = {}
    for pattern in item.target:
        if item.do.startswith("link") and "-" not in pattern:
            raise BadInput(f"{pattern!r} is not a link", "name its two ends, like p0l0-p0s0")
        if item.do.startswith("switch") and "-" in pattern:
            raise BadInput(f"{pattern!r} is a link", "name a switch, like p0s0")
        named = list(itertools.islice(matches(pattern, fabric), MAX_ACTIONS + 1))
        if not named:
            raise BadInput(f"{pattern!r} matches nothing", "write it like p*s0 or p0l0-p0s*")
        if len(found) + len(named) > MAX_ACTIONS:
            raise BadInput(*_TOO_LONG)
        found |= {place(fabric, name): name for name in named}
    return list(found.values()) or [""]


def matches(pattern: str, fabric: Fabric) -> Iterator[str]:
    """The names of the switches or links that a target stands for."""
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
        if text == "*":
            return range(count)
        return [int(text)] if len(text) < 8 and int(text) < count else []  # int() has a limit

    if pattern.startswith("h"):
        return map(names.host, among(pattern[1:], fabric.host_count))
    planes, tier, numbers = re.split("([ls])", pattern[1:])
    switch, count = (names.leaf, fabric.leaves) if tier == "l" else (names.spine, fabric.spines)
    return (switch(p, n) for p in among(planes, fabric.planes) for n in among(numbers, count))
