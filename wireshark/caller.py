"""The person who ran the command, who under sudo is not the user that the process runs as."""

import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mrclab.common.errors import MachineCannot


def sudo_caller() -> pwd.struct_passwd | None:
    """The ordinary user behind sudo, if there is one."""
    uid = os.environ.get("SUDO_UID", "0")
    if os.geteuid() != 0 or uid == "0":
        return None
    try:
        return pwd.getpwuid(int(uid))
    except (KeyError, ValueError):
        raise MachineCannot(f"SUDO_UID={uid} names no user", "run this without sudo") from None


def groups_of(account: pwd.struct_passwd) -> list[int]:
    return os.getgrouplist(account.pw_name, account.pw_gid)


def caller_home() -> Path:
    caller = sudo_caller()
    return Path(caller.pw_dir) if caller else Path.home()


@contextmanager
def callers_rights() -> Iterator[None]:
    """Act as the caller, in all threads, so that a link in their home cannot misdirect root."""
    caller = sudo_caller()
    if caller is None:
        yield
        return
    gid, groups = os.getegid(), os.getgroups()
    try:
        os.setgroups(groups_of(caller))
        os.setegid(caller.pw_gid)
        os.seteuid(caller.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(gid)
        os.setgroups(groups)
