import pytest

from seshat.filters.syntax import parse
from seshat.filters.tree import without_header_fallback
from support.language import holding, refusal, verdict

MESSAGE = holding("", "3", "100", n="7", tenth="0.1", on="true", off="0", word="N/A", day="2021-03-07")


@pytest.mark.parametrize(
    ("selector", "same"),
    [
        ("a = 'x' AND NOT b > 1 OR c <> 2", "a = x & NOT b > 1 | c ! 2"),
        ("a = b", "a = $b"),
        ('5 < a and b != "x"', "a > 5 & b ! x"),
        ("a", "a = true"),
        ("a IN (010, 0x1F, 0b11, 7L, 1_000, 2.5f, 1e3D, -.5, 010.5)", "a IN (8,31,3,7,1000,2.5,-0.5,10.5)"),
        ("a > 2 * (3 + 1) - -1", "a > 9"),
        ("`g[k = 1]/@v` >= '2021-03-07'", "g[k = 1]/@v >= 2021-03-07"),
        ("`g[k = 1]` AND `like` = 1", "g[k = 1] & like = 1"),
        ("a BETWEEN b AND 5", "a >= $b & a <= 5"),
        ("a NOT BETWEEN -1 AND 5", "a NOT BETWEEN -1 AND 5"),
        ("ALL a ILIKE 'x' OR EXISTS b", "ALL a ILIKE x | EXISTS b"),
        ("* INCLUDES 'x' AND a WITHIN '::/0'", "* INCLUDES x & a WITHIN ::/0"),
        ("(a > 1) = FALSE", "NOT a > 1"),
        ("TRUE OR a", "*"),
        ("'a' = 'b'", "NOT *"),
    ],
)
def test_both_dialects_give_one_tree(selector, same):
    assert without_header_fallback(parse(selector, sql=True)) == parse(same)


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        ("n / 2 = 3.5", True),
        ("tenth + 0.2 = 0.3", True),
        ("n / 3 * 3 = n", True),
        ("n - 2 - 1 = 4 AND 1 + n * 2 = 15 AND -n + 8 = 1", True),
        ("n-v = 4", True),
        ("v * 1 = 100", False),
        ("v = 100", True),
        ("n > 1 / 3", True),
        ("n + 9007199254740986 = 9007199254740993", True),
        ("n / 0 > 1", None),
        ("n = 1 / 0", None),
        ("n / (n - 7) <> 1", None),
        ("missing * 0 = 0", None),
        ("word + 1 <> 1", None),
        ("n + missing IS NULL", True),
        ("n NOT BETWEEN 8 AND missing", True),
        ("n BETWEEN 1 AND missing", None),
        ("v BETWEEN n AND 50", True),
        ("v BETWEEN 7 AND 50", False),
        ("on AND NOT off", True),
        ("NOT missing", None),
        ("day > '1 Jan 2021'", True),
    ],
)
def test_arithmetic_is_decimal_and_may_be_unknown(selector, expected):
    assert verdict(selector, MESSAGE, sql=True) is expected


@pytest.mark.parametrize(
    ("selector", "column", "hint"),
    [
        ("a = NULL", 5, "write IS NULL"),
        ("a == 1", 4, "write a single ="),
        ("a = 1 & b = 2", 7, "write AND"),
        ("a = 1 || b = 2", 7, "write OR"),
        ("a ! 1", 3, "write <>"),
        ("a % 'x'", 3, "write LIKE"),
        ("a/@b[c = 1] = 1", 5, "backticks"),
        ("like = 1", 1, "backticks"),
        ("a = 1 AND null IS NULL", 11, "backticks"),
        ("a > 14:03", 7, "put a time in quotes"),
        ("a = 08", 5, "octal"),
        ("a + 'x' > 1", 5, "a number or a field"),
        ("a + 1", 6, "expected an operator"),
        ("a LIKE b", 8, "a string in quotes"),
        ("a IN (b)", 3, "quote text"),
        ("(a = 1) > 2", 9, "found a condition"),
    ],
)
def test_errors(selector, column, hint):
    error = refusal(selector, sql=True)
    assert error.column == column
    assert hint in error.reason
