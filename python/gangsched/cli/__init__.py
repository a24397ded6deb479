"""The `gangsched` command."""

import importlib
import os
import sys
from collections.abc import Sequence

import click

from gangsched import __version__

# Each is the click command of that name in the module of that name, imported on use.
COMMANDS = (
    "demo",
    "place",
    "simulate",
    "compare",
    "bench",
    "size",
    "forecast",
    "fanout",
    "storm",
    "capacity",
    "kube",
    "config",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"gangsched.cli.{cmd_name}"), cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if "--site" in args:
            from gangsched.cli.site import spread_files

            args = spread_files(args)
        return super().resolve_command(ctx, args)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def gangsched() -> None:
    """Place gangs all or nothing, replay traces, and count what watchers cost."""


def _refuse(cause: str) -> int:
    click.echo(f"gangsched: error: {' '.join(cause.splitlines())}", err=True)
    return 2


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status. Bad input gives 2, and one line on standard error."""
    try:
        return gangsched.main(argv, prog_name="gangsched", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _refuse(error.format_message())
    except click.Abort:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (ValueError, ImportError) as error:
        return _refuse(str(error))
