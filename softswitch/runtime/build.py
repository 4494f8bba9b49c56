"""Compiles C into shared libraries, and keeps them where only their owner can write."""

import fcntl
import functools
import hashlib
import os
import platform
import pwd
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

from mrclab.softswitch.errors import BuildError

C_FOLDER = Path(__file__).parent / "c"
FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-shared", "-pthread", "-fno-strict-aliasing")
ELSEWHERE = "set MRCLAB_CACHE to a folder of your own"


def build_library(source: str) -> Path:
    """The library of this C, compiled now unless the cache has it."""
    flags = [*FLAGS, *shlex.split(os.environ.get("MRCLAB_CFLAGS", ""))]
    recipe = "\0".join([platform.machine(), *flags, _runtime_digest(), source])
    try:
        library = cache_folder() / f"{hashlib.sha256(recipe.encode()).hexdigest()[:32]}.so"
        if not os.path.lexists(library):
            with open(library.with_suffix(".c"), "a", opener=_open_private) as file:
                # Whoever comes second waits here, and then finds the library made.
                fcntl.flock(file, fcntl.LOCK_EX)
                if not library.exists():
                    file.truncate(0)
                    file.write(source)
                    file.flush()
                    _compile(library, flags)
        _require_private(library)
    except OSError as error:
        raise BuildError(f"cannot use the cache of compiled switches: {error}", ELSEWHERE) from None
    return library


def cache_folder() -> Path:
    """Where compiled programs are kept. It is made if it is missing."""
    chosen = os.environ.get("MRCLAB_CACHE")
    folder = (Path(chosen) if chosen else _default_folder()).resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    _require_private(folder)
    return folder


def _default_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    if os.geteuid() == 0 and _owner(base) != 0:
        # sudo left the caller's HOME in place, and root must not run what the caller can write.
        roots_own = Path(pwd.getpwuid(0).pw_dir) / ".cache"
        if _owner(roots_own) == 0:  # not so for the root of a user namespace
            base = roots_own
    return base / "mrclab"


def _owner(path: Path) -> int:
    """Of the path, or of the nearest folder above it that exists."""
    return next(each for each in (path, *path.parents) if os.path.exists(each)).stat().st_uid


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _require_private(path: Path) -> None:
    status = path.lstat()
    if status.st_uid != os.geteuid() or stat.S_ISLNK(status.st_mode):
        danger = f"{path} is a link or belongs to another user"
    elif status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        danger = f"other users can write {path}"
    else:
        return
    raise BuildError(f"{danger}, so its code is not loaded", f"remove it, or {ELSEWHERE}")


@functools.cache
def _runtime_digest() -> str:
    content = b"\0".join(path.read_bytes() for path in sorted(C_FOLDER.glob("*.[ch]")))
    return hashlib.sha256(content).hexdigest()


def _compile(library: Path, flags: list[str]) -> None:
    compiler = shutil.which("cc")
    if compiler is None:
        raise BuildError(
            "the embedded switch needs a C compiler, and there is no cc on PATH",
            "install one with: sudo apt-get install gcc libc6-dev",
        )
    source, partial = library.with_suffix(".c"), library.with_suffix(".partial")
    command = [compiler, *flags, "-iquote", str(C_FOLDER), "-o", str(partial), str(source)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        lines = result.stderr.splitlines() or [f"exit status {result.returncode}"]
        cause = next((line for line in lines if "error" in line), lines[-1])
        raise BuildError(
            f"cc could not compile {source}: {cause}",
            "it takes gcc or clang for a 64-bit machine, and the C library's headers "
            "(sudo apt-get install gcc libc6-dev)",
        )
    partial.chmod(0o700)
    partial.replace(library)
