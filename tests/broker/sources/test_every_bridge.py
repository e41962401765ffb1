"""What all the sources that connect to another messaging system have in common."""

import asyncio
import re
import subprocess
import sys
import threading

import pytest

from seshat.broker import Broker
from seshat.broker.common.errors import ConfigError
from support.brokers import HOST, free_port, wait_for
from support.sources import Upstream, source, state_of

SCHEMES = ("kafka", "mqtt", "stomp", "nats", "ws")


def test_a_server_that_is_down_is_one_line_without_secrets_and_does_not_delay_the_end(serve):
    port = free_port()
    config = "".join(source(f"{each}://ann@{HOST}:{port}/a-secret", password_env="WORD") for each in SCHEMES)
    broker = serve(config=config, env={"WORD": "a-secret-word"})
    for number in range(len(SCHEMES)):
        assert "Connection refused" in state_of(broker, number, state="down")["reason"]
    assert "secret" not in str(broker.stats()) + broker.log
    broker.process.terminate()
    assert broker.process.wait(5) == 0
    assert len([line for line in broker.log.splitlines() if '"info"' not in line]) == len(SCHEMES)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_server_that_never_answers_is_down_and_is_tried_again(serve, upstream, scheme):
    options = {"options": {"api.version.request.timeout.ms": 200}} if scheme == "kafka" else {}
    broker = serve(
        config='limits.handshake_timeout = "200ms"\n' + source(f"{scheme}://{upstream.address}/t", **options)
    )
    upstream.accept()
    assert re.search(
        "no answer|not answer|silent|brokers are down",
        state_of(broker, state="down")["reason"],
        re.IGNORECASE,
    )
    upstream.accept()


def test_sources_that_stop_while_they_connect_leave_no_task_or_thread():
    async def run():
        with Upstream() as mute:
            sources = [{"url": f"{scheme}://{mute.address}/t"} for scheme in SCHEMES]
            async with Broker(listen=f"{HOST}:0", sources=sources):
                for _ in SCHEMES:
                    await asyncio.to_thread(mute.accept)
            await asyncio.sleep(0)
            return asyncio.all_tasks() - {asyncio.current_task()}

    threads = set(threading.enumerate())
    assert asyncio.run(run()) == set()
    wait_for(lambda: set(threading.enumerate()) <= threads)


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"url": "kafka://HOST"}, "url: expected kafka://HOST:PORT/TOPIC"),
        (
            {"url": "kafka://HOST/t", "options": {"sesion.timeout.ms": 1}},
            'options: No such configuration property: "sesion',
        ),
        (
            {"url": "kafka://HOST/t", "options": {"enable": {"auto.offset.store": True}}},
            "before the root has them",
        ),
        ({"url": "kafka://HOST/t", "start": "now"}, "start: invalid"),
        (
            {"url": "kafka://HOST/t", "password_env": "UNSET"},
            "password_env: the environment variable UNSET is not set",
        ),
        ({"url": "kafka://HOST/t", "token_env": "PATH"}, "sasl.oauthbearer.token.endpoint.url"),
        ({"url": "mqtt://HOST"}, "url: expected a topic filter"),
        ({"url": "mqtt://HOST/a/#/b"}, "url: expected a topic filter"),
        ({"url": "mqtt://HOST/a", "start": "earliest"}, "start: is not for a mqtt: URL"),
        ({"url": "stomp://HOST"}, "url: expected stomp://"),
        ({"url": "stomp://HOST/topic/a", "options": {"heart-beat": 5}}, "options.heart-beat: expected two"),
        ({"url": "nats://HOST/a%20b"}, "url: expected nats://"),
        ({"url": "ws://HOST", "headers": {"A": "b\r\nC: d"}}, "headers: 'A' needs"),
        ({"url": f"udp://{HOST}"}, "url: expected a port"),
        ({"url": "udp://HOST?device=lo"}, "url: the URL has an unknown option"),
    ],
)
def test_a_bad_setting_is_named_before_the_broker_starts(keys, error):
    async def start():
        url = keys["url"].replace("HOST", f"{HOST}:{free_port()}")
        async with Broker(listen=f"{HOST}:0", sources=[keys | {"url": url}]):
            pass

    with pytest.raises(ConfigError, match=rf"^sources\[0\]\..*{re.escape(error)}"):
        asyncio.run(start())


WITHOUT_LIBRARIES = """
import sys
sys.modules.update(dict.fromkeys(["confluent_kafka", "paho", "stomp", "nats"]))
from seshat.broker.cli.main import main
main()
"""


@pytest.mark.parametrize("scheme", SCHEMES[:4])
def test_a_missing_extra_names_the_command_that_brings_it(tmp_path, scheme):
    (file := tmp_path / "broker.toml").write_text(source(f"{scheme}://{HOST}:{free_port()}/t"))
    command = [sys.executable, "-c", WITHOUT_LIBRARIES, "serve", "--config", file, "--listen", f"{HOST}:0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 2 and f"pip install 'seshat-broker[{scheme}]'" in done.stderr
