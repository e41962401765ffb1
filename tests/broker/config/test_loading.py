import socket
import subprocess
import sys
from pathlib import Path

import pytest

from seshat.broker.common.errors import ConfigError
from seshat.broker.config import Address, Duration, Size, load
from support.brokers import HOST
from support.programs import cli


@pytest.fixture
def file(tmp_path):
    return tmp_path / "broker.toml"


def test_flags_win_over_variables_and_variables_over_the_file(file):
    file.write_text('name = "file"\nthreads = 2\nretain = "1MiB"\nparent = "a:1"\nmirror = true')
    variables = {"SESHAT_NAME": "variable", "SESHAT_THREADS": "3", "SESHAT_PARENT": "b:2, [::1]:3"}
    config = load(file, variables | {"SESHAT_MIRROR": "no"}, {"name": "flag"})
    assert (config.name, config.threads, config.retain, config.mirror) == ("flag", 3, 1 << 20, False)
    assert config.parent == (Address("b", 2), Address("::1", 3))


def test_a_query_in_a_variable_keeps_its_commas():
    assert load(None, {"SESHAT_ACCEPT": "a IN (1, 2)"}, {}).accept == ("a IN (1, 2)",)


def test_a_path_starts_at_the_files_folder_and_a_flags_at_the_working_directory(file):
    file.write_text('accept = ["*"]\nquarantine = "refused.xml"')
    assert load(file, {}, {}).quarantine == file.parent / "refused.xml"
    assert load(file, {}, {"quarantine": "here.xml"}).quarantine == Path.cwd() / "here.xml"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_file_is_read_however_an_editor_saved_it(file, encoding, line_end):
    file.write_bytes(f'# a comment{line_end}name = "Zürich"{line_end}'.encode(encoding))
    assert load(file, {}, {}).name == "Zürich"


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('lisen = "x"', "lisen: unknown key; did you mean listen?"),
        ("[limits]\npendng = 1", "limits.pendng: unknown key; did you mean pending?"),
        ('[topics.a]\nkeys = ["id"]', "unknown key; did you mean key? If not, it belongs under [limits]"),
        ('[topic.a]\nkey = ["id"]', "topic: unknown key; did you mean topics?"),
        ('[[sources]]\ntopics = "a"', "did you mean topic? If not, it belongs at the top"),
        ('retain = "lots"', "retain: expected a size such as 256MiB, got 'lots'"),
        ('retain = "10m"', "retain: expected a size"),
        ('retain_for = "6M"', "retain_for: expected a duration"),
        ('retain = "9999999999TiB"', "retain: expected a size"),
        ('http = "localhost"', "http: expected a port"),
        ('[[feeds]]\nlisten = "localhost"', "feeds[0].listen: expected a port"),
        ("retain = true", "retain: expected a size"),
        ('[[sources]]\nurl = "file:"', "sources[0].url: expected a URL"),
        ("retain_for = -1", "retain_for: expected a duration"),
        ("threads = 0", "threads: expected a whole number >= 1"),
        ('parent = ["a:1", "b:99999"]', "parent[1]: expected HOST:PORT"),
        ('listen = "0.0.0.0:7374"', "listen: 0.0.0.0:7374 is beyond loopback"),
        ("mirror = true", "mirror: needs a parent"),
        ('name = "two words"', "name: expected one word"),
        ('[limits]\ndata_dir = "state"', "limits.data_dir: unknown key; it belongs at the top of the file"),
        ('message_size = "1MiB"', "message_size: unknown key; it belongs under [limits]"),
        ('[[sources]]\nunique = ["*"]', "sources[0].unique: unknown key; it belongs under [topics.NAME]"),
        ('[topics.rail.north]\nunique = ["*"]', 'needs quotes, as in [topics."rail.north"]'),
        ('[sources]\nurl = "file:a"', "sources: expected tables, each headed [[sources]]"),
        ('[destinations]\nurl = "file:a"', "destinations.url: expected a table, headed [destinations.NAME]"),
        ("[[limits]]", "limits: expected a table, headed [limits]"),
        ("[[sources]]", "sources[0].url: is missing"),
        ('[users.ann]\nadmin = "yes"', "users.ann.admin: expected true or false, got text"),
        ("http = true", "http: expected HOST:PORT"),
        ('data_dir = ""', "data_dir: expected a path"),
        ('data_dir = "~nobody-at-all/state"', "a home folder that does not exist"),
        (r"data_dir = 'C:\state'", "looks like a Windows path"),
        (r'data_dir = "C:\temp"', "looks like a Windows path"),
        ('data_dir = "C:/state"', "looks like a Windows path"),
        ("[[sources]]\nurl = 'file:logs\\app.log'", "looks like a Windows path"),
        ('[[sources]]\nurl = "file:///C:/app.log"', "looks like a Windows path"),
        ('data_dir = "C:\\Users"\n', "a backslash is an escape"),
        ("listen = 127.0.0.1:7374\n", "need quotes"),
        ("name = “edge”\n", "use straight quotes"),
        ('name =\N{NO-BREAK SPACE}"edge"\n', "no-break"),
        ("mirror = True\n", "write true or false"),
        ("name = ", "broker.toml: Invalid value"),
    ],
)
def test_an_error_names_its_key(file, text, error):
    file.write_text(text)
    with pytest.raises(ConfigError) as raised:
        load(file, {}, {})
    assert error in str(raised.value)


