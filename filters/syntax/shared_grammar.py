"""What the two dialects share: names, keywords, strings, and a rule for every registered operator."""

import re
from collections.abc import Iterable
from typing import Any

from pyparsing import ParserElement

from ..errors import QueryError
from ..operators.registry import spellings
from ..parsing.combinators import First, Nested, Rule, Separated, Switch, Terminal, maybe, need
from ..parsing.source import QueryText
from ..tree import Field, Query, any_of
from ..values.literals import QUOTED, QUOTES, Written
from .conditions import Items, Predicate, any_spelling, assemble, shortcut_condition, shortcut_pattern

# Beyond \w, XML allows combining marks and more in names.
FOREIGN = r"[^\x00-\xb6\s‘’“”≠≤≥]"
NAME_END = rf"(?![\w.$:-]|{FOREIGN})"
SQL_NAME_END = r"(?![\w$:]|\.[^\W\d]|[^\x00-\xb6\s‘’“”])"


def written(match: re.Match[str]) -> Written:
    return Written.of(match[0], match.start() + 1)


class SharedRules:
    """The rules that both dialects have, and the `OperandGrammar` from which operators build theirs."""

    def __init__(self, operand: ParserElement, text: ParserElement, sql: bool) -> None:
        self.operand, self.text, self.sql = operand, text, sql
        self.word: ParserElement = need(Terminal(rf"{QUOTED}|\w+", written), "a word")
        self.nothing: ParserElement = Terminal("")

    def pattern(self, spellings: Iterable[str]) -> str:
        return any_spelling(spellings, SQL_NAME_END if self.sql else NAME_END)

    def keyword(self, word: str) -> ParserElement:
        return need(Terminal(self.pattern([word])), word)

    def optional(self, word: str, then: ParserElement) -> ParserElement:
        return maybe(Terminal(self.pattern([word])) + then)

    def list_of(self, item: ParserElement) -> ParserElement:
        return need(
            Nested("()", Separated(item, Terminal(",")), "a comma", levels=0), "a list in parentheses"
        )

    def one_or_list(self, one: ParserElement, item: ParserElement) -> ParserElement:
        items = Nested("()", Separated(item, Terminal(",")), "a comma", levels=0)
        return First(Rule(items, lambda source, at, *tokens: Items(tokens)), one)

    def predicate(self, prefix: bool = False) -> ParserElement:
        """Returns the rule for any operator that follows its subject, or precedes it, with its operands."""
        meanings = spellings(self.sql, prefix)
        syntax = {operator: operator.syntax(self) for operator, _ in meanings.values()}
        branches = {spelling: syntax[operator] for spelling, (operator, _) in meanings.items()}
        pattern = f"(?:{self.pattern(meanings)}){self.before_field() if prefix else ''}"
        key = Terminal(pattern, lambda match: " ".join(match[0].upper().split()))

        def build(source: QueryText, at: int, spelling: str, *arguments: Any) -> Predicate:
            if arguments and isinstance(arguments[0], Items):
                first, *more = arguments[0].items
                return Predicate(*meanings[spelling], (first, *arguments[1:]), at + 1, more)
            return Predicate(*meanings[spelling], arguments, at + 1)

        return Rule(Switch(key, branches), build)

    def shortcut(self, enabled: bool) -> ParserElement:
        pattern = shortcut_pattern(self.sql) if enabled else "(?!)"
        return Rule(Terminal(pattern, lambda match: match), shortcut_condition)

    def every(self, field: ParserElement, predicate: ParserElement) -> ParserElement:
        def build(source: QueryText, at: int, subject: Field, rest: Predicate) -> Query:
            return assemble(source, subject, rest, every=True)

        keyword = Terminal(f"(?:{self.pattern(['ALL'])}){self.before_field()}")
        return Rule(keyword + need(field, "a field") + need(predicate, "an operator"), build)

    def prefixed(self, field: ParserElement) -> ParserElement:
        def build(source: QueryText, at: int, predicate: Predicate, subject: Field) -> Query:
            return assemble(source, subject, predicate)

        return Rule(self.predicate(prefix=True) + need(field, "a field"), build)

    def before_field(self) -> str:
        """Returns a look-ahead for a field. With it, `all = 1` and `exists = 1` need no backticks."""
        meanings = spellings(self.sql, False)
        reserved = [spelling for spelling, (operator, _) in meanings.items() if operator.reserved]
        others = rf"{self.pattern([*reserved, 'AND', 'OR'])}|(?:{self.pattern(meanings)})\s*[({QUOTES}]"
        start = r"[^\W\d]|[@`]" if self.sql else r"[^\W\d]|[@`^]|(?<=\s)[/*.]"
        return rf"(?=\s*+(?!{others})(?:{start}))"

    def negations(self) -> ParserElement:
        """Returns the rule for a run of NOTs, whose token says whether their number is odd."""
        return Terminal(
            rf"(?>(?:(?:{self.pattern(['NOT'])})\s*)+)", lambda match: len(match[0].split()) % 2 == 1
        )


def position() -> ParserElement:
    """Returns the rule for `[1]`, `[last()]` or `[last() - 1]`. Its token counts from 1, or back from -1."""

    def number(match: re.Match[str]) -> int:
        if match["first"] and not int(match["first"]):
            raise QueryError("expected a position, found 0; the first is [1]", match.start("first") + 1)
        return int(match["first"] or -1) - int(match["back"] or 0)

    last = r"(?ai:last)\s*\(\s*\)(?:\s*-\s*(?P<back>[0-9]{1,9}))?"
    return Terminal(rf"\[\s*(?:(?P<first>[0-9]{{1,9}})|{last})\s*\]", number)


def query_set(member: ParserElement) -> ParserElement:
    def build(source: QueryText, at: int, *members: Query) -> Query:
        return members[0] if len(members) == 1 else any_of(members)

    return Rule(Separated(member, Terminal(",")), build)
