"""A real mail server for destinations to send to."""

import email
import email.policy
import ssl
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from .brokers import HOST, free_port
from .receivers import SECRET


class Mailbox:
    def __init__(self):
        self.mails, self.raw = [], []
        self.replies = {"gone": f"550 unknown to {SECRET}", "full": "452 full"}

    def received_by(self, name):
        return [mail.get_content().strip().encode() for to, mail in self.mails if f"{name}@example.org" in to]

    async def handle_MAIL(self, server, session, envelope, address, options):  # noqa: N802
        envelope.mail_from = address
        return {"other": "553 not yours", "bulky": "552 too large"}.get(address.split("@")[0], "250 OK")

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if not (reply := self.replies.get(address.split("@")[0])):
            envelope.rcpt_tos.append(address)
        return reply or "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        if b"<spam/>" in envelope.content:
            return "554 not wanted"
        self.raw.append(envelope.content)
        self.mails.append(
            (envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default))
        )
        return "250 OK"


@contextmanager
def smtp_server(authority=None, wrapped=False):
    options = {}
    if authority:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(authority.issue("smtp"))
        options = {"tls_context": context, "require_starttls": True, "auth_required": True}
        if wrapped:  # aiosmtpd counts only STARTTLS as TLS
            options = {"ssl_context": context, "auth_require_tls": False}
        options["authenticator"] = lambda *given: AuthResult(
            success=given[-1].password == SECRET.encode(), handled=False
        )
    server = Controller(Mailbox(), HOST, free_port(), server_hostname="mail.test", **options)
    server.start()
    try:
        yield f"{HOST}:{server.port}", server.handler
    finally:
        server.stop()
