"""The entry point: the list of commands, and how errors become exit statuses."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer

from mrclab.cli import (
    capture,
    compile,
    demo,
    deny,
    dissector,
    doctor,
    drill,
    exec,
    health,
    link,
    logs,
    new,
    paths,
    plan,
    repair,
    shell,
    status,
    sweep,
    switch,
    top,
    traffic,
    up,
    write,
)
from mrclab.cli.common import LabOption, example
from mrclab.cli.signals import Interrupter
from mrclab.common.errors import MachineCannot, MrclabError, full_disk_remedy

Command = Callable[..., None] | typer.Typer

_HELP_FLAGS = ["-h", "--help"]

# By the panel of the help in which they appear: each command, and an example of it.
COMMANDS: dict[str, dict[str, tuple[Command, str]]] = {
    "Run a lab": {
        "demo": (demo.demo, "demo"),
        "up": (up.up, "up small --set link_rate=5Mbit"),
        "down": (up.down, "down"),
        "list": (up.list_labs, "list"),
        "shell": (shell.shell, "shell"),
    },
    "Send traffic": {
        "write": (write.write, "write h0 h5 --size 16MiB"),
        "traffic": (traffic.app, "traffic start ring h0 h2 h4"),
        "exec": (exec.run_on_node, "exec h0 -- ping h5"),
    },
    "Break things": {
        "link": (link.app, "link down p0l0 p0s1"),
        "switch": (switch.app, "switch reboot p0s1"),
        "repair": (repair.repair, "repair"),
        "deny": (deny.deny, "deny p0s1"),
        "allow": (deny.allow, "allow p0s1"),
    },
    "Look": {
        "status": (status.status, "status --events"),
        "top": (top.top, "top"),
        "paths": (paths.paths, "paths h0 h5"),
        "health": (health.health, "health"),
        "capture": (capture.capture, "capture h0 p0l0-p0s1 -w trace.pcapng --duration 5s"),
        "dissector": (dissector.app, "dissector install"),
        "logs": (logs.logs, "logs h0"),
    },
    "Experiment": {
        "drill": (drill.drill, "drill link-flap --sim"),
        "sweep": (sweep.sweep, "sweep link-flap --sim --vary planes=2,4,8 --seeds 5"),
        "new": (new.app, "new drill my-drill"),
        "plan": (plan.plan, "plan --radix 512 --planes 8"),
        "compile": (compile.compile_p4, "compile my-switch"),
        "doctor": (doctor.doctor, "doctor"),
    },
}

app = typer.Typer(
    name="mrclab",
    epilog=example("demo"),
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": _HELP_FLAGS},
)
for panel, commands in COMMANDS.items():
    for name, (command, sample) in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panel, epilog=example(sample))
        else:
            # What follows the node in `exec` is the user's own command, flags and all.
            settings = {"ignore_unknown_options": True} if name == "exec" else None
            app.command(
                name, rich_help_panel=panel, epilog=example(sample), context_settings=settings
            )(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"mrclab {version('mrclab')}")
        raise typer.Exit


@app.callback()
def _options(
    lab: LabOption = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Emulate an MRC fabric: spray RDMA writes over SRv6 paths, break things, and watch."""
    if lab is not None:
        os.environ["MRCLAB_LAB"] = lab


def _hide_python_types(command: Any) -> None:
    """Newer Typers show `--json <bool>` in the help, as if a flag took a value."""
    for parameter in command.get_params(typer.Context(command, help_option_names=_HELP_FLAGS)):
        if parameter.param_type_name == "argument" or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
    for inner in getattr(command, "commands", {}).values():
        _hide_python_types(inner)


def _fail(message: str, exit_status: int) -> NoReturn:
    print(f"mrclab: {message}", file=sys.stderr)
    sys.exit(exit_status)


def main() -> None:
    interrupter = Interrupter()
    interrupter.install()
    try:
        command = typer.main.get_command(app)
        _hide_python_types(command)
        sys.exit(command(sys.argv[1:] or ["--help"], prog_name="mrclab", standalone_mode=False))
    except MrclabError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        remedy = full_disk_remedy(error) or "mend that"
        _fail(f"{where}{error.strerror or error}; {remedy}", MachineCannot.exit_status)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        if interrupter.has_raised:  # a C extension that was being imported makes it an ImportError
            sys.exit(128 + signal.SIGINT)
        # Typer's releases differ in where its usage errors are defined, but not in their shape.
        if not hasattr(error, "format_message"):
            raise
        context = getattr(error, "ctx", None)
        usage = f"{context.command_path if context else 'mrclab'} --help"
        message = " ".join(error.format_message().split()).rstrip(".")
        _fail(message if message.endswith("?") else f"{message}; see `{usage}`", 2)
