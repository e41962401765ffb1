"""Sends a mail for each match, with the message as its text, or attached to a template's text."""

import asyncio
import hashlib
import re
import socket
from collections.abc import Sequence
from copy import copy
from email import policy
from email.header import Header
from email.message import EmailMessage
from email.utils import formatdate
from functools import partial
from typing import Self

import aiosmtplib

from seshat.filters.encoding import decode_message
from seshat.filters.scan import content_type

from ..config import Address
from .base import Endpoint, ListDestination, RefusedError, UnavailableError
from .match import Match
from .template import on_one_line

ENCODED = policy.SMTP.clone(cte_type="7bit", max_line_length=76)  # the limit of RFC 2045 and RFC 2047
UNFOLDED = policy.SMTP.clone(max_line_length=998)  # folding would garble the identifiers
NOT_SIGNED_IN = {530, 534, 535, 538}  # 5xx codes, but the login is at fault and not the mail
TOO_LARGE = 552
MAX_SUBJECT_LENGTH = 250

Reply = aiosmtplib.SMTPResponse | aiosmtplib.SMTPResponseException

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", re.ASCII)


class Mail(ListDestination):
    """An SMTP server, and the recipients that the URL lists."""

    def __init__(self, endpoint: Endpoint) -> None:
        options, host = endpoint.url.options("to", "from", "starttls"), socket.gethostname()
        self.recipients = list(dict.fromkeys(map(str.strip, options.get("to", "").split(","))))
        self._endpoint = endpoint
        self._to = ", ".join(self.recipients)
        self._sender = options.get("from") or (
            endpoint.login.user if "@" in endpoint.login.user else f"seshat@{host}"
        )
        if not all(map(_ADDRESS.fullmatch, [self._sender, *self.recipients])):
            raise ValueError("expected mail addresses in the URL: smtp://HOST?to=ops@example.org&from=...")
        if bool(endpoint.login.user) != bool(endpoint.login.password):
            raise ValueError("a login takes both a user in the URL, smtp://USER@HOST, and password_env")
        if options.get("starttls") not in (None, "yes", "no"):
            raise ValueError("starttls is yes or no")
        implicit_tls = endpoint.url.scheme == "smtps"
        is_local = Address(endpoint.url.host, 0).is_loopback
        usual = "no" if is_local and not (endpoint.login.user or endpoint.ca) else "yes"
        self._new_client = partial(
            aiosmtplib.SMTP,
            hostname=endpoint.url.host,
            port=endpoint.url.port or (465 if implicit_tls else 587 if endpoint.login.user else 25),
            username=endpoint.login.user or None,
            password=endpoint.login.password or None,
            use_tls=implicit_tls,
            start_tls=not implicit_tls and options.get("starttls", usual) == "yes",
            tls_context=endpoint.tls(),
            timeout=endpoint.timeout,
        )
        self._client: aiosmtplib.SMTP | None = None

    def only(self, recipient: str) -> Self:
        single = copy(self)
        single.recipients, single._client = [recipient], None
        return single

    async def send_to(self, match: Match, recipients: Sequence[str]) -> dict[str, Exception]:
        mail = await asyncio.to_thread(self._compose, match)
        try:
            if not (self._client and self._client.is_connected):
                self._client = self._new_client()
                await self._client.connect()
            replies, _ = await self._client.sendmail(self._sender, recipients, mail)
        except aiosmtplib.SMTPRecipientsRefused as error:
            return {reply.recipient: _error_for(reply) for reply in error.recipients}
        except aiosmtplib.SMTPResponseException as error:
            about_the_mail = isinstance(error, aiosmtplib.SMTPDataError) or error.code == TOO_LARGE
            raise _error_for(error, may_be_final=about_the_mail) from None
        return {recipient: _error_for(reply) for recipient, reply in replies.items()}

    async def close(self) -> None:
        client, self._client = self._client, None
        if client and client.is_connected:
            try:
                await client.quit()
            finally:
                client.close()

    def _compose(self, match: Match) -> bytes:
        identity = f"{hashlib.sha256(match.key.encode()).hexdigest()[:40]}@{self._sender.rpartition('@')[2]}"
        headers = {"From": self._sender, "To": self._to, "Date": formatdate(match.time, usegmt=True)}
        headers |= {"Message-ID": f"<{identity}>", "Auto-Submitted": "auto-generated", **match.description()}
        subject, text, values = self._endpoint.subject, self._endpoint.text, self._endpoint.values(match)
        outcome = f"no longer matches ({match.event})" if match.is_notice else "matched"
        title = subject.fill(values) if subject else f"[seshat] {match.query} {outcome} on {match.topic}"
        mail = EmailMessage(ENCODED)
        mail.set_content(text.fill(values) if text else decode_message(match.message))
        if text:
            kind, subtype = content_type(match.message).split("/")
            mail.add_attachment(match.message, kind, subtype, filename=f"{match.position}.{subtype}")
        head = [UNFOLDED.fold_binary(*header) for header in headers.items()]
        return b"".join([*head, _subject_header(title), mail.as_bytes()])


def _subject_header(text: str) -> bytes:
    """Writes the subject. EmailMessage would decode an encoded word in it, which may hold a line break."""
    text = on_one_line(text).strip()[:MAX_SUBJECT_LENGTH]
    charset = "us-ascii" if text.isascii() and "=?" not in text else "utf-8"
    folded = Header(text, charset, ENCODED.max_line_length, "Subject").encode(linesep="\r\n")
    return f"Subject: {folded}\r\n".encode()


def _error_for(reply: Reply, *, may_be_final: bool = True) -> Exception:
    is_final = may_be_final and reply.code >= 500 and reply.code not in NOT_SIGNED_IN
    return (RefusedError if is_final else UnavailableError)(f"SMTP {reply.code} {reply.message}")
