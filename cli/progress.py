"""How far a long command has got, and the time left. All of it goes to standard error.

A terminal gets a bar, which vanishes at the end. A log gets a line now and then.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from mrclab.cli.common import QUIET, console, printable, styled

if TYPE_CHECKING:
    from rich.progress import Task
    from rich.text import Text

FIRST_LINE_AFTER, LINE_EVERY = 10.0, 30.0


def clock_time(seconds: float) -> str:
    """Like 0:07, or 1:02:07."""
    hours, rest = divmod(round(seconds), 3600)
    minutes, rest = divmod(rest, 60)
    return f"{hours}:{minutes:02}:{rest:02}" if hours else f"{minutes}:{rest:02}"


class Meter:
    """Use it through `meter`. With `seconds`, the work is known to take that long."""

    def __init__(
        self, first: str, seconds: float | None = None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        from rich import progress
        from rich.table import Column

        class Words(progress.ProgressColumn):
            def render(_, task: "Task") -> "Text":
                return styled(self.time_left(), QUIET).append(f"  {task.description}", "not dim")

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            Words(Column(no_wrap=True, overflow="ellipsis", ratio=1)),
            console=console(stderr=True),
            expand=True,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
            get_time=clock,
        )
        self.bar.add_task(printable(first), total=None)
        self._task = self.bar.tasks[0]
        self._seconds = seconds
        self._clock = clock
        self._began = clock()
        self._first: tuple[float, float] | None = None
        """When the work got going, and the share that was done already."""
        self._ends_at = None if seconds is None else self._began + seconds

    def update(self, doing: str, share: float | None = None) -> None:
        """Say what is being done, and the share of all the work that is over."""
        self.bar.update(self._task.id, description=printable(doing))
        if share is None:
            return
        now, share = self._clock(), min(1.0, max(share, self._task.completed))
        if self._first is None or share == self._first[1]:
            self._first = now, share
        elif share > self._task.completed and not self._seconds:
            # Rich's own estimate forgets all but the last moments, and a sweep's runs are long.
            since, before = self._first
            self._ends_at = now + (now - since) * (1 - share) / (share - before)
        self.bar.update(self._task.id, total=1.0, completed=share)

    def time_left(self) -> str:
        """In words; nothing unless there is something to go by."""
        left = 0.0 if self._ends_at is None else self._ends_at - self._clock()
        return f"{clock_time(left)} left" if left > 0.5 else ""

    def line(self) -> str:
        """For a log."""
        self.tick()
        done = f"{int(self._task.percentage)}% " if self._task.total else ""
        parts = f"{done}after {clock_time(self._clock() - self._began)}", self.time_left()
        return f"progress: {', '.join(filter(None, parts))}: {self._task.description}"

    def tick(self) -> None:
        """Work of a known length moves on by itself."""
        if self._seconds:
            self.update(self._task.description, (self._clock() - self._began) / self._seconds)


@contextmanager
def meter(first: str, seconds: float | None = None) -> Iterator[Meter]:
    """Shows progress while the block runs."""
    shown, ended = Meter(first, seconds), threading.Event()

    def move_the_bar() -> None:
        while not ended.wait(0.25):
            shown.tick()

    def write_lines() -> None:
        wait = FIRST_LINE_AFTER
        with suppress(OSError):  # a log that has closed must not end the work
            while not ended.wait(wait):
                print(shown.line(), file=sys.stderr, flush=True)
                wait = LINE_EVERY

    is_terminal = sys.stderr.isatty() and console(stderr=True).is_interactive
    thread = threading.Thread(target=move_the_bar if is_terminal else write_lines, daemon=True)
    thread.start()
    try:
        if is_terminal:
            shown.bar.start()
        yield shown
    finally:
        ended.set()
        thread.join()
        if is_terminal:
            shown.bar.stop()
