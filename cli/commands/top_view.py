"""The picture that `top` draws."""

from collections import Counter, deque
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from mrclab.cli import common
from mrclab.common.units import format_rate
from mrclab.lab import Event, HostStats, Lab

_BARS = "▁▂▃▄▅▆▇█"
_CELLS = {"good": "●", "skip": "◐", "assumed_bad": "✕", "denied": "-"}
_IDLE = "·"
_GAP = 3

Readings = dict[int, tuple[HostStats, HostStats]]
"""By host: its counters at the last view, and now."""


class TopView:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._stats = lab.stats(with_paths=True)
        self._cursors: dict[str, int] = {}
        self._events: deque[Event] = deque(maxlen=1000)

    def next(self, width: int, height: int) -> RenderableType:
        """What happened since the last call, fitted to a screen."""
        lab, before = self._lab, self._stats
        after = self._stats = lab.stats(with_paths=True)
        self._events.extend(lab.events(self._cursors))
        readings = {host: (before.get(host, new), new) for host, new in after.items()}
        status = lab.status()
        title = Text(f"{lab.name}: {common.describe(lab.fabric)}", "bold")
        trouble = "; ".join([*status.warnings, *map(str, status.injected)])
        heading = [title, Text(trouble, common.BAD) if trouble else Text("no faults", common.QUIET)]

        grids = self._grids(readings, width)
        rows = self._host_rows(readings)[: max(2, height - len(grids) - 8)]
        headers = ["host", "sent>", "planes", "received>", "planes", "trims>", "marks>", "resent>"]
        room = max(1, min(10, height - len(grids) - len(rows) - 5))
        events = self._event_lines()[-room:]
        for line in (*heading, *grids, *events):
            line.truncate(width, overflow="ellipsis")
        return Group(*heading, common.table(headers, rows), "", *grids, "", *events)

    def _event_lines(self) -> list[Text]:
        """A failed port retires all the paths of a plane, and one line is enough for those."""
        runs = groupby(self._events, lambda each: (each.node, each.kind, each.reason or each.text))
        return [common.event_line(first, len(alike)) for _, (first, *alike) in runs]

    def _host_rows(self, readings: Readings) -> list[list[object]]:
        """The busiest first, in case not all fit. Counts are for a second."""
        rows = []
        for host, (old, new) in readings.items():
            elapsed = max(new.time - old.time, 1e-9)
            rates = self._lab.fabric.port_rates(host)
            row: list[object] = [f"h{host}"]
            busy = False
            for field in "payload_sent", "payload_received":
                bits = {
                    plane: (getattr(port, field) - getattr(old.counters.ports[plane], field)) * 8
                    for plane, port in new.counters.ports.items()
                }
                bars = Text()
                for plane, amount in bits.items():
                    bars += _bar(amount / elapsed / rates[plane], plane in new.ports_down)
                row += [format_rate(sum(bits.values()) / elapsed), bars]
                busy = busy or any(bits.values())
            for field in "trimmed", "marked", "retransmits":
                change = getattr(new.counters, field) - getattr(old.counters, field)
                row.append(f"{change / elapsed:.0f}/s")
            rows.append((not busy, host, row))
        return [row for *_, row in sorted(rows, key=lambda item: item[:2])]

    def _grids(self, readings: Readings, width: int) -> list[Text]:
        """A grid for each of as many pairs as fit: the busy first, and of those the troubled."""
        bad: set[tuple[int, int]] = set()
        packets: Counter[tuple[int, int]] = Counter()
        for host, (old, new) in readings.items():
            for (peer, plane, spine), (state, sent) in new.paths.items():
                if sent:
                    packets[host, peer] += sent - _sent(old, peer, plane, spine)
                    if state == "assumed_bad":
                        bad.add((host, peer))
        if not packets:
            return [Text("No traffic yet. Try: mrclab traffic start ring", common.QUIET)]
        pairs = sorted(packets, key=lambda pair: (not packets[pair], pair not in bad, pair))
        column = max(self._lab.fabric.spines, 8) + _GAP
        shown = pairs[: max(1, (width - 2) // column)]
        grids = [self._grid(host, peer, *readings[host]) for host, peer in shown]
        labels = ["", *(f"p{plane}" for plane in range(self._lab.fabric.planes))]
        lines = []
        for label, cells in zip(labels, zip(*grids, strict=True), strict=True):
            for cell in cells:
                cell.pad_right(column - len(cell))
            lines.append(Text(f"{label:4}") + Text().join(cells))
        legend = "  ".join(f"{mark} {state.replace('_', ' ')}" for state, mark in _CELLS.items())
        return [*lines, Text(f"a column for each spine:  {legend}  {_IDLE} idle", common.QUIET)]

    def _grid(self, host: int, peer: int, old: HostStats, new: HostStats) -> list[Text]:
        lines = [Text(f"h{host}>h{peer}", "bold")]
        for plane in range(self._lab.fabric.planes):
            line = Text()
            spines = {route.spine for route in self._lab.fabric.routes(host, peer, plane)}
            for spine in [None] if None in spines else range(self._lab.fabric.spines):
                state, sent = new.paths.get((peer, plane, spine), ("good", 0))
                if spine not in spines:
                    line.append(" ")
                elif state == "good" and sent == _sent(old, peer, plane, spine):
                    line.append(_IDLE, common.QUIET)
                else:
                    line.append(_CELLS[state], common.STATE_STYLES[state])
            lines.append(line)
        return lines


def _sent(stats: HostStats, peer: int, plane: int, spine: int | None) -> int:
    return stats.paths.get((peer, plane, spine), ("good", 0))[1]


def _bar(use: float, down: bool) -> Text:
    if down:
        return Text(_CELLS["assumed_bad"], common.BAD)
    if not use:
        return Text(_IDLE, common.QUIET)
    return Text(_BARS[min(len(_BARS) - 1, int(use * len(_BARS)))], common.GOOD)
