"""Runs the real tshark with the dissector and the profile, apart from the user's own settings."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mrclab.wireshark.install import PROFILE_NAME, export

# For `where`: frames with an expert warning or error.
COMPLAINTS = '_ws.expert.severity >= "Warning"'

_SEPARATOR = "\x1f"
_LUA_ERRORS = ("_ws.lua.error", "_ws.malformed.dissector_bug")


def run(capture: Path, *arguments: str) -> str:
    """What tshark prints. Fails if it could not load the dissector or the profile."""
    with tempfile.TemporaryDirectory() as home:
        profiles = Path(home, "profiles")
        Path(home).chmod(0o777)  # under sudo, export() writes with the caller's rights
        export(profiles)
        command = ["tshark", "-n", "-C", PROFILE_NAME, "-X", f"lua_script:{profiles / 'mrc.lua'}"]
        done = subprocess.run(
            [*command, "-r", str(capture), *arguments],
            env={**os.environ, "HOME": home, "WIRESHARK_CONFIG_DIR": home},
            capture_output=True,
            text=True,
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
    columns = list(dict.fromkeys([*names, "frame.number", *_LUA_ERRORS]))
    arguments = [*options, "-T", "fields", "-E", f"separator={_SEPARATOR}"]
    arguments += [f"-e{name}" for name in columns]
    if where:
        arguments += ["-Y", " || ".join([f"({where})", *_LUA_ERRORS])]
    lines = run(capture, *arguments).split("\n")[:-1]
    rows = [dict(zip(columns, line.split(_SEPARATOR), strict=True)) for line in lines]
    broken = [row["frame.number"] for row in rows if any(row[name] for name in _LUA_ERRORS)]
    assert not broken, run(capture, "-V", "-Y", f"frame.number == {broken[0]}")
    return [{name: row[name] for name in names} for row in rows]
