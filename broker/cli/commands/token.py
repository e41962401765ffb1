"""`seshat-broker token`"""

import hashlib
import json
import secrets

import click

from ..options import json_option


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Make a token for a user, and its hash for the configuration."""
    token = secrets.token_hex(32)
    hashed = hashlib.sha256(token.encode()).hexdigest()
    if as_json:
        click.echo(json.dumps({"token": token, "token_sha256": hashed}))
    else:
        click.echo(f"# For the user, to keep secret:\nSESHAT_TOKEN={token}\n")
        click.echo(f'# For the broker, under [users.NAME]:\ntoken_sha256 = "{hashed}"')
