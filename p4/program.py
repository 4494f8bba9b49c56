"""A P4 program's folder: its sources, and p4c's output under `compiled/`."""

import hashlib
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from mrclab.common.errors import BadInput, MachineCannot
from mrclab.common.files import write_together

BUILT_IN = Path(__file__).resolve().parent
COMPILER = "p4c-bm2-ss"

_MAIN = "switch.p4"
_JSON, _P4INFO, _HASH = "switch.json", "switch.p4info.txt", "sources.sha256"


@dataclass(frozen=True)
class CompiledProgram:
    bmv2_json: bytes
    p4info: str


def source_hash(folder: Path) -> str:
    """Of the names and text of a folder's P4 files, whatever their line endings."""
    digest = hashlib.sha256()
    for source in sorted(folder.rglob("*.p4")):
        text = source.read_bytes().replace(b"\r\n", b"\n")
        digest.update(b"%s\0%s\0" % (bytes(source.relative_to(folder)), text))
    return digest.hexdigest()


def read_program(folder: Path | str | None = None) -> CompiledProgram:
    """The compiled program in a folder, or ours. It is refused if its sources have changed."""
    folder = Path(folder or BUILT_IN)
    compiled = folder / "compiled"
    remedy = f"run `mrclab compile {folder}`"
    if not all((compiled / name).is_file() for name in (_JSON, _P4INFO, _HASH)):
        raise BadInput(f"the P4 program in {folder} is not compiled", remedy)
    if (compiled / _HASH).read_bytes().strip() != source_hash(folder).encode():
        raise BadInput(f"the P4 program in {folder} changed after it was compiled", remedy)
    try:
        program = CompiledProgram((compiled / _JSON).read_bytes(), (compiled / _P4INFO).read_text())
        json.loads(program.bmv2_json)
    except (ValueError, RecursionError):
        raise BadInput(f"the P4Info or {compiled / _JSON} is damaged", remedy) from None
    return program


def compile_program(folder: Path = BUILT_IN) -> str:
    """Renew `compiled/`, and return p4c's warnings. If p4c fails, nothing changes."""
    if not (folder / _MAIN).is_file():
        raise BadInput(f"{folder} has no {_MAIN}", "`mrclab new p4 DIR` makes a folder that has")
    if not shutil.which(COMPILER):
        raise MachineCannot(f"{COMPILER} is not on PATH", "`mrclab doctor` says how to install it")
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch)
        (output / _HASH).write_text(source_hash(folder) + "\n")
        # Running in the folder keeps its path out of the source positions in the JSON.
        flags = ["--p4v", "16", "-o", output / _JSON, "--p4runtime-files", output / _P4INFO]
        run = subprocess.run(
            [COMPILER, *map(str, flags), _MAIN], cwd=folder, capture_output=True, text=True
        )
        if run.returncode:
            raise BadInput(f"p4c could not compile {folder}:\n{run.stderr.rstrip()}")
        names = _HASH, _JSON, _P4INFO  # the hash vouches for the others, so it must land last
        write_together({folder / "compiled" / name: (output / name).read_bytes() for name in names})
    # p4c would have us call the file .txtpb, which older releases of it refuse.
    return "\n".join(line for line in run.stderr.splitlines() if ".txtpb" not in line).strip()


def copy_program(folder: Path) -> None:
    """Start a user's own program as a copy of ours, ready to run."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists already", "choose a new name")
    sources = (*BUILT_IN.glob("*.p4"), *BUILT_IN.glob("compiled/*"))
    write_together({folder / file.relative_to(BUILT_IN): file.read_bytes() for file in sources})
