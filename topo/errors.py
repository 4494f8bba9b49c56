"""The three ways in which a request can go wrong, each with its exit status."""

import difflib
import errno
from collections.abc import Iterable


class MrclabError(Exception):
    """An expected failure. Its message names the cause and the remedy."""

    exit_status = 1


class Failed(MrclabError):
    """A transfer or a check failed."""


class BadInput(MrclabError):
    """A wrong name, value or file."""

    exit_status = 2


class MachineCannot(MrclabError):
    """A tool or a right is missing, or the machine cannot keep up."""

    exit_status = 3


class BadValue(BadInput):
    """Bad input at a known key, which the reader of a file turns into a line number."""

    def __init__(self, key: tuple[str | int, ...], problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.key))}: {self.problem}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest valid spelling, or else the list of them."""
    valid = list(choices)
    nearest = [] if word.isdigit() else difflib.get_close_matches(word.lower(), valid, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(valid)}"


def full_disk_remedy(error: OSError) -> str | None:
    """None if the error has another cause."""
    return "make room, or write elsewhere" if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
