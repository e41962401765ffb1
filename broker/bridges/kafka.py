"""The settings and the errors of Kafka's client, librdkafka, through confluent-kafka."""

import re
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from ..access.credentials import Credentials
from ..config import Url

Options = dict[str, Any]

_SECRET_OPTION = re.compile(r"password|secret|passphrase|key\.pem|\.config$")
_TIMING = re.compile(r" \(after \d+ms in state [^)]*\)+")


def topic_of(url: Url) -> str:
    if not re.fullmatch(r"[\w.-]{1,249}", url.after_host, re.ASCII):
        raise ValueError(
            "url: expected kafka://HOST:PORT/TOPIC, with letters, digits, '.', '_' and '-' in it"
        )
    return url.after_host


def client_options(
    url: Url, login: Credentials, ca: Path | None, cert: Path | None = None, key: Path | None = None
) -> Options:
    """Returns the options that follow from a URL and its keys. A secret is sent only over TLS."""
    options: Options = {"bootstrap.servers": url.hosts, "client.id": "seshat-broker", "log_level": 0}
    options["socket.keepalive.enable"] = True
    files = {"ssl.ca.location": ca, "ssl.certificate.location": cert, "ssl.key.location": key or cert}
    if given := {name: str(file) for name, file in files.items() if file}:
        options |= given | {"security.protocol": "ssl"}
    if login.token:
        options |= {"sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.method": "oidc"}
        options |= {"sasl.oauthbearer.client.id": login.user, "sasl.oauthbearer.client.secret": login.token}
    elif login.password:
        options |= {"sasl.mechanism": "PLAIN", "sasl.username": login.user, "sasl.password": login.password}
    if login.token or login.password:
        options["security.protocol"] = "sasl_ssl"
    return options


def checked_options(
    kind: type[Consumer | Producer], defaults: Options, configured: dict[str, str], login: Credentials
) -> Options:
    """Adds the configured options to the defaults, and has the library check them without connecting."""
    login.secrets += [value for name, value in configured.items() if _SECRET_OPTION.search(name)]
    options = defaults | configured  # if both name the same option by an alias, the later one counts
    offline = {name: value for name, value in options.items() if name != "metadata.broker.list"}
    if offline.get("sasl.oauthbearer.method") == "oidc":  # or it would fetch a token
        if "sasl.oauthbearer.token.endpoint.url" not in options:
            raise ValueError('options: signing in by OAuth takes "sasl.oauthbearer.token.endpoint.url"')
        offline["sasl.oauthbearer.method"] = "default"
    try:
        kind(offline | {"bootstrap.servers": ""}).close()
    except KafkaException as error:
        raise ValueError(f"options: {login.hide(error.args[0].str())}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"options: {login.hide(str(error))}") from None
    return options


def reason(error: KafkaError) -> str:
    """Describes an error without the timings, which would make each failure look like a new one."""
    return _TIMING.sub("", error.str())
