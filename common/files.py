"""Output files that appear whole or not at all, and belong to the person who asked for them."""

import os
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from mrclab.common.errors import BadInput, MachineCannot, MrclabError, full_disk_remedy
from mrclab.common.interrupts import uninterrupted


def refusal(what: str, error: OSError, remedy: str) -> MrclabError:
    """A full disk is the machine's doing. Anything else, the user can mend with `remedy`."""
    if make_room := full_disk_remedy(error):
        return MachineCannot(f"{what}: {error.strerror}", make_room)
    return BadInput(f"{what}: {error.strerror}", remedy)


def hand_to_caller(path: Path) -> None:
    """Under sudo, give something that we just made to the user who ran sudo."""
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        owner = int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1))
        with suppress(PermissionError):  # some shared folders have no owners
            os.chown(path, *owner, follow_symlinks=False)


@contextmanager
def needed_folder(folder: Path) -> Iterator[None]:
    """Make a folder and its parents, and remove those again that are empty when the block ends."""
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in made:
            hand_to_caller(path)
        yield
    finally:
        for path in made:
            with suppress(OSError):
                path.rmdir()


@contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = "mrclab-") -> Iterator[Path]:
    """A temporary folder that is removed even if Ctrl-C comes just as it is made."""
    with ExitStack() as stack:
        with uninterrupted():
            made = TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
            folder = Path(stack.enter_context(made))
        yield folder


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends well.

    A device or a pipe is written directly, since it cannot be replaced.
    """
    old = path.stat() if os.path.exists(path) else None
    if old and (stat.S_ISDIR(old.st_mode) or not os.access(path, os.W_OK)):
        raise BadInput(f"cannot write {path}: it is a folder or read-only", "name another file")
    if old and not stat.S_ISREG(old.st_mode):
        with path.open("wb") as direct:
            yield direct
        return
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".mrclab-{secrets.token_hex(4)}.part")
    with ExitStack() as stack:
        with uninterrupted():
            try:
                stream = stack.enter_context(draft.open("xb"))
            except OSError as error:
                raise refusal(f"cannot write {path}", error, "choose another folder") from None
            stack.callback(draft.unlink, missing_ok=True)
        with stream:
            if old:
                os.fchmod(stream.fileno(), old.st_mode & 0o777)
                with suppress(PermissionError):
                    os.fchown(stream.fileno(), old.st_uid, old.st_gid)
            else:
                hand_to_caller(draft)
            yield stream
        draft.replace(target)


def write_together(files: Mapping[Path, bytes]) -> None:
    """Write every file, and the folders that they need; or, if one fails, none.

    They take their places last to first.
    """
    with uninterrupted(), ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(needed_folder(path.parent))
            stream = stack.enter_context(whole_file(path))
            stream.write(content)
            stream.flush()
