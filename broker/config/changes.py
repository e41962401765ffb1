"""Which settings a reload applies, and which of them need a restart."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from ..common.errors import ConfigError
from .settings import Config, Limits

PARENT_LOGIN = ("parent_user", "parent_token_env", "parent_token_file")
RELOADED = ("users", "tls", "topics", "feeds", "sources", "destinations", *PARENT_LOGIN)
ALL_KEYS = Config.__struct_fields__


def keys_given(keywords: Collection[str]) -> set[str]:
    """Returns the keys that a reload with these keywords sets. `users` and `tls` always count as given."""
    login = () if set(keywords).isdisjoint(PARENT_LOGIN) else PARENT_LOGIN
    return {"users", "tls", *login, *keywords}


def reloaded(running: Config, wanted: Config, keys: Collection[str]) -> Config:
    """Returns the running settings, with the wanted value of each reloadable key in `keys`.

    Raises ConfigError if those do not fit the settings that stay.
    """
    try:
        return replace(running, **{key: getattr(wanted, key) for key in RELOADED if key in keys})
    except ValueError as error:  # such as no users, on the addresses that are in use
        pending = ", ".join(restart_keys(running, wanted, keys))
        raise ConfigError(f"{error}; a restart is needed for {pending}" if pending else str(error)) from None


def restart_keys(running: Config, wanted: Config, keys: Collection[str]) -> Iterator[str]:
    """Yields the keys among `keys` that have changed, but that only a restart applies."""
    for key in ALL_KEYS:
        if key not in keys or key in RELOADED:
            continue
        if key == "limits":
            for limit in Limits.__struct_fields__:
                if getattr(running.limits, limit) != getattr(wanted.limits, limit):
                    yield f"limits.{limit}"
        elif getattr(running, key) != getattr(wanted, key):
            yield key
