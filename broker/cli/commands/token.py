"""The command `seshat-broker token`."""

import hashlib
import json
import secrets

import click

from ..options import json_option


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Make a user's token, and its hash for the configuration."""
    secret = secrets.token_hex(32)
    hashed = hashlib.sha256(secret.encode()).hexdigest()
    if as_json:
        click.echo(json.dumps({"token": secret, "token_sha256": hashed}))
    else:
        click.echo(f"# For the user, to keep secret:\nSESHAT_TOKEN={secret}\n")
        click.echo(f'# For the broker, under [users.NAME]:\ntoken_sha256 = "{hashed}"')
