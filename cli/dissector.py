"""`dissector`."""

from pathlib import Path
from typing import Annotated

import typer

from mrclab.cli import common
from mrclab.cli.common import example

app = typer.Typer(help="Teach Wireshark to read MRC.")


@app.command(epilog=example("dissector path"))
def path() -> None:
    """Print where the Lua dissector is, for tshark -X lua_script:PATH."""
    from mrclab.wireshark.install import dissector_path

    print(dissector_path())


@app.command(epilog=example("dissector install"))
def install() -> None:
    """Install the dissector and its profile for you."""
    from mrclab.wireshark import install as installer

    for written in installer.install():
        common.say(str(written))
    common.say(f"Open captures with: wireshark -C {installer.PROFILE_NAME} FILE")


@app.command(epilog=example("dissector export /vagrant/wireshark-files"))
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR")] = Path("mrclab-wireshark"),
) -> None:
    """Write the dissector and its profile out, for a desktop outside the VM."""
    from mrclab.wireshark import install as installer

    for written in installer.export(folder):
        common.say(str(written))
