import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from seshat.broker.input import InputError, Notice
from support.decoding import decode, decode_pieces, decoder_for, outline, spread

CLEAN = "city,price\nZürich,12.5\nOslo,3\n"
RECORDS = [
    "<record><city>Zürich</city><price>12.5</price></record>",
    "<record><city>Oslo</city><price>3</price></record>",
]


def cells(text, **options):
    events = decode("t.csv", text, **options)
    return [
        [cell.text for cell in etree.fromstring(each)] if isinstance(each, str) else each for each in events
    ]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN + "\x1a",
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",\n", "\n,\n", "\n  \n")),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", "|", ", ", " ; ")),
        *(CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        '"city","price"\n"Zürich", "12.5"\n"Oslo" ,"3"\n',
        "city;price\nZürich;12,5\nOslo;3\n",
        "city\tprice\nZürich\t12,5\nOslo\t3\n",
        "sep=;\ncity;price\nZürich;12,5\nOslo;3\n",
        "\ufeffPrices, week 3\r\n\r\ncity;price\r\nZürich;12,5\r\n\r\nOslo;3\r\n",
        *(f"{title}\n{CLEAN}" for title in ("Prices", "Prices,\n,", "Prices, week 3\n", "A, B, and C\n")),
        f"# from the office, in March\n# prices in EUR\n{CLEAN}",
        "city,price\n\nZürich,12.5\nOslo,3\n",
        "city,price\nZürich,12.5,\nOslo,3,\n",
        "city,price\nZürich,12.5\n\ufeffcity,price\nOslo,3\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_clean_result(saved):
    assert decode("t.csv", saved) == RECORDS


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (CLEAN.encode("cp1252"), "Windows-1252"),
        ("Exported,2024-03-01\nBy,me\n\n" + CLEAN, "line 4 was taken"),
        ("Report,Prices\n\n" + CLEAN, "line 3 was taken"),
    ],
)
def test_a_guess_is_told(saved, words):
    *records, notice = decode("t.csv", saved)
    assert records == RECORDS
    assert words in notice.text


@pytest.mark.parametrize(
    ("saved", "option", "settled", "expected"),
    [
        ("a,b;c\nx,y;z\n", "--separator", {"separator": ";"}, [["x,y", "z"]]),
        ("1,2\n3,4\n", "--header", {"header": 0}, [["1", "2"], ["3", "4"]]),
        ("город,б\nМосква,1\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}, [["Москва", "1"]]),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(saved, option, settled, expected):
    with pytest.raises(InputError, match=option):
        decode("t.csv", saved)
    assert cells(saved, **settled) == expected


@pytest.mark.parametrize(
    "table",
    [
        "3 Feb 2025,Books\n9 Feb 2025,Tea\n",
        "Books,£9.50\nTea,£2.00\n",
        "Books,9 €\nTea,2 €\n",
        "Jo,jo@example.org\nLee,lee@example.org\n",
        "Jo,1990\nLee,2001\n",
        "Jo,Oslo\nLee,Bern\nKim,Oslo\n",
    ],
)
def test_a_first_row_that_looks_like_a_record_is_pointed_out(table):
    assert re.match("line 1 was taken for the names.*--header", decode("t.csv", table)[-1].text)
    assert cells(table, header=0) == [line.split(",") for line in table.splitlines()]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("id,Pets,,,,,Town\n,cat,dog,fish,bird,rat,name\na,y,n,n,n,n,Oslo\n", "line 2 was taken"),
        (",Price,\nitem,net,gross\ntea,2,3\n", "line 2 was taken"),
        ("name,Address,,phone\n,street,town,\nJo,High St,Oslo,none\n", "line 2 looks like units or names"),
    ],
)
def test_a_header_of_two_rows_is_pointed_out(table, words):
    assert re.match(f"{words}.*--header", decode("t.csv", table)[-1].text)


@pytest.mark.parametrize("title", ["", "Statement, May\n"])
@pytest.mark.parametrize("note", ["Not yet booked, see below", "Not yet booked, see below;;"])
@pytest.mark.parametrize("separator", ";\t|")
def test_a_note_among_the_rows_does_not_change_the_separator(title, note, separator):
    table = f"{title}item;price;unit\ntea;2,50;EUR\n{note}\njam;3,00;EUR\n".replace(";", separator)
    first, _, last, *_, notice = cells(table)
    assert (first, last) == (["tea", "2.50", "EUR"], ["jam", "3.00", "EUR"])
    assert "looks like a note" in notice.text


def test_a_separator_in_doubt_is_pointed_out():
    assert "and not ';'; --separator" in decode("t.csv", "a;b,c\nd;e,f\ng;h,i\nj,k\n")[-1].text


@pytest.mark.parametrize("odd", [b"\x81", b"\x9d", b"\xe0\xe1\xe2\xe3"])
def test_one_odd_line_in_windows_1252_costs_no_row(odd):
    table = b"name,n\nRen\xe9,1\nJo%s,2\nZo\xeb,3\n" % odd
    rows = [["René", "1"], ["Jo" + odd.decode("latin-1"), "2"], ["Zoë", "3"]]
    assert cells(table, encoding="windows-1252") == rows == cells(table)[:3]
    assert all("--encoding" in notice.text for notice in cells(table)[3:])


def test_the_header_can_be_given_by_its_line():
    assert decode("t.csv", 'a,"b\nc,d\n' + CLEAN, header=3) == RECORDS


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("name\nSmith, Jo\nLee\nKim\n", [["Smith, Jo"], ["Lee"], ["Kim"]]),
        ("a,b,c\nx,y\nz,w\n", [["x", "y"], ["z", "w"]]),
        ("a,b\nx,y\n\nz,w\nu,v\n", [["x", "y"], ["z", "w"], ["u", "v"]]),
        (",a\n0,x\n1,y\n", [["0", "x"], ["1", "y"]]),
        ("land,2019,2020\nx,1,2\n", [["x", "1", "2"]]),
        ("tags,id\na;b;c,1\nd;e;f,2\n", [["a;b;c", "1"], ["d;e;f", "2"]]),
        ("name;price, EUR\nx;1,5\n", [["x", "1.5"]]),
        ('a;b\n1;"x, y\nz, w\nu, v\nr, s"\n', [["1", "x, y\nz, w\nu, v\nr, s"]]),
        ('a,b\n5" disk,"say ""hi"""\n"big" one,x\n', [['5" disk', 'say "hi"'], ['"big" one', "x"]]),
        ("#,name\n1,Jo\n2,Lee\n", [["1", "Jo"], ["2", "Lee"]]),
        ("# x,y\n1,2\n3,4\n", [["1", "2"], ["3", "4"]]),
        ("#id,name\nab,Jo\ncd,Lee\n", [["ab", "Jo"], ["cd", "Lee"]]),
        ("a,b\n", []),
        ("", []),
    ],
)
def test_unusual_tables_keep_their_cells(table, expected):
    assert cells(table) == expected


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (["1.234,5", "1.200", "1 234,5", "-1,5e3"], ["1234.5", "1200", "1234.5", "-1.5e3"]),
        (["1,200", "1,234.5"], ["1200", "1234.5"]),
        (["1,234"], ["1.234"]),
        (["1\xa0200", "1'200.5"], ["1200", "1200.5"]),
        (["1,5", "3.10.2014", "192.168.100.200", "1,2,3"], ["1.5", "3.10.2014", "192.168.100.200", "1,2,3"]),
        (["\N{MINUS SIGN}7,5", "\N{MINUS SIGN}7", "\N{MINUS SIGN}x"], ["-7.5", "-7", "\N{MINUS SIGN}x"]),
        (["555 123 456"], ["555 123 456"]),
    ],
)
def test_numbers_are_read_as_their_column_writes_them(written, read):
    assert cells("k;v\n" + "".join(f"k;{each}\n" for each in written)) == [["k", each] for each in read]