def test_one_text_stands_for_a_list_of_it_in_any_table(file):
    file.write_text('[users.ann]\ntoken_env = "T"\npublish = "quotes"\n[topics.quotes]\nunique = "/q/id"')
    config = load(file, {}, {})
    assert (config.users["ann"].publish, config.topics["quotes"].unique) == (("quotes",), ("/q/id",))


def test_a_variable_may_start_at_the_home_folder():
    assert load(None, {"SESHAT_DATA_DIR": "~/state"}, {}).data_dir == Path.home() / "state"


def test_quantities_are_read_as_people_write_them():
    assert [Size.parse(text) for text in (512, "2 KiB", "1.5kb", "3mib")] == [512, 2048, 1500, 3 << 20]
    assert [Duration.parse(text) for text in (2.5, "250ms", "10m", "1d")] == [2.5, 0.25, 600, 86_400]
    assert [str(Address.parse(text)) for text in ("root", "[::1]:80")] == ["root:7374", "[::1]:80"]


def test_a_mistake_at_the_start_is_one_line_and_exit_2(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        for args, cause in [
            (["--listen", f"{HOST}:{taken.getsockname()[1]}"], "Address already in use"),
            (["--config", tmp_path / "absent.toml"], "absent.toml: No such file"),
            (["--accept", "a ="], "accept: column 4"),
            (["--accept", "*", "--quarantine", tmp_path / "absent/q.xml"], "quarantine: "),
        ]:
            done = cli("serve", *args)
            (line,) = done.stderr.decode().splitlines()
            assert (done.returncode, cause in line) == (2, True), line


def test_the_slower_path_is_mentioned_once(serve):
    broker = serve(env={"SESHAT_SCANNER": "lxml"})
    reader = broker.subscriber("a = 1")
    broker.publish([b"<a>2</a>", b"<a>1</a>"])
    assert reader.bodies(1) == [b"<a>1</a>"]
    assert (broker.stats()["scanner"], broker.log.count("slower path")) == ("lxml", 1)


def test_a_misspelt_unique_field_causes_one_warning(serve):
    broker = serve(config='[topics.default]\nunique = ["@number"]')
    assert [broker.publish([b"<m n='1'/>"])["accepted"] for _ in range(2)] == [1, 1]
    assert broker.log.count("lack a field of unique") == 1


def test_an_embedded_broker_leaves_standard_output_alone():
    program = """
import asyncio, logging
from seshat.broker import Broker
async def main():
    async with Broker(listen="127.0.0.1:0"): pass
logging.basicConfig(level=logging.INFO)
asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout == "" and "INFO:seshat.broker:event='listening'" in done.stderr
