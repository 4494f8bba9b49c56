"""Commented files to start from."""

import os
from pathlib import Path

from mrclab.common.errors import BadInput
from mrclab.common.files import whole_file

_TEMPLATES = Path(__file__).parent / "templates"


def write_starter(kind: str, name: str) -> Path:
    """Write a `fabric` or `drill` file, and return its path. An existing file is never replaced."""
    if not os.path.basename(name).strip(". "):
        raise BadInput(f"{name!r} is no file name", f"give one like my-{kind}")
    if name.lower().endswith(".json"):
        raise BadInput("JSON cannot hold the comments", "give a name that ends in .yaml")
    path = Path(name if name.lower().endswith((".yaml", ".yml")) else f"{name}.yaml")
    if os.path.lexists(path):
        raise BadInput(f"{path} exists already", "choose a new name")
    with whole_file(path) as stream:
        stream.write((_TEMPLATES / f"{kind}.yaml").read_bytes())
    return path
