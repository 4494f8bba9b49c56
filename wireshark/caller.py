"""The person who ran the command, who under sudo is not the user that the process runs as."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mrclab.common.errors import MachineCannot


@dataclass(frozen=True)
class SudoCaller:
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: Path


def sudo_caller() -> SudoCaller | None:
    """The ordinary user behind sudo, if there is one."""
    uid = os.environ.get("SUDO_UID", "0")
    if os.geteuid() != 0 or uid == "0":
        return None
    try:
        account = pwd.getpwuid(int(uid))
    except (KeyError, ValueError):
        raise MachineCannot(f"SUDO_UID={uid} names no user: run this without sudo") from None
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return SudoCaller(account.pw_name, account.pw_uid, account.pw_gid, groups, Path(account.pw_dir))


def caller_home() -> Path:
    caller = sudo_caller()
    return caller.home if caller else Path.home()


@contextmanager
def callers_rights() -> Iterator[None]:
    """Act as the caller, in all threads, so that a link in their home cannot misdirect root."""
    caller = sudo_caller()
    if caller is None:
        yield
        return
    gid, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(caller.groups)
        os.setegid(caller.gid)
        os.seteuid(caller.uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(groups)
