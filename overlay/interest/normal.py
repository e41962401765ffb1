"""The form of a query that the rules reason about. It is true for the same messages as the query.

NOT stands only before a condition, IN is an OR of equalities, and there are four operators of its own:

    filled   IS NOT NULL, so that presence is always the positive side
    words    one value includes all of these words
    clause   one value matches this part of an INCLUDES query, which is only ever compared for equality
    opaque   a whole query that is too large to reason about, by its hash
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec.structs import replace

from seshat.filters.text import parse_text
from seshat.filters.text.search import Group, Phrase, Term, TextQuery
from seshat.filters.tree import And, Condition, Field, Literal, LiteralKind, Not, Or, Query


def normal(query: Query, negated: bool = False) -> Query:
    if isinstance(query, Not):
        return normal(query.part, not negated)
    if isinstance(query, Condition):
        return _condition(query, negated)
    # De Morgan's laws hold in three-valued logic.
    join = And if isinstance(query, And) != negated else Or
    form = joined(join, (normal(part, negated) for part in query.parts))
    return query if form == query else form  # most queries are normal already, and need no second copy


def opaque(encoded: bytes) -> Query:
    return Condition("opaque", Literal(LiteralKind.TEXT, sha256(encoded).hexdigest()), ())


def joined(join: type[And | Or], parts: Iterable[Query]) -> Query:
    flat = tuple(inner for part in parts for inner in (part.parts if isinstance(part, join) else (part,)))
    return flat[0] if len(flat) == 1 else join(flat)


def _condition(condition: Condition, negated: bool) -> Query:
    subject = condition.subject
    if isinstance(subject, Field) and any(step.where is not None for step in subject.steps):
        steps = (
            step if step.where is None else replace(step, where=normal(step.where)) for step in subject.steps
        )
        condition = replace(condition, subject=Field(tuple(steps)))
    if condition.operator == "null":
        condition, negated = replace(condition, operator="filled"), not negated
    elif is_plain(condition) and not condition.every:
        if condition.operator == "in":
            equalities = (Condition("=", condition.subject, (one,)) for one in condition.operands)
            return joined(And, map(Not, equalities)) if negated else joined(Or, equalities)
        if condition.operator == "includes" and not negated:
            return _includes(condition, parse_text(literals(condition)[0].text))
    return Not(condition) if negated else condition


def _includes(condition: Condition, text: TextQuery) -> Query:
    if isinstance(text, Group) and not text.required and not text.excluded:
        return joined(Or, (_includes(condition, clause) for clause in text.optional))
    words = tuple(Literal(LiteralKind.TEXT, word) for word in sorted(set(_required_words(text))))
    parts = [Condition("words", condition.subject, words)] if words else []
    if not _is_only_words(text):
        parts.append(Condition("clause", condition.subject, (Literal(LiteralKind.TEXT, repr(text)),)))
    return joined(And, parts)


def _required_words(text: TextQuery) -> Iterator[str]:
    if isinstance(text, Term):
        yield text.word
    elif isinstance(text, Phrase):
        yield from text.words
    elif isinstance(text, Group):
        for clause in text.required:
            yield from _required_words(clause)


def _is_only_words(text: TextQuery) -> bool:
    if isinstance(text, Group):  # beside a required clause, optional ones decide nothing
        return bool(text.required) and not text.excluded and all(map(_is_only_words, text.required))
    return isinstance(text, Term)


def is_plain(condition: Condition) -> bool:
    """Whether it tests each non-empty value of a field against literals. `= ""` looks at empty values too."""
    return isinstance(condition.subject, Field) and all(
        isinstance(operand, Literal) and operand.text for operand in condition.operands
    )


def literals(condition: Condition) -> list[Literal]:
    return [operand for operand in condition.operands if isinstance(operand, Literal)]
