"""The command `seshat-broker serve`."""

import asyncio
import gc
import os
import resource
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from ...common.errors import ConfigError, describe, one_line
from ...common.logger import logger, start_logging
from ...config import Address, Config, Duration, Size, StreamUrl, load
from ...config.loading import PLAIN_KEYS, PlainKey
from ...server import Broker, check
from ..connecting import run, stop_signal

METAVARS = {
    Address: "HOST:PORT",
    Duration: "DURATION",
    Size: "SIZE",
    Path: "PATH",
    StreamUrl: "URL",
    int: "N",
}


def _option(key: PlainKey) -> click.Option:
    flag = "--" + key.name.replace("_", "-")
    if key.is_switch:
        return click.Option([f"{flag}/--no-{flag[2:]}"], default=None, help=key.description)
    kind = (*get_args(key.type), key.type)[0]
    return click.Option([flag], multiple=key.is_list, metavar=METAVARS.get(kind), help=key.description)


@click.command(params=[_option(key) for key in PLAIN_KEYS])
@click.option(
    "--config",
    "file",
    type=click.Path(path_type=Path),
    envvar="SESHAT_CONFIG",
    help="Read settings from this TOML file.",
)
@click.option("--check", "only_check", is_flag=True, help="Verify the settings, and start nothing.")
def command(file: Path | None, only_check: bool, **flags: Any) -> None:
    """Run a broker: the root, or with --parent a child.

    Each flag is also a key of the file and a variable: --retain-for, retain_for, SESHAT_RETAIN_FOR.
    Flags win over variables, and variables over the file. SIGHUP reads the file again.
    """
    start_logging()
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    read = partial(load, file, os.environ, given)
    if only_check:
        run(check(read()))
        print(f"{one_line(str(file))}: the settings are valid" if file else "the settings are valid")
    else:
        run(_serve(read))


async def _serve(read: Callable[[], Config]) -> None:
    def reload() -> None:
        try:
            broker.reload(read())
        except (ConfigError, OSError) as error:
            reason = describe(error) if isinstance(error, OSError) else str(error)
            logger.error("the reload failed, and the old settings stay active", reason=reason)
        except Exception:  # a later SIGHUP must still be heard
            logger.exception("the reload failed with an internal error")

    async def reload_on_each_hangup() -> None:
        while await hangup.wait():
            hangup.clear()
            reload()

    stop, hangup = stop_signal(), asyncio.Event()  # a SIGHUP during the start is kept until that is done
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    _tune()
    async with AsyncExitStack() as stack:
        starting = asyncio.create_task(stack.enter_async_context(broker := Broker(read())))
        stopping = asyncio.create_task(stop.wait())
        await asyncio.wait([starting, stopping], return_when=asyncio.FIRST_COMPLETED)
        starting.cancel()  # if it still waits for its log's servers
        with suppress(asyncio.CancelledError):
            await starting
            stack.callback(asyncio.create_task(reload_on_each_hangup()).cancel)  # before the broker stops
        await stopping


def _tune() -> None:
    with suppress(ValueError, OSError):  # each client is a descriptor, and the usual soft limit is 1,024
        _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    gc.set_threshold(30_000)  # one batch's deliveries are freed before a collection would look at them
    gc.freeze()  # the modules live for ever, and a full collection need not walk them