@pytest.mark.parametrize(
    ("table", "left", "decimal", "read"),
    [("k;v\nk;1.234\n", "1.234", "comma", "1234"), ('k,v\nk,"1,5"\n', "1,5", "comma", "1.5")],
)
def test_a_number_with_two_readings_is_left_and_told(table, left, decimal, read):
    record, notice = cells(table)
    assert record == ["k", left] and "--decimal" in notice.text
    assert cells(table, decimal=decimal) == [["k", read]]


def test_a_single_column_may_have_decimal_commas():
    *records, notice = cells("price\n12,5\n3\n")
    assert records == [["12.5"], ["3"]] and "--separator" in notice.text


def test_a_number_with_both_marks_speaks_for_the_whole_table():
    assert cells("a;b\n1.234,5;1.200\n") == cells('a,b\n"1,234.5","1,200"\n') == [["1234.5", "1200"]]


def test_a_row_of_units_is_pointed_out():
    assert "line 2 looks like units" in decode("t.csv", "city,price\n,EUR\nOslo,3\n")[-1].text


def test_labels_become_names():
    [record] = decode("t.csv", "Unit price,2nd,a:b,,größe,<x>\na,b,c,d,e,f\n")
    names = [cell.tag for cell in etree.fromstring(record)]
    assert names == ["Unit_price", "_2nd", "a_b", "column4", "größe", "_x_"]


@pytest.mark.parametrize("bad", ["Bern,1,5", '"Bern,1', "Be\x1brn,1", "x" * 200])
@pytest.mark.parametrize("last", ["Oslo,3", '"Oslo",3'])
def test_a_bad_row_takes_no_other_with_it(bad, last):
    events = decode("t.csv", f"city,price\nZürich,12.5\n{bad}\nOslo,3\n{last}\n", message_size=100)
    assert outline(events) == [RECORDS[0], 3, RECORDS[1], RECORDS[1]]


def test_a_row_of_totals_is_pointed_out():
    assert decode("t.csv", CLEAN + "Total,15.5\n")[-1] == Notice(
        "line 4 looks like a row of totals, and was read as a record"
    )


def test_a_live_table_waits_only_for_its_layout():
    decoder = decoder_for("t.csv")
    assert spread(decoder.feed(b"city,price\n")) == [] and decoder.timeout is None
    assert spread(decoder.feed("Zürich,12.5\n".encode())) == [] and decoder.timeout
    assert spread(decoder.expire()) == RECORDS[:1]
    assert spread(decoder.feed(b"Oslo,3\n")) == RECORDS[1:] and decoder.timeout is None


@given(
    st.lists(st.lists(st.text("ab<>&]\"',;|\t\n é", max_size=8), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t|"),
)
def test_whatever_the_csv_module_writes_comes_back_as_text(rows, separator):
    written = io.StringIO()
    table = [["key", "one", "two"], *(["k", *row] for row in rows)]
    csv.writer(written, delimiter=separator).writerows(table)
    records = decode_pieces("t.csv", [written.getvalue().encode()])
    assert [[cell.text or "" for cell in etree.fromstring(record)] for record in records] == [
        [cell.strip() for cell in row] for row in table[1:]
    ]
