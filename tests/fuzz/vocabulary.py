"""Words and samples that several targets share."""

from random import Random

from support import objects
from support.messages import DEBRIS, SECTIONS, TEXTS, message


def words(text):
    return text.encode().split()


MESSAGES = [message(Random(seed), depth=2) for seed in range(16)]
MESSAGES += [
    b"<!DOCTYPE a SYSTEM 'a.dtd' [<!ATTLIST a b CDATA 'x'><!-- ] -->]><a p:c='1&#10;'><item/></a>",
    b"<?xml version='1.0' encoding='ISO-8859-1'?><a b='\xe9'>\xfc</a>",
    "<?xml version='1.0' encoding='Shift_JIS'?><a>ソ表</a>".encode("shift_jis"),
    "<a>é</a>".encode("utf-16"),
    "\ufeff<?xml version='1.0'?><a b='😀'>long enough for a vector, 東京</a>".encode("utf-16-be"),
    b"<?xml version='1.0' encoding='cp1251'?><\xf6><![CDATA[<?xml \xff]]>past sixteen bytes</\xf6>\n" * 2,
    b"<!DOCTYPE a [<!ENTITY e 'x&#10;]&lt;'><!ENTITY f ''>]><a b='&e;'>&e;&f;<?p <? ?></a>",
    b"<!DOCTYPE a [<!ENTITY e '%s'>]><a>%s</a>" % (b"x" * 200, b"&e;" * 100),
    b"<m%s/>" % b"".join(b" a%d=''" % number for number in range(50)),
]

XML = [
    *DEBRIS,
    *(text.encode() for text in TEXTS + SECTIONS if text),
    *words("""<m> </m> <a/> <item> </item> --> ?> ]]>]]> <!ENTITY <!DOCTYPE xmlns:p="u" xml:space= &#x"""),
    *words("""version="1.1" standalone="no" encoding=" utf-8 utf-16 us-ascii latin1 utf-7 gbk cp037"""),
]

OBJECTS = [objects.random_object(Random(seed), depth=2) for seed in range(24)]

JSON = [
    *objects.DEBRIS,
    *(b'"%b":' % key.encode(errors="surrogatepass") for key in objects.KEYS if len(key) < 20),
    *words('{"a": "a":[ },{ ]} null false -0 1e5 1.50 \\u002e \\ude00 \\" \\\\ \\n Infinity'),
]

VALUES = [
    *words("0 -0 1e400 1e-400 0x 0xFFFFFFFFFFFFFFFFF .5 9007199254740993 9223372036854775808 e+ E- NaN"),
    *words(
        "2014-10-03 0001-01-01 9999-12-31 2016-02-29 10/3/2014 3.10.2014 Oct October Sun, Thu GMT EST UTC"
    ),
    *words("T14:03:00 23:59:60 24:00 2:03pm 12:00am .123456789 Z -05:00 +1400 true FALSE"),
    *words("10.0.0.0/8 2001:db8::/32 ::ffff:10.1.2.3 café cafe\u0301 İ ß ſ \u212a 東京 it's 3.5 a_b 😀"),
]

SEARCH = words(
    r"""AND OR NOT && || + - ! ( ) " ~ ~1 ~0.5 ^2 * ? *:* [ ] { } TO / \ \u0041 .* {2,3} <1-20> @ #"""
)

QUERY = [
    *VALUES,
    *words("= == ! != <> < <= > >= % & | && || ( ) [ ] { } , $ @ / // ./ * ` ' \" ‘ ’ “ ” + - 010 5L 1.5f"),
    *(
        b" %s " % word
        for word in words("AND OR NOT ALL IN BETWEEN LIKE ILIKE ESCAPE MATCHES WITHIN INCLUDES")
    ),
    *(b" %s " % word for word in words("IS NULL EXISTS")),
]

QUERIES = [
    "a = ice & b > 1.5 | NOT c ! 'it''s'",
    "{(a % ce), (/m/@b <= 2014-10-03T14:03Z)}",
    "g[a = 1 & . != x]//b IN (1, true, “x”, $c)",
    "ALL a NOT BETWEEN 2:03pm AND 15:00",
    "a ILIKE 'I_e\\%%' ESCAPE '\\' || `not` IS NOT NULL",
    "EXISTS x:a/* && a MATCHES '^(i|f)[a-z]{2}' & c WITHIN 10.0.0.0/8",
    "* INCLUDES '+ice -\"fog rain\"~2 r*n'",
    "a < $g[b = 1]/c, *",
]
SELECTORS = [
    "a * 1.02 - -b / (c + 010) >= 0x1F AND NOT g",
    "`g[a = 1]/b` BETWEEN a AND 2 * c OR a NOT IN ('x', \"y\")",
    "a LIKE 'i%' AND b <> TRUE AND 3 > c AND a > '2014-10-03'",
]
