import subprocess

import pytest

from support.access import Authority, token_of, users
from support.brokers import HOST, Endpoint, free_port, readings
from support.compiled import compiled_sources
from support.containers import PROJECT, container, docker, succeeds

pytestmark = [pytest.mark.docker, pytest.mark.timeout(900)]


def shell(image, script):
    return docker("run", "--rm", "--entrypoint", "sh", image, "-c", script).split()


def test_it_runs_as_a_user_who_can_change_only_the_data(image):
    assert shell(image, "id -u; find /data /opt /usr /etc -writable ! -type l || true") == ["10001", "/data"]


def test_it_holds_every_compiled_module_and_no_compiler(image):
    compilers = r"-name cc1 -o -name cc -o -name '*-gcc' -o -name gcc ! -type d -o -name Cython"
    assert shell(image, f"find /usr /opt {compilers}") == []
    built = shell(image, "cd /opt/seshat/lib/*/site-packages/seshat; find * -name '*.so'")
    assert sorted(name.split(".")[0] for name in built) == sorted(
        str(path.relative_to(PROJECT).with_suffix("")) for path in compiled_sources()
    )


def test_it_is_not_open_to_all_unless_asked(image):
    done = subprocess.run(["docker", "run", "--rm", image], capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "needs [users] or allow_anonymous" in done.stderr


def test_it_serves_compiled_and_says_goodbye_on_sigterm(image):
    broker = Endpoint(free_port())
    with container("--publish", f"{broker.address}:7374", image, "serve", "--allow-anonymous") as running:
        running.healthy()
        assert broker.stats()["scanner"] == "compiled"
        reader = broker.subscriber("n > 7")
        broker.publish(readings(range(10)))
        assert running.stop() == 0
        assert reader.bodies(2) == readings([8, 9])
        assert reader.line().startswith("-BYE shutdown")
        broker.hang_up()


def test_the_health_check_passes_users_and_tls_quietly_but_not_a_frozen_broker(image, tmp_path):
    authority, broker = Authority(tmp_path), Endpoint(free_port())
    (tmp_path / "broker.toml").write_text(f'[tls]\ncert = "{authority.issue("cert").name}"\n' + users(ops={}))
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755)
    options = ["--volume", f"{tmp_path}:/config:ro", "--publish", f"{HOST}:{broker.port}:9000"]
    options += ["--env", "SESHAT_LISTEN=0.0.0.0:9000", "--env", "SESHAT_CONFIG=/config/broker.toml"]
    with container(*options, image) as running:
        _, *check = running.healthy().details["Config"]["Healthcheck"]["Test"]
        authority.connect(broker).ok(f"AUTH ops {token_of('ops')}")
        broker.hang_up()
        assert succeeds("docker", "exec", running.name, *check)
        assert "warning" not in running.log
        docker("kill", "--signal", "STOP", running.name)
        assert not succeeds("docker", "exec", running.name, *check)
