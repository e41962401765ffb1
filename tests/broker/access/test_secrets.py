import os

import pytest

from seshat.broker import ConfigError
from seshat.broker.access.secrets import token_in, tokens_in


@pytest.mark.parametrize(
    "data", [b"a+b=", b"a+b=\n", b"  a+b= \r\n\r\n", b"\xef\xbb\xbfa+b=\r\n", "a+b=\r\n".encode("utf-16")]
)
def test_a_token_file_may_be_saved_by_any_editor(tmp_path, data):
    (file := tmp_path / "token").write_bytes(data)
    assert token_in("key", file) == "a+b="


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\n# nothing\n", "holds no token"),
        (b"good\ntoken = hidden\n", "line 2 is not one word"),
        (b"hidden\nhidden-too\n", "holds 2 tokens"),
        (b"hidden\xff", "line 1 is not UTF-8"),
        (b"hidden" * 20_000, "larger than 64 KiB"),
    ],
    ids=range(5),
)
def test_a_bad_token_file_is_named_and_never_quoted(tmp_path, data, cause):
    (file := tmp_path / "token").write_bytes(data)
    with pytest.raises(ConfigError, match=f"^key: {file}: .*{cause}") as caught:
        token_in("key", file)
    assert "hidden" not in str(caught.value)


def test_a_missing_file_and_a_silent_pipe_are_errors(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in (("absent", "No such file"), ("pipe", "holds no token"), ("", "Is a directory")):
        with pytest.raises(ConfigError, match=cause):
            tokens_in("key", tmp_path / name)
