import pytest

from seshat.broker.common.text_file import text_of


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_the_text_is_the_same_from_every_editor(codec, end):
    assert text_of(f"a = “Zürich”{end}\ufeffb = €{end}\x1a".encode(codec)) == "a = “Zürich”\nb = €\n"


@pytest.mark.parametrize("line", ["b = Москва".encode("cp1251"), "b = Zürich".encode("cp1252")])
def test_a_code_page_is_not_guessed_and_its_line_is_named(line):
    with pytest.raises(ValueError, match="line 2 is not UTF-8; save the file as UTF-8"):
        text_of(b"a = 1\n" + line)
