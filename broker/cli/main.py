"""The entry point. A subcommand is imported only when it runs, so that `filter` starts at once."""

import gc
import importlib
import io
import os
import signal
import sys
from collections import Counter
from collections.abc import Iterator

import click

from ..common.errors import ConfigError, describe
from .terminal import report

COMPLETION = "_SESHAT_BROKER_COMPLETE"

# Each command is `command` in the module of its name, in `commands/`. The summary of its help is repeated
# here, so that `--help` does not have to import them all.
COMMANDS = {
    "serve": "Run a broker: the root, or with --parent a child.",
    "demo": "Run three brokers on made-up quotes, with the console.",
    "generate": "Print made-up stock quotes, one a line.",
    "publish": "Publish the messages of files, or of standard input.",
    "subscribe": "Print the messages that match any of the queries.",
    "filter": "Print the messages of files that match, with no broker.",
    "explain": "Show why a query matches a message, or does not.",
    "fields": "List the fields of files or of a live stream.",
    "check": "Verify a data directory, without changing it.",
    "status": "Show the tree below a broker.",
    "durable": "List and remove durable subscriptions.",
    "token": "Make a user's token, and its hash for the configuration.",
    "backup": "Copy a data directory, while its broker runs.",
    "current": "Print the current messages of keyed topics that match.",
    "work": "Run a command for each match.",
    "groups": "List and remove the groups at a broker.",
    "queries": "Manage saved queries, which run with nobody connected.",
    "matches": "Show what the saved queries have found, or only NAME.",
    "destinations": "List and test the destinations of saved queries.",
    "subscriptions": "List the subscriptions, the costliest first.",
    "clients": "List the connected clients, and drop one.",
    "topics": "List the topics, with their messages, rates and keys.",
    "whoami": "Show the user's grants at a broker.",
}


class Commands(click.Group):
    """The group of all subcommands, which imports each only when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        gc.disable()  # modules live as long as the process, so collecting their objects would only waste time
        try:
            command: click.Command = importlib.import_module(f".commands.{cmd_name}", __package__).command
        finally:
            gc.freeze()
            gc.enable()
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # parsing is resilient during shell completion
            for flag, times in _repeated_options(command, rest, ctx):
                report(f"{flag} takes one value and was given {times}; only the last counts")
        return name, command, rest


def _repeated_options(
    command: click.Command, args: list[str], parent: click.Context
) -> Iterator[tuple[str, int]]:
    """Yield each option that takes one value and is given several, with their number."""
    context = click.Context(command, parent, resilient_parsing=True)  # mistakes are left to the real parse
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            yield max(option.opts, key=len), times
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        yield from _repeated_options(inner, rest[1:], context)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="seshat-broker")
def commands() -> None:
    """A content-based publish/subscribe broker for streams of JSON and XML."""


def main() -> None:
    """Run a command. A user's mistake is one line and exit 2; a closed pipe or Ctrl-C ends it quietly."""
    if instruction := os.environ.get(COMPLETION):
        from click.shell_completion import shell_complete

        sys.exit(shell_complete(commands, {}, "seshat-broker", COMPLETION, instruction))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")  # a daemon has it closed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a message may hold what the locale cannot show
    try:
        with commands.make_context("seshat-broker", sys.argv[1:]) as context:
            commands.invoke(context)
        sys.stdout.flush()
    except click.exceptions.Exit as done:
        sys.exit(done.exit_code)
    except click.exceptions.NoArgsIsHelpError as bare:
        bare.show()
        sys.exit(2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except click.ClickException as mistake:
        report(mistake.format_message())
        sys.exit(2)
    except ConfigError as error:
        report(str(error))
        sys.exit(2)
    except OSError as error:
        report(describe(error))
        sys.exit(2)
