"""Runs a plan, and finds the files that its plug-ins use.

That takes a new interpreter. One that has imported a module does not open it again, and goes on
running the old code after the file has changed.
"""

import ast
import importlib.util
import os
import pickle
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mrclab.common import plugins
from mrclab.common.errors import Failed, MachineCannot, MrclabError
from mrclab.drills.result import Result
from mrclab.drills.runner import run_drill
from mrclab.drills.spec.plan import Plan
from mrclab.drills.sweep import dependencies
from mrclab.lab.live.namespaces import die_with_parent

Files = dict[str, str]
"""The digest of each file, by its path."""

_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main(sys.argv[1])"
_OURS = tuple(f"{folder}/" for folder in dependencies.OUR_FOLDERS)
_THE_SYSTEMS = (f"{sysconfig.get_path('stdlib')}/", "/proc/", "/sys/")


def run_watched(plan: Plan, code: str) -> tuple[Result, Files]:
    """`code` is the digest of the mrclab that asks. The run is refused if this one differs."""
    _require(code)
    result, files = _in_new_interpreter(plan, code) if dependencies.plug_ins(plan) else (None, {})
    return result or run_drill(plan), files


def _require(code: str) -> None:
    if code != dependencies.CODE_DIGEST:
        cause = "a worker's mrclab is not the one that started the sweep"
        raise MachineCannot(cause, "start the sweep, and any Dask workers, again with the same one")


def _in_new_interpreter(plan: Plan, code: str) -> tuple[Result | None, Files]:
    with tempfile.TemporaryFile() as answer:  # not stdout, which plug-ins may print to
        child = subprocess.run(
            [sys.executable, "-c", _START, str(answer.fileno()), *map(str, sys.path)],
            input=pickle.dumps((plan, code)),
            pass_fds=[answer.fileno()],
            start_new_session=True,  # the parent decides what Ctrl-C ends
        )
        answer.seek(0)
        pickled = answer.read()
    if child.returncode == -signal.SIGKILL:
        remedy = "run it again with fewer --processes"
        raise MachineCannot("a worker died, perhaps for lack of memory", remedy)
    if not pickled:
        raise Failed(f"a run with a plug-in ended early, with status {child.returncode}")
    outcome: tuple[Result | None, Files] | MrclabError = pickle.loads(pickled)
    if isinstance(outcome, MrclabError):
        raise outcome
    return outcome


def main(answer: str) -> None:
    """The new interpreter's part. It leaves a live run to the parent, which can clean up."""
    die_with_parent()
    with open(int(answer), "wb") as stream:
        plan, code = pickle.load(sys.stdin.buffer)
        try:
            _require(code)
            pickle.dump(_watch(plan), stream)
        except MrclabError as error:
            pickle.dump(error, stream)


def _watch(plan: Plan) -> tuple[Result | None, Files]:
    watcher = _Watcher()
    sys.addaudithook(watcher.on_event)
    sys.meta_path.append(watcher)
    for reference in dependencies.plug_ins(plan):
        plugins.load(reference)
    result = run_drill(plan) if plan.simulated else None
    if not plan.simulated:
        watcher.follow_imports()
    # Extension modules are not opened by Python, and some modules were here before the watcher.
    for module in list(sys.modules.values()):
        if file := getattr(module, "__dict__", {}).get("__file__"):
            watcher.add(file)
    return result, watcher.inputs()


class _Watcher:
    """Takes each file's digest when it is first opened, so that a later edit is seen as one."""

    def __init__(self) -> None:
        self._files: Files = {}
        self._written: set[str] = set()

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            file, _, flags = arguments
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._written.add(os.path.abspath(os.fsdecode(file)))
            else:
                self.add(os.fsdecode(file))

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        """As the last finder, it hears of each missing module. The run depends on that too."""
        for folder in path or sys.path:
            stem = os.path.join(folder, name.rpartition(".")[2])
            self.add(f"{stem}.py")
            self.add(f"{stem}/__init__.py")

    def add(self, file: str) -> None:
        with suppress(ValueError):
            file = importlib.util.source_from_cache(file)
        file = os.path.abspath(file)
        if file not in self._files and _may_be_the_users(file):
            self._files[file] = ""  # reading it comes back here
            self._files[file] = dependencies.file_digest(file)

    def inputs(self) -> Files:
        """A file that the run also wrote, such as a log, is no input."""
        return {file: self._files[file] for file in sorted(self._files.keys() - self._written)}

    def follow_imports(self) -> None:
        """A live lab's plug-ins run in its agents, so their late imports are read from the text."""
        read: set[str] = set()
        while unread := {file for file in self._files if file.endswith(".py")} - read:
            read |= unread
            own = [file for file in unread if not dependencies.installed_package(file)]
            for name in {name for file in own for name in _imported_names(file)}:
                for file in _files_of(name):
                    self.add(file)


def _may_be_the_users(file: str) -> bool:
    # mrclab reads packages' metadata for their versions.
    if file.startswith(_OURS) or ".egg-info" in file or ".dist-info" in file:
        return False
    return bool(dependencies.installed_package(file)) or not file.startswith(_THE_SYSTEMS)


def _imported_names(file: str) -> Iterator[str]:
    """The top-level packages that a file imports anywhere, by statement or by a literal name."""
    with suppress(OSError, SyntaxError, ValueError):
        for node in ast.walk(ast.parse(Path(file).read_bytes())):
            match node:
                case ast.Import(names=names):
                    yield from (each.name.partition(".")[0] for each in names)
                case (
                    ast.ImportFrom(module=str(name), level=0)
                    | ast.Call(
                        func=ast.Name(id="import_module" | "__import__")
                        | ast.Attribute(attr="import_module"),
                        args=[ast.Constant(value=str(name)), *_],
                    )
                ):
                    yield name.partition(".")[0]


def _files_of(name: str) -> Iterator[str]:
    """A module's file, or all of a package's. None of it is run."""
    if name == "mrclab" or name in sys.stdlib_module_names:
        return
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            if spec.has_location and spec.origin:
                yield spec.origin
            for folder in spec.submodule_search_locations or ():
                yield from (str(f) for f in Path(folder).rglob("*") if f.suffix in (".py", ".so"))
