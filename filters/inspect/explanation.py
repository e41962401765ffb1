"""Explains why a query is true, false or unknown for one message, with the evaluator's own verdicts."""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from ..errors import abridge
from ..evaluator import ABOVE_ROOT, Evaluation
from ..nesting import for_json
from ..operators import Presence
from ..operators.arithmetic import calculate
from ..operators.registry import find, likely_mistake, unreadable, why_unreadable
from ..scan.document import Element
from ..syntax.rendering import QueryWriter, needs_sql
from ..tree import ITSELF, And, Arithmetic, Condition, Field, Not, Query, fields_of, is_elapsed, uses_now
from ..values.literals import quote
from ..values.times import from_unix_time, write_instant
from .survey import near_name

_MAX_VALUES = 10
_MAX_ELEMENTS = 10  # shown for one bracket
_MAX_TRIALS = 200  # shown in all, as brackets inside brackets multiply
_VALUE_LENGTH = 200
_VERDICTS = {True: "true", False: "false", None: "unknown"}


class FieldFinding(Struct):
    """What the message has for one field of a condition, or what arithmetic came to."""

    field: str
    count: int
    values: list[str]  # the first few, cut short
    unreadable: list[str]  # the first few that are not of the type compared
    hint: str | None = None  # the name that was probably meant
    reason: str | None = None  # why the first of the unreadable ones is so
    mistake: str | None = None  # a common mistake that would explain why the condition is false


class Explanation(Struct):
    """A tree that mirrors the query. `msgspec.to_builtins` makes it ready for JSON.

    `kind` is "condition", "not", "and", "or", or "element": one that a condition's bracket was tried on.
    """

    kind: str
    text: str
    verdict: bool | None
    findings: list[FieldFinding] = []
    parts: list["Explanation"] = []

    def lines(self, depth: int = 0) -> Iterator[str]:
        indent = "  " * depth
        heading = {"and": "all of", "or": "any of", "not": "NOT"}.get(self.kind) if self.parts else None
        yield f"{_VERDICTS[self.verdict]:8} {indent}{heading or abridge(self.text, 300)}"
        for finding in self.findings:
            yield f"{'':8} {indent}  {abridge(finding.field, 300)}: {_describe(finding)}"
        for part in self.parts:
            yield from part.lines(depth + 1)


def explain(
    query: Query,
    root: Element,
    day_first: bool = False,
    headers: Mapping[str, str] | None = None,
    now: float | None = None,
) -> Explanation:
    return _Explainer(Evaluation(root, day_first, headers=headers, now=now)).query(
        query, ABOVE_ROOT, QueryWriter(needs_sql(query))
    )


class _Explainer:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.trials_left = _MAX_TRIALS

    def query(self, query: Query, at: int, writer: QueryWriter) -> Explanation:
        text, verdict = writer.query(query), self.evaluation.verdict(query, at)
        if isinstance(query, Condition):
            trials = [trial for field in fields_of(query) for trial in self.trials(field, at)]
            only_bracket = trials and find(query.operator).presence is Presence.OCCURS
            findings = [] if only_bracket and verdict else list(self.findings(query, at, writer, verdict))
            return Explanation("condition", text, verdict, findings, trials)
        kind = "not" if isinstance(query, Not) else "and" if isinstance(query, And) else "or"
        parts = (query.part,) if isinstance(query, Not) else query.parts
        return Explanation(kind, text, verdict, parts=[self.query(part, at, writer) for part in parts])

    def findings(
        self, condition: Condition, at: int, writer: QueryWriter, verdict: bool | None
    ) -> Iterator[FieldFinding]:
        found = {field: self.evaluation.values(field, at) for field in fields_of(condition)}
        text_of = find(condition.operator).text_of
        for field, values in found.items():
            skipped = unreadable(condition, field, values)
            shown = [
                [text_of(each)[:_VALUE_LENGTH] for each in some[:_MAX_VALUES]] for some in (values, skipped)
            ]
            reason = why_unreadable(condition, field, skipped[0]) if skipped else ""
            hint = None if values else self.hint(field)
            mistake = likely_mistake(condition, values[:_MAX_VALUES]) if verdict is False else ""
            yield FieldFinding(
                writer.path(field), len(values), shown[0], shown[1], hint, reason or None, mistake or None
            )
        if uses_now(Condition(condition.operator, ITSELF, condition.operands)):
            now = write_instant(from_unix_time(self.evaluation.now))
            yield FieldFinding("NOW()", 1, [now], [])
        for side in (condition.subject, *condition.operands):
            if isinstance(side, Arithmetic):
                results = [
                    value.text[:_VALUE_LENGTH] + "s" * is_elapsed(side) for value in calculate(side, found)
                ]
                yield FieldFinding(writer.arithmetic(side), len(results), results, [])

    def hint(self, field: Field) -> str | None:
        steps = (for_json(field) if self.evaluation.is_json else field).steps
        names = (near_name(step.name, self.evaluation.names) for step in steps if step.name != "*")
        return next(filter(None, names), None)

    def trials(self, field: Field, at: int) -> Iterator[Explanation]:
        """Explains each bracket on the elements that it tests. Of many, it shows those that pass first."""
        for index, step in enumerate(field.steps):
            if step.where is None or self.trials_left <= 0:
                continue
            reaching = Field((*field.steps[:index], replace(step, where=None)))
            nodes = list(enumerate(self.evaluation.nodes(reaching, at), 1))
            ranked = sorted((not self.evaluation.verdict(step.where, node), n, node) for n, node in nodes)
            for number, node in sorted(each[1:] for each in ranked[: min(_MAX_ELEMENTS, self.trials_left)]):
                self.trials_left -= 1
                inside = self.query(step.where, node, QueryWriter(in_bracket=True))
                text = f"{step.name} {number} of {len(nodes)}"
                yield Explanation("element", text, inside.verdict is True, parts=[inside])


def _describe(finding: FieldFinding) -> str:
    def listed(values: list[str]) -> str:
        return ", ".join(quote(abridge(value, 60)) for value in values)

    if not finding.count:
        return f"no value (did you mean {finding.hint}?)" if finding.hint else "no value"
    more = finding.count - len(finding.values)
    text = listed(finding.values) + (f" and {more} more" if more else "")
    text += f" ({finding.mistake})" if finding.mistake else ""
    reason = f"; {finding.reason}" if finding.reason else ""
    return f"{text} (unreadable: {listed(finding.unreadable)}{reason})" if finding.unreadable else text
