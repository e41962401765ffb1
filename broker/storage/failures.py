"""A failure of the disk, in the words that fit who was waiting for it."""

from collections.abc import Awaitable
from typing import TypeVar

from ..common.errors import BrokerError, ConfigError
from . import StorageError

T = TypeVar("T")


async def for_client(work: Awaitable[T]) -> T:
    try:
        return await work
    except StorageError as error:
        raise BrokerError("storage", str(error)) from None


async def at_start(work: Awaitable[T]) -> T:
    try:
        return await work
    except StorageError as error:
        raise ConfigError(f"data_dir: {error}; it was left as it is") from None
