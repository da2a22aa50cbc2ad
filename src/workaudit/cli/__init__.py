"""The `workaudit` command. Each module here holds commands, and imports their work only when one runs."""

import functools
import gc
import io
import re
import signal
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec

import click

from workaudit import passwords
from workaudit.cli.password_check import refuse_where_stored
from workaudit.errors import WorkauditError, is_interrupt
from workaudit.text import printable

BROKE = 2

# Command name: the module that defines a click command of that name.
COMMANDS = {
    "init": "init",
    "audit": "audit",
    "watch": "watch",
    "load": "audit",
    "demo": "demo",
    "acknowledge": "decide",
    "resolve": "decide",
    "prune": "history",
    "reset": "history",
    "effects": "effects",
    "incidents": "incidents",
    "explain": "explain",
    "report": "report",
    "export": "export",
    "verify": "verify",
    "collect": "collect",
    "guard": "guard",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name, module in COMMANDS.items() if find_spec(f"{__name__}.{module}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.list_commands(ctx):
            raise WorkauditError(f"the light install has only `workaudit guard`. Install workaudit for `{cmd_name}`.")
        return _command(cmd_name) if cmd_name in COMMANDS else None


@functools.cache
def _command(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name)
    refuse_where_stored(command)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="workaudit" if find_spec(f"{__name__}.audit") else "workaudit-slim")
def workaudit() -> None:
    """Show that every accepted work id is queued, leased or finished, and name each one that is not.

    \b
    Exit codes:
      0  accounted for
      1  confirmed findings
      2  bad input, or the audit itself broke
      3  no confirmed finding, but something is UNVERIFIABLE
    """


def complain(message: object) -> None:
    lines = (printable(line) for line in passwords.hidden(str(message)).split("\n"))
    click.echo("error: " + "\n".join(lines), err=True)


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit code. Python's and click's own 1 would read as a finding."""
    typed = sys.argv[1:] if arguments is None else arguments
    try:
        # Python stands surrogates in for bytes that the locale cannot decode, and no engine takes those.
        if re.search(r"[\ud800-\udfff]", "".join(typed)):
            raise WorkauditError("An argument is not text in this locale. Write it in UTF-8, and set PYTHONUTF8=1.")
        return int(workaudit.main(arguments, "workaudit", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(said := io.StringIO())
        click.echo(passwords.hidden(said.getvalue(), typed), err=True, nl=False)
    except (Exception, SystemExit) as error:  # A library's own exit must not pass for an all-clear either.
        if isinstance(error, click.Abort) or is_interrupt(error):
            complain("interrupted")
        elif isinstance(error, WorkauditError | OSError):
            complain(passwords.hidden(str(error), typed))
        else:
            click.echo(passwords.hidden(traceback.format_exc(), typed), err=True, nl=False)
    return BROKE


def main() -> None:
    # A scheduler's stop then unwinds like Ctrl-C, and scratch files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron's locale may not hold every id.
    gc.set_threshold(1_000_000)  # Nearly all that dbt makes stays alive, so collecting early only costs time.
    code = run()
    gc.freeze()  # Spares the exit half a second of walking dbt's objects.
    sys.exit(code)
