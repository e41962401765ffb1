"""Reading a line: is it a command or a query, and what does a SUBSCRIBE ask for?"""

import re
from collections.abc import Callable, Container
from typing import Any

from seshat.filters.operators.registry import cached_until_registration, spellings
from seshat.filters.syntax.conditions import any_spelling
from seshat.filters.values.literals import QUOTES

from ...common.errors import BrokerError
from ...groups import MAX_PREFETCH, MemberOptions
from ...session.requests import (
    CHANGE_SWITCHES,
    SubscribeRequest,
    parse_change_options,
    parse_count,
    parse_duration,
    parse_group,
    parse_name,
    parse_since,
    parse_topics,
)

OPTIONS: tuple[str, ...] = ("--name", "--topic", "--sql", "--from", "--durable", "--select")
OPTIONS += ("--current", "--gone", "--entering", "--every")
OPTIONS += ("--group", "--prefetch", "--ack-wait", "--attempts")
MAX_ATTEMPTS = 1_000_000

# What makes a command's word the name of a field: `topic = rail`, `list IN (1, 2)`, `stats [a = 1]`.
_COMPARISON = re.compile(
    r"[=<>!%\[]|(NOT\s+)?(IN\s*\(|(BETWEEN|I?LIKE|MATCHES|WITHIN|INCLUDES)[\s'\"‘“])|IS\s+(NOT\s+)?NULL\b",
    re.IGNORECASE,
)
# A name that is spelt like an operator, then a position or a token: `ACK matches 17`, `AUTH like a+b/==`.
_NAME_AND_WORD = re.compile(r"(?!IS\s+NULL\b)\w+\s+[\w+/=.~-]+", re.IGNORECASE)
_NAME_AND_POSITIONS = re.compile(r"\w+(\s+[0-9]+)+")
# A query's first field, though it is spelt like an operator: `SUBSCRIBE matches > 0`.
_FIELD_AND_COMPARISON = re.compile(rf"(NOT\s+)?(?!NOT\b)\w+\s+({_COMPARISON.pattern})", re.IGNORECASE)
_OPTION = re.compile(r"--([\w-]*)(=?)\s*")
_VALUE = re.compile(r"""(?:"([^"]*)"|'([^']*)'|(\S*))\s*""")


def split_command(line: str, commands: Container[str], is_sign_in: Callable[[str], bool]) -> tuple[str, str]:
    """Returns the command's name in capitals, and the rest of the line. A query is a SUBSCRIBE.

    `is_sign_in` tells whether AUTH before that word can only be a sign-in, whatever token follows.
    """
    word, *rest = line.split(None, 1) or [""]
    name, argument = word.upper(), rest[0] if rest else ""
    if not (word.isascii() and name in commands) or (name in ("BEGIN", "START") and argument):
        return "SUBSCRIBE", line
    if name in ("ACK", "AUTH") and _NAME_AND_WORD.fullmatch(argument):
        return name, argument
    if name in ("ACK", "NACK") and _NAME_AND_POSITIONS.fullmatch(argument):
        return name, argument
    if name == "AUTH" and argument and is_sign_in(argument.split()[0]):
        return name, argument
    if name == "SUBSCRIBE" and _FIELD_AND_COMPARISON.match(argument):
        return name, argument
    is_query = _COMPARISON.match(argument) or _operator_and_operand().match(argument)
    return ("SUBSCRIBE", line) if is_query else (name, argument)


@cached_until_registration
def _operator_and_operand() -> re.Pattern[str]:
    """Returns a pattern for any operator before a string. A newer operator's keyword alone may be a name."""
    return re.compile(rf"(?:{any_spelling(spellings(False, False))})\s*\(?\s*[{QUOTES}]")


def parse_subscribe(text: str) -> SubscribeRequest:
    if not text.startswith("--"):
        return SubscribeRequest(query=text)
    request, terms, of_changes, at = SubscribeRequest(), dict[str, Any](), dict[str, str](), 0
    given = set[str]()
    while option := _OPTION.match(text, at):
        name, at = option[1].lower(), option.end()
        if name in ("sql", "durable") and not option[2]:
            setattr(request, name, True)
            continue
        if name in CHANGE_SWITCHES and not option[2]:
            of_changes[name] = "true"
            continue
        quoted = _VALUE.match(text, at)
        assert quoted  # the empty text matches
        value, at = quoted[quoted.lastindex or 0], quoted.end()
        again = name in given
        given.add(name)
        if again and name != "topic" and f"--{name}" not in request.repeated:
            request.repeated += (f"--{name}",)
        match name:
            case "name":
                request.name = parse_name(value, "--name")
            case "topic":
                request.topics = parse_topics(f"{request.topics},{value}" if again else value, "--topic")
            case "from":
                request.since = parse_since(value, "--from")
            case "select":
                request.select = value
            case "group":
                request.group = parse_group(value, "--group")
            case "prefetch":
                terms["prefetch"] = parse_count(value, "--prefetch", MAX_PREFETCH)
            case "ack-wait":
                terms["ack_wait"] = parse_duration(value, "--ack-wait")
            case "attempts":
                terms["attempts"] = parse_count(value, "--attempts", MAX_ATTEMPTS)
            case "every":
                of_changes[name] = value
            case "sql" | "durable" | "current" | "gone" | "entering":
                raise BrokerError("syntax", f"--{name} takes no value")
            case _:
                raise BrokerError("syntax", f"unknown option --{name}; expected {', '.join(OPTIONS)}")
    if request.group or terms:
        _make_member(request, terms)
    if request.durable and not request.name:
        raise BrokerError("syntax", "--durable needs --name")
    request.changes = parse_change_options(of_changes, "--")
    request.query = text[at:]
    return request


def _make_member(request: SubscribeRequest, terms: dict[str, Any]) -> None:
    if not request.group:
        raise BrokerError("syntax", "--prefetch, --ack-wait and --attempts need --group")
    if request.durable or request.name not in ("", request.group):
        raise BrokerError(
            "syntax", "--group goes without --durable and --name: a group has a name and a place"
        )
    request.name, request.terms = request.group, MemberOptions(**terms)
