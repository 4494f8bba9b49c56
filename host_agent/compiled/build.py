"""Compiles the transport into the cache. As a program, it does so in the background."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from mrclab.common.cache import ELSEWHERE, open_private
from mrclab.common.errors import MachineCannot
from mrclab.common.files import scratch_folder
from mrclab.host_agent.compiled import sources

DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # the annotations are for mypy
    "infer_types": True,
    # What would raise an exception in Python must not go wrong in silence.
    "overflowcheck": True,
    "nonecheck": True,
    "auto_pickle": False,
    "emit_code_comments": False,
}
# A fused multiply and add would round otherwise than Python does.
FLAGS = (
    "-O2",
    "-fPIC",
    "-shared",
    "-fno-strict-aliasing",
    "-fwrapv",
    "-ffp-contract=off",
    "-fno-plt",
    # An error from GCC 14 on. Cython writes one for a compiled method that is passed as a value.
    "-Werror=incompatible-pointer-types",
)
_HEADERS = Path(sysconfig.get_paths()["include"])


def require_tools() -> None:
    if not shutil.which("cc"):
        raise MachineCannot("there is no cc on PATH", "sudo apt-get install gcc libc6-dev")
    if not (_HEADERS / "Python.h").exists():
        raise MachineCannot("Python's C headers are missing", "sudo apt-get install python3-dev")
    if not find_spec("Cython"):
        raise MachineCannot("Cython is missing", "pip install cython")


def build(wait: bool = True, jobs: int | None = None) -> None:
    """Unless it is built already or, without `wait`, another process is building it."""
    texts = sources.read_sources()
    try:
        manifest = sources.manifest_of(texts)
        if _is_whole(manifest):
            return
        require_tools()
        # A build in the background may be starved, so one that is waited for has another lock.
        lock_name = "transport.lock" if wait else "transport-background.lock"
        with open(manifest.with_name(lock_name), "a", opener=open_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not _is_whole(manifest):
                _build_and_note(texts, manifest, jobs or len(os.sched_getaffinity(0)))
    except BlockingIOError:
        return
    except OSError as error:
        raise MachineCannot(f"cannot keep the compiled transport: {error}", ELSEWHERE) from None


def _is_whole(manifest: Path) -> bool:
    """Somebody who clears a cache may leave a part of it."""
    files = json.loads(manifest.read_text()).values() if manifest.exists() else ()
    return bool(files) and all(manifest.with_name(file).exists() for file in files)


def _build_and_note(texts: dict[Path, bytes], manifest: Path, jobs: int) -> None:
    note = sources.failure_note(manifest)
    note.unlink(missing_ok=True)
    with scratch_folder(manifest.parent, "building-") as folder:
        try:
            libraries = _build(texts, folder, jobs)
        except MachineCannot as error:
            note.write_text(error.cause)
            raise
        draft = folder / manifest.name
        draft.write_text(json.dumps(libraries))
        _keep(draft, manifest)


def _build(texts: dict[Path, bytes], tree: Path, jobs: int) -> dict[str, str]:
    """From a copy of the texts, so that an edit in the meantime cannot get into the build."""
    package = Path(*sources.PACKAGE.split("."))
    for path, text in texts.items():
        (tree / package / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / package / path).write_bytes(text)
    for folder in list(tree.glob("*/**/")):
        (folder / "__init__.py").touch()
    modules = [package / path for path in texts if path.suffix != ".pxd"]
    directives = ",".join(f"{name}={value}" for name, value in DIRECTIVES.items())
    cython = [sys.executable, "-I", "-m", "cython", "-X", directives]
    with ThreadPoolExecutor(jobs) as pool:
        shares = [
            [*cython, *map(str, modules[job::jobs])] for job in range(min(jobs, len(modules)))
        ]
        list(pool.map(lambda command: _run("Cython", command, tree), shares))
        files = pool.map(lambda module: _compile(module.with_suffix(".c"), tree), modules)
        names = (".".join(module.with_suffix("").parts) for module in modules)
        return dict(zip(names, files, strict=True))


def _compile(source: Path, tree: Path) -> str:
    """A module whose C is the same as in an earlier build keeps its library."""
    flags = [*FLAGS, "-DNDEBUG", *sources.own_flags(), f"-I{_HEADERS}"]
    recipe = repr((sys.version, flags)).encode() + (tree / source).read_bytes()
    library = tree.parent / f"{source.stem}-{hashlib.sha256(recipe).hexdigest()[:32]}.so"
    if not library.exists():
        _run("cc", ["cc", *flags, "-o", library.name, str(source)], tree)
        _keep(tree / library.name, library)
    return library.name


def _keep(draft: Path, final: Path) -> None:
    draft.chmod(0o700)
    draft.replace(final)


def _run(tool: str, command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = f"{tool} could not compile the transport:\n{done.stderr.strip()[-3000:]}"
        raise MachineCannot(cause, "it runs interpreted until that is mended")


def _build_when_idle() -> None:
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with suppress(OSError):  # where Linux shares time by sessions, this one's share counts too
        Path("/proc/self/autogroup").write_text("19")
    build(wait=False, jobs=1)


if __name__ == "__main__":
    _build_when_idle()
