"""A P4 program's folder: its sources, and p4c's output under `compiled/`."""

import hashlib
import json
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from mrclab.common.errors import BadInput, MachineCannot, suggest
from mrclab.common.files import scratch_folder, write_together
from mrclab.topo.settings import FabricSettings

BUILT_IN = Path(__file__).resolve().parent
COMPILER = "p4c-bm2-ss"

_MAINS = {"srv6": "switch", "ecmp": "ecmp", "adaptive": "adaptive"}
"""The file that each kind of forwarding is compiled from."""
_HASH = "sources.sha256"
_INCLUDE = re.compile(rb'^#include "([\w.]+)"', re.MULTILINE)


@dataclass(frozen=True)
class CompiledProgram:
    bmv2_json: bytes
    p4info: str


def source_hash(folder: Path) -> str:
    """Of the names and text of a folder's P4 files, whatever their line endings."""
    return _hash_of({file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.p4")})


def _hash_of(sources: Mapping[Path, bytes]) -> str:
    digest = hashlib.sha256()
    for name, text in sorted(sources.items()):
        digest.update(b"%s\0%s\0" % (bytes(name), text.replace(b"\r\n", b"\n")))
    return digest.hexdigest()


def _outputs(forwarding: str) -> tuple[str, str]:
    return f"{_MAINS[forwarding]}.json", f"{_MAINS[forwarding]}.p4info.txt"


def read_program(folder: Path | str | None = None, forwarding: str = "srv6") -> CompiledProgram:
    """The compiled program in a folder, or ours. It is refused if its sources have changed."""
    folder = Path(folder or BUILT_IN)
    compiled = folder / "compiled"
    remedy = f"run `mrclab compile {folder}`"
    if (kinds := _kinds_in(folder)) and forwarding not in kinds:
        cause = f"the P4 program in {folder} is for {' and '.join(kinds)}, not {forwarding}"
        raise BadInput(cause, f"start from `mrclab new p4 DIR --forwarding {forwarding}`")
    bmv2_json, p4info = (compiled / name for name in _outputs(forwarding))
    if not all(file.is_file() for file in (bmv2_json, p4info, compiled / _HASH)):
        raise BadInput(f"the P4 program in {folder} is not compiled", remedy)
    if (compiled / _HASH).read_bytes().strip() != source_hash(folder).encode():
        raise BadInput(f"the P4 program in {folder} changed after it was compiled", remedy)
    try:
        program = CompiledProgram(bmv2_json.read_bytes(), p4info.read_text())
        json.loads(program.bmv2_json)
    except (ValueError, RecursionError):
        raise BadInput(f"the P4Info or {bmv2_json} is damaged", remedy) from None
    return program


def program_of(fabric: FabricSettings) -> CompiledProgram:
    return read_program(fabric.program, fabric.forwarding)


def _kinds_in(folder: Path) -> list[str]:
    """A file that another includes is no program, whatever a user has named it."""
    sources = [file.read_bytes() for file in folder.glob("*.p4")]
    included = {name.decode() for text in sources for name in _INCLUDE.findall(text)}
    mains = {kind: f"{main}.p4" for kind, main in _MAINS.items()}
    return [k for k, main in mains.items() if (folder / main).is_file() and main not in included]


def compile_program(folder: Path = BUILT_IN) -> str:
    """Renew `compiled/`, and return p4c's warnings. If p4c fails, nothing changes."""
    if not (kinds := _kinds_in(folder)):
        raise BadInput(f"{folder} has no switch.p4", "`mrclab new p4 DIR` makes a folder that has")
    if not shutil.which(COMPILER):
        raise MachineCannot(f"{COMPILER} is not on PATH", "`mrclab doctor` says how to install it")
    with scratch_folder() as output:
        (output / _HASH).write_text(source_hash(folder) + "\n")
        warnings = [line for kind in kinds for line in _compile(folder, kind, output)]
        # The hash vouches for the others, so it must land last.
        names = _HASH, *(name for kind in kinds for name in _outputs(kind))
        write_together({folder / "compiled" / name: (output / name).read_bytes() for name in names})
    return "\n".join(warnings).strip()


def _compile(folder: Path, forwarding: str, output: Path) -> list[str]:
    bmv2_json, p4info = (str(output / name) for name in _outputs(forwarding))
    flags = ["--p4v", "16", "-o", bmv2_json, "--p4runtime-files", p4info]
    # Running in the folder keeps its path out of the source positions in the JSON.
    run = subprocess.run(
        [COMPILER, *flags, f"{_MAINS[forwarding]}.p4"], cwd=folder, capture_output=True, text=True
    )
    if run.returncode:
        raise BadInput(f"p4c could not compile {folder}:\n{run.stderr.rstrip()}")
    # p4c would have us call the file .txtpb, which older releases of it refuse.
    return [line for line in run.stderr.splitlines() if ".txtpb" not in line]


def copy_program(folder: Path, forwarding: str = "srv6") -> None:
    """Start a user's own program as a copy of ours, ready to run."""
    if forwarding not in _MAINS:
        raise BadInput(f"{forwarding!r} is no kind of forwarding", suggest(forwarding, _MAINS))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists already", "choose a new name")
    sources = dict(_with_includes(Path(f"{_MAINS[forwarding]}.p4")))
    compiled = [Path("compiled", name) for name in _outputs(forwarding)]
    files = sources | {file: (BUILT_IN / file).read_bytes() for file in compiled}
    files[Path("compiled", _HASH)] = f"{_hash_of(sources)}\n".encode()
    write_together({folder / file: content for file, content in files.items()})


def _with_includes(source: Path) -> Iterator[tuple[Path, bytes]]:
    text = (BUILT_IN / source).read_bytes()
    yield source, text
    for name in _INCLUDE.findall(text):
        yield from _with_includes(Path(name.decode()))
