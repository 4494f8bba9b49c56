"""Runs the real tshark with the dissector and the profile, apart from the user's own settings."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from mrclab.wireshark.install import PROFILE_NAME, dissector_path, ignores_roots_scripts

# For `where`: frames with an expert warning or error.
COMPLAINTS = '_ws.expert.severity >= "Warning"'

_SEPARATOR = "\x1f"
_LUA_ERROR = "_ws.lua.error"
_NOBODY = 65534


@cache
def must_leave_root() -> bool:
    return os.geteuid() == 0 and ignores_roots_scripts()


def run(capture: Path, *arguments: str) -> str:
    """What tshark prints. Fails on anything that it reports, such as a script that did not load."""
    with tempfile.TemporaryDirectory() as home:
        # Copies, since another user may be unable to reach the originals.
        script, frames = shutil.copy(dissector_path(), home), shutil.copy(capture, home)
        shutil.copytree(dissector_path().with_name("profile"), Path(home, "profiles", PROFILE_NAME))
        user = _NOBODY if must_leave_root() else None
        if user:
            for path in [home, *Path(home).rglob("*")]:
                os.chown(path, user, user)
        command = ["tshark", "-n", "-C", PROFILE_NAME, "-X", f"lua_script:{script}"]
        done = subprocess.run(
            [*command, "-r", frames, *arguments],
            env={**os.environ, "HOME": home, "WIRESHARK_CONFIG_DIR": home},
            capture_output=True,
            text=True,
            user=user,
            group=user,
        )
    problems = [line for line in done.stderr.splitlines() if not line.startswith("Running as")]
    assert done.returncode == 0 and not problems, done.stderr
    return done.stdout


def fields(
    capture: Path, *names: str, where: str = "", options: Sequence[str] = ()
) -> list[dict[str, str]]:
    """The named fields of each frame that matches `where`. Fails on a Lua error in any frame.

    A missing field is "", and repeated ones are joined by commas. Some numbers come in hex,
    so read them with int(text, 0).
    """
    columns = list(dict.fromkeys([*names, "frame.number", _LUA_ERROR]))
    arguments = [*options, "-T", "fields", "-E", f"separator={_SEPARATOR}"]
    arguments += [f"-e{name}" for name in columns]
    if where:
        arguments += ["-Y", f"({where}) || {_LUA_ERROR}"]
    lines = run(capture, *arguments).split("\n")[:-1]
    rows = [dict(zip(columns, line.split(_SEPARATOR), strict=True)) for line in lines]
    broken = [row["frame.number"] for row in rows if row[_LUA_ERROR]]
    assert not broken, run(capture, "-V", "-Y", f"frame.number == {broken[0]}")
    return [{name: row[name] for name in names} for row in rows]
