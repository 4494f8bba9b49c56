"""The three ways in which a request can go wrong, each with its exit status."""

import difflib
import errno
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Key = tuple[str | int, ...]
"""Where a value is in a settings file, such as `("timeline", 0, "at")`."""


class MrclabError(Exception):
    """An expected failure: its `cause`, and the `remedy` if one is known. `str` gives both.

    >>> try:
    ...     Lab.start("tiny", {"planes": 99}, sim=True)
    ... except MrclabError as error:
    ...     print(error.exit_status, error.cause)
    2 --set planes: must be at most 16, not 99
    """

    exit_status = 1
    """What the command exits with."""

    def __init__(self, cause: object = "", remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause = str(cause)
        self.remedy = remedy


class Failed(MrclabError):
    """A transfer, a wait or a check failed.

    >>> try:
    ...     Lab.start("tiny", sim=True).wait_until(lambda: False, "1s", "a miracle")
    ... except Failed as error:
    ...     print(error.cause)
    gave up waiting for a miracle
    """


class BadInput(MrclabError):
    """A wrong name, value or file.

    >>> try:
    ...     Lab.start("tiny", sim=True).host("h9")
    ... except BadInput as error:
    ...     error.cause, error.remedy
    ('there is no host h9', 'hosts go from h0 to h1')
    """

    exit_status = 2


class MachineCannot(MrclabError):
    """A tool or a right is missing, or the machine cannot keep up.

    >>> try:
    ...     lab = Lab.start("131k")
    ... except MachineCannot as error:
    ...     print(error.cause)
    131,072 hosts are too many for a live lab, whose limit is 256
    """

    exit_status = 3


class BadValue(BadInput):
    """Bad input at a known key, which the reader of a file turns into a line number."""

    def __init__(self, key: Key, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.key = key
        self.args = key, cause, remedy  # from which a pickle makes it again

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.key))}: {BadInput(self.cause, self.remedy)}"


class IgnoredSetting(UserWarning):
    """The warning that a setting is harmless, but has no effect where it was given.

    >>> import warnings
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always", IgnoredSetting)
    ...     spec = JobSpec("stream", ((0, 1),), steps=3)
    >>> print(caught[0].message)
    a job's steps has no effect on a stream
    """


def warn_ignored(message: str) -> None:
    """Give an `IgnoredSetting` warning, at the line from which mrclab was called."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("mrclab."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, IgnoredSetting, stacklevel=level)


@contextmanager
def at_key(*key: str | int) -> Iterator[None]:
    """Blame this key for bad input within. One that has a key already is placed below it."""
    try:
        yield
    except BadInput as error:
        below = error.key if isinstance(error, BadValue) else ()
        raise BadValue((*key, *below), error.cause, error.remedy) from None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The nearest valid spelling, or else the list of them."""
    valid = list(choices)
    nearest = [] if word.isdigit() else difflib.get_close_matches(word.lower(), valid, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"choose from {', '.join(valid)}"


def full_disk_remedy(error: OSError) -> str | None:
    """None if the error has another cause."""
    return "make room, or write elsewhere" if error.errno in (errno.ENOSPC, errno.EDQUOT) else None
