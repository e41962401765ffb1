"""Sends a mail for each match, with the message as its text."""

import asyncio
import hashlib
import re
import socket
from collections.abc import Iterable, Sequence
from email import policy
from email.message import EmailMessage
from email.utils import formatdate
from functools import partial

import aiosmtplib

from seshat.filters.encoding import decode_message

from ..config import Address
from .base import Destination, Endpoint, Match, RefusedError, UnavailableError

POLICY = policy.SMTP.clone(cte_type="7bit", max_line_length=998)
NOT_SIGNED_IN = {530, 534, 535, 538}  # permanent by their class, but they say nothing against the message
TOO_LARGE = 552

Reply = aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)


class Mail(Destination):
    def __init__(self, endpoint: Endpoint) -> None:
        options, host = endpoint.url.options("to", "from", "starttls"), socket.gethostname()
        self._recipients = [address.strip() for address in options.get("to", "").split(",")]
        self._sender = options.get("from") or (endpoint.user if "@" in endpoint.user else f"seshat@{host}")
        if not all(map(_ADDRESS.fullmatch, [self._sender, *self._recipients])):
            raise ValueError("expected mail addresses in the URL: smtp://HOST?to=ops@example.org&from=...")
        if bool(endpoint.user) != bool(endpoint.password):
            raise ValueError("a login takes both a user in the URL, smtp://USER@HOST, and password_env")
        if options.get("starttls") not in (None, "yes", "no"):
            raise ValueError("starttls is yes or no")
        wrapped = endpoint.url.scheme == "smtps"
        usual = (
            "no"
            if Address(endpoint.url.host, 0).is_loopback and not (endpoint.user or endpoint.ca)
            else "yes"
        )
        self._new_client = partial(
            aiosmtplib.SMTP,
            hostname=endpoint.url.host,
            port=endpoint.url.port or (465 if wrapped else 587 if endpoint.user else 25),
            username=endpoint.user or None,
            password=endpoint.password or None,
            use_tls=wrapped,
            start_tls=not wrapped and options.get("starttls", usual) == "yes",
            tls_context=endpoint.tls(),
            timeout=endpoint.timeout,
        )
        self._client: aiosmtplib.SMTP | None = None

    async def send(self, matches: Sequence[Match]) -> None:
        [match] = matches
        mail = await asyncio.to_thread(self._compose, match)
        try:
            if not (self._client and self._client.is_connected):
                self._client = self._new_client()
                await self._client.connect()
            refusals, _ = await self._client.sendmail(self._sender, self._recipients, mail)
        except aiosmtplib.SMTPRecipientsRefused as error:  # all of them, so the address is at fault
            raise UnavailableError(_describe(min(error.recipients, key=_is_final))) from None
        except aiosmtplib.SMTPResponseException as error:
            of_the_mail = isinstance(error, aiosmtplib.SMTPDataError) or error.code == TOO_LARGE
            raise (_verdict([error]) if of_the_mail else UnavailableError(_describe(error))) from None
        if refusals:
            raise _verdict(refusals.values())

    async def close(self) -> None:
        client, self._client = self._client, None
        if client and client.is_connected:
            try:
                await client.quit()
            finally:
                client.close()

    def _compose(self, match: Match) -> bytes:
        mail, domain = EmailMessage(POLICY), self._sender.rpartition("@")[2]
        mail["From"], mail["To"] = self._sender, ", ".join(self._recipients)
        mail["Subject"] = f"[seshat] {match.query} matched on {match.topic}"
        mail["Date"] = formatdate(match.time, usegmt=True)
        mail["Message-ID"] = f"<{hashlib.sha256(match.key.encode()).hexdigest()[:40]}@{domain}>"
        mail["Auto-Submitted"] = "auto-generated"
        for name, value in match.headers().items():
            mail[name] = value
        mail.set_content(decode_message(match.message))
        return mail.as_bytes()


def _verdict(replies: Iterable[Reply]) -> Exception:
    """While one recipient may yet take it, it is sent again."""
    reply = min(replies, key=_is_final)
    return (RefusedError if _is_final(reply) else UnavailableError)(_describe(reply))


def _is_final(reply: Reply) -> bool:
    return reply.code >= 500 and reply.code not in NOT_SIGNED_IN


def _describe(reply: Reply) -> str:
    return f"SMTP {reply.code} {reply.message}"
