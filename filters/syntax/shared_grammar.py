"""What the two dialects share: names, keywords, strings, and a rule for every registered operator."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pyparsing import Empty, ParserElement

from .. import operators
from ..parsing.combinators import Nested, Rule, Separated, Switch, Terminal, Then, maybe, need
from ..parsing.source import QueryText
from ..tree import Field, Query, any_of
from ..values.literals import QUOTED, Argument, Written
from . import shortcut
from .assemble import Predicate, assemble

# Beyond \w, XML allows combining marks and more in names.
FOREIGN = r"[^\x00-\xb6\s‘’“”≠≤≥]"
NAME_END = rf"(?![\w.$:-]|{FOREIGN})"
SQL_NAME_END = r"(?![\w$:]|\.[^\W\d]|[^\x00-\xb6\s‘’“”])"


def written(match: re.Match[str]) -> Written:
    return Written.of(match[0], match.start() + 1)


def string() -> Terminal:
    return Terminal(QUOTED, written)


@dataclass(frozen=True)
class Terms:
    """What an operator builds the syntax of its operands from. Each is an error where it is missing."""

    operand: ParserElement  # a literal, a field or, in SQL, arithmetic
    text: ParserElement  # a string; outside SQL, also a bare word
    sql: bool

    def pattern(self, spellings: Iterable[str]) -> str:
        """Any of these signs and keywords, in any letter case."""
        ordered = sorted(spellings, key=len, reverse=True)
        signs = [re.escape(sign) + "(?![<>])" * (sign == "=") for sign in ordered if not sign[0].isalpha()]
        words = "|".join(word.replace(" ", r"\s++") for word in ordered if word[0].isalpha())
        return "|".join(signs + [f"(?ai:{words}){SQL_NAME_END if self.sql else NAME_END}"] * bool(words))

    def keyword(self, word: str) -> ParserElement:
        return need(Terminal(self.pattern([word])), word)

    def nothing(self) -> ParserElement:
        return Empty()

    def optional(self, word: str, then: ParserElement) -> ParserElement:
        return maybe(Terminal(self.pattern([word])) + then)

    def list_of(self, item: ParserElement) -> ParserElement:
        return need(
            Nested("()", Separated(item, Terminal(",")), "a comma", levels=0), "a list in parentheses"
        )

    def predicate(self, prefix: bool = False) -> ParserElement:
        """Any operator that follows its subject, or any that precedes it, with its operands."""
        meanings = operators.spellings(self.sql, prefix)
        syntax = {operator: operator.syntax(self) for operator, _ in meanings.values()}
        branches = {spelling: syntax[operator] for spelling, (operator, _) in meanings.items()}
        pattern = f"(?:{self.pattern(meanings)}){self.before_field() if prefix else ''}"
        key = Terminal(pattern, lambda match: " ".join(match[0].upper().split()))

        def build(source: QueryText, at: int, spelling: str, *arguments: Argument) -> Predicate:
            return Predicate(*meanings[spelling], arguments, at + 1)

        return Rule(Switch(key, branches), build)

    def simple_comparison(self) -> ParserElement:
        """The commonest condition, in one step."""

        def build(source: QueryText, at: int, match: re.Match[str]) -> Query:
            return shortcut.comparison(source, match)

        return Rule(Terminal(shortcut.SQL if self.sql else shortcut.SESHAT, lambda match: match), build)

    def every(self, field: ParserElement, predicate: ParserElement) -> ParserElement:
        def build(source: QueryText, at: int, subject: Field, rest: Predicate) -> Query:
            return assemble(source, subject, rest, every=True)

        keyword = Terminal(f"(?:{self.pattern(['ALL'])}){self.before_field()}")
        return Rule(Then(keyword, need(field, "a field") + need(predicate, "an operator")), build)

    def prefixed(self, field: ParserElement) -> ParserElement:
        def build(source: QueryText, at: int, predicate: Predicate, subject: Field) -> Query:
            return assemble(source, subject, predicate)

        return Rule(Then(self.predicate(prefix=True), need(field, "a field")), build)

    def before_field(self) -> str:
        """ALL and EXISTS are keywords only where a field follows, so `all = 1` needs no backticks."""
        others = self.pattern([*operators.spellings(self.sql, prefix=False), "AND", "OR"])
        start = r"[^\W\d]|[@`]" if self.sql else r"[^\W\d]|[@`]|(?<=\s)[/*.]"
        return rf"(?=\s*+(?!{others})(?:{start}))"

    def negations(self) -> ParserElement:
        """Gives whether an odd number of NOTs stand here, if any do."""
        return Terminal(
            rf"(?>(?:(?:{self.pattern(['NOT'])})\s*)+)", lambda match: len(match[0].split()) % 2 == 1
        )


def query_set(member: ParserElement) -> ParserElement:
    def build(source: QueryText, at: int, *members: Query) -> Query:
        return members[0] if len(members) == 1 else any_of(members)

    return Rule(Separated(member, Terminal(",")), build)
