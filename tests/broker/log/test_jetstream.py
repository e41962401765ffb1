"""What only a shared log does. One NATS server is enough for these; test_cluster.py has three."""

import asyncio
import base64
import hashlib
import itertools
import json
import random
import signal
import ssl
import subprocess
import sys

import nkeys
import pytest
import trustme

from seshat.broker.common.errors import ConfigError
from seshat.broker.common.logger import Throttle
from seshat.broker.config import make_config
from seshat.broker.log import log_for
from seshat.broker.log.jetstream import connection, store
from seshat.broker.log.jetstream.connection import NatsConnection, TemporaryError
from seshat.broker.log.jetstream.fairness import WriteClaims
from seshat.broker.log.jetstream.stream import NOT_CREATED_YET, OVERLAP, ApiError, StreamApi
from seshat.broker.log.stored import chain
from seshat.broker.log.stored import log as stored
from seshat.overlay.envelope import Ticket
from seshat.overlay.stream import Fetch, Locate
from support.brokers import HOST, free_port, readings
from support.logs import in_loop, until
from support.nats import Cluster, nats_relay

pytestmark = pytest.mark.parametrize("roots", ["jetstream"], indirect=True)

UNIQUE = {"topics": {"default": {"unique": ["n"]}}}


@pytest.fixture
def deaf(monkeypatch):
    """Roots learn of each other's records only when they have to."""
    monkeypatch.setattr(WriteClaims, "receive", lambda self, data: None)
    monkeypatch.setattr(stored, "TICK", 60)


@in_loop
async def test_busy_roots_all_get_to_write_and_deliver_one_order(roots):
    async def publish(root, first, size):
        for number in range(first, first + 15):
            assert (await root.publish(readings([number], size))).accepted == 1

    async def chatter(root):
        while not others.done():
            await root.publish([b"<chatter/>"])

    busy, *rest = await roots.start_together(3)
    others = asyncio.gather(publish(rest[0], 0, 100_000), publish(rest[1], 100, 0))
    await asyncio.gather(others, chatter(busy))
    await asyncio.gather(*(root.ask(Locate()) for root in (busy, *rest)))
    assert len({root.log.info for root in (busy, *rest)}) == 1
    assert busy.delivered == rest[0].delivered == rest[1].delivered
    assert len(busy.delivered) - busy.bodies.count(b"<chatter/>") == 30


@in_loop
async def test_a_stream_that_another_root_is_still_making_is_not_read(roots, monkeypatch):
    async def half_made(self, subject, *args, **options):
        verbs.append(subject.split(".")[3:-1])
        answer = await request(self, subject, *args, **options)
        return (
            json.dumps(json.loads(answer) | {"created": NOT_CREATED_YET}).encode()
            if len(verbs) < 3
            else answer
        )

    await roots.start()
    await roots.close()
    request, verbs = NatsConnection.request, []
    monkeypatch.setattr(NatsConnection, "request", half_made)
    monkeypatch.setattr(store, "RETRY", 0)
    await roots.start()
    assert verbs[:4] == [["INFO"]] * 3 + [["MSG", "GET"]]


@in_loop
async def test_a_stream_that_overlaps_only_with_itself_is_used(roots, monkeypatch):
    async def raced(self, verb, *args, **request):
        answer = await call(self, verb, *args, **request)
        if verb == "CREATE":
            raise ApiError(OVERLAP, "subjects overlap with an existing stream")
        return answer

    call = StreamApi._call
    monkeypatch.setattr(StreamApi, "_call", raced)
    assert (await (await roots.start()).publish([b"<a/>"])).accepted == 1


@in_loop
async def test_subjects_that_another_stream_has_are_refused(roots, nats):
    name = roots.settings["log"].rpartition("/")[2]
    nats.servers[0].request(f"$JS.API.STREAM.CREATE.{name}x", name=f"{name}x", subjects=[f"seshat.{name}.>"])
    with pytest.raises(ConfigError, match="subjects overlap"):
        await roots.start()


@in_loop
async def test_a_start_that_is_cancelled_stops_at_whatever_step_it_is(roots):
    for steps in range(0, 150, 3):
        start = asyncio.create_task(roots.start())
        for _ in range(steps):
            await asyncio.sleep(0)
        if start.cancel():
            await asyncio.wait([start])
            assert start.cancelled(), steps
        await roots.close()


@in_loop
async def test_a_closed_log_does_not_dial_again_for_a_late_reader(roots, monkeypatch):
    monkeypatch.setattr(chain, "TAIL_SIZE", 1)
    root = await roots.start()
    for number in range(2):
        await root.publish(readings([number]))
    await roots.close()
    answer = root.ask(Fetch(root.log.first))
    await until(lambda: len(asyncio.all_tasks()) == 1)
    assert not answer.done()


@in_loop
async def test_closing_is_prompt_and_leaves_no_task_when_the_server_reads_no_more(roots, tmp_path):
    with Cluster(tmp_path, size=1) as cluster:
        root = await roots.start(log=cluster.url())
        cluster.servers[0].process.send_signal(signal.SIGSTOP)
        held = root.publish(readings([0], size=8 << 20))
        assert not (await asyncio.wait([held], timeout=0.3))[0]
        async with asyncio.timeout(5):
            await roots.close()
            await until(lambda: len(asyncio.all_tasks()) == 1)


@in_loop
async def test_a_fence_takes_in_what_another_root_has_acknowledged(roots, deaf):
    one, other = await roots.start(), await roots.start()
    last = (await one.publish(readings(range(3)))).position
    assert (await other.ask(Locate())).first == last + 1
    assert other.delivered == one.delivered


@in_loop
async def test_tickets_and_keys_hold_at_a_root_that_had_not_seen_them(roots, deaf):
    one, other = await roots.start(**UNIQUE), await roots.start(**UNIQUE)
    sent = [b"<keyless/>"], "default", Ticket("o", 1, 1)
    assert await one.publish(*sent) == await other.publish(*sent)
    await one.publish(readings([1]))
    assert (await other.publish(readings([1, 2]))).duplicates == 1
    assert other.bodies == [b"<keyless/>", *readings([1, 2])]


@in_loop
async def test_a_root_that_fell_out_of_the_log_reports_the_gap_and_still_knows_the_keys(roots):
    writer, slow = await roots.start(retain="100KiB", **UNIQUE), await roots.start(**UNIQUE)
    await writer.ask(Locate())
    slow.root.pause()
    for number in range(20):
        await writer.publish(readings([number], size=50_000))
    await until(lambda: writer.log.first == writer.delivered[17][0])  # or more would go while it reads
    slow.root.resume()
    await slow.ask(Locate())
    assert slow.delivered == writer.delivered[17:]
    assert [last for _, last in slow.gaps] == [slow.delivered[0][0] - 1]
    assert (await slow.publish(readings([0]))).duplicates == 1


@in_loop
async def test_a_server_that_misreads_causes_no_gap(roots, monkeypatch):
    async def skipping(self, sequence):
        return await record_from(self, sequence + 2) or await record_from(self, sequence)

    async def forgetful(self, sequence):
        return (
            await message(self, sequence) if sequence <= store.PIPELINE_DEPTH + 5 or next(answers) else None
        )

    monkeypatch.setattr(chain, "TAIL_SIZE", 1)
    monkeypatch.setattr(stored, "RETRY", 0)
    root, record_from, message = await roots.start(), StreamApi.record_from, StreamApi.message
    for number in range(20):
        await root.publish(readings([number], size=40_000))
    answers = itertools.cycle([False] + [True] * 12)
    monkeypatch.setattr(StreamApi, "record_from", skipping)
    monkeypatch.setattr(StreamApi, "message", forgetful)
    assert await root.replay(root.log.first) == (root.delivered, [])


@pytest.mark.parametrize("size", [0, 40_000])
@in_loop
async def test_a_record_that_the_server_should_have_refused_does_not_count(roots, monkeypatch, deaf, size):
    async def unchecked(self, data, previous):
        return self._checked(await self._connection.request(self.records, data)).seq

    monkeypatch.setattr(StreamApi, "add_record", unchecked)
    monkeypatch.setattr(chain, "TAIL_SIZE", 1)
    all_roots = [await roots.start() for _ in range(3)]
    for number in range(0, 15, 3):
        await asyncio.gather(
            *(root.publish(readings([number + n], size)) for n, root in enumerate(all_roots))
        )
    await asyncio.gather(*(root.ask(Locate()) for root in all_roots))
    delivered = all_roots[0].delivered
    assert sorted(all_roots[0].bodies) == sorted(readings(range(15), size))
    assert all(root.delivered == delivered and not root.gaps for root in all_roots)
    late = await roots.start()
    for at, (position, _) in reversed(list(enumerate(delivered))):
        assert (await late.replay(position)) == (delivered[at:], [])


@pytest.mark.parametrize("landed", [True, False])
@in_loop
async def test_an_append_that_got_no_answer_is_stored_once(roots, monkeypatch, deaf, landed):
    async def unanswered(self, data, previous):
        monkeypatch.setattr(StreamApi, "add_record", add_record)
        if landed:
            await add_record(self, data, previous)
        await other.publish([b"<meanwhile/>"])
        raise TemporaryError("no answer")

    root, other, add_record = await roots.start(), await roots.start(), StreamApi.add_record
    await root.ask(Locate())
    monkeypatch.setattr(StreamApi, "add_record", unanswered)
    assert (await root.publish([b"<once/>"])).accepted == 1
    await root.ask(Locate())
    assert root.bodies == [b"<once/>", b"<meanwhile/>"][:: 1 if landed else -1]


@in_loop
async def test_old_checkpoints_and_evicted_records_leave_the_stream(roots, nats, monkeypatch):
    def size():
        return nats.info(roots.settings["log"].rpartition("/")[2])["state"]["bytes"]

    monkeypatch.setattr(chain.Chain, "needs_checkpoint", property(lambda self: self._to_replay > 0))
    root = await roots.start(**UNIQUE)
    await root.publish(readings(range(10_000)))
    await until(lambda: root.log._chain.checkpoint_size > 160_000)
    before = size()
    for _ in range(10):
        await root.publish([b"<a/>"])
        await until(lambda: not root.log._chain.needs_checkpoint)
    await until(lambda: size() < before + 50_000)
    await roots.restart(retain_for="1ms")
    await until(lambda: size() < 2000)


@in_loop
async def test_without_its_server_publishers_are_held_then_told_and_it_mends(roots, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "REFRESH_TIMEOUT", 0.1)
    with Cluster(tmp_path, size=1) as cluster:
        root, (server,) = await roots.start(log=cluster.url()), cluster.servers
        server.kill()
        held = root.publish([b"<held/>"])
        assert not (await asyncio.wait([held], timeout=0.3))[0]
        server.start()
        assert (await held).accepted == 1
        server.kill()
        monkeypatch.setattr(store, "QUORUM_TIMEOUT", 0.1)
        assert "Connection refused" in (await root.publish([b"<refused/>"])).failure
        assert (await root.ask(Locate())).last == root.log.head
        server.start()
        await root.publish([b"<again/>"])
        assert root.bodies == [b"<held/>", b"<again/>"]


@in_loop
async def test_a_small_max_payload_is_kept_to(roots, tmp_path):
    with Cluster(tmp_path, size=1, config="max_payload: 8192") as cluster:
        url, messages = cluster.url(), readings(range(3), size=100_000)
        await (await roots.start(log=url)).publish(messages)
        replayed, _ = await (await roots.restart(log=url)).replay(0)
        assert [body for _, body in replayed] == messages


@pytest.mark.parametrize(
    ("description", "complaint"),
    [("orders", "is not a seshat-broker log"), ("seshat-broker log, format 3", "has format 3")],
)
@in_loop
async def test_a_foreign_or_newer_stream_is_refused_untouched(roots, nats, description, complaint):
    name = roots.settings["log"].rpartition("/")[2]
    nats.servers[0].request(f"$JS.API.STREAM.CREATE.{name}", name=name, description=description)
    before = nats.info(name)
    with pytest.raises(ConfigError, match=f"log: the stream {name} {complaint}"):
        await roots.start()
    assert all(nats.info(name)[part] == before[part] for part in ("config", "state"))


@in_loop
async def test_a_stream_of_format_1_keeps_its_messages_and_settings_and_becomes_format_2(roots, nats):
    name, before = roots.settings["log"].rpartition("/")[2], await roots.start()
    await before.publish([b"<kept/>"])
    current = nats.info(name)["config"] | {"max_bytes": 1 << 30}
    older = current | {"description": "seshat-broker log, format 1"}
    assert nats.servers[0].request(f"$JS.API.STREAM.UPDATE.{name}", **older)["config"] == older
    assert await (await roots.restart()).replay(before.log.first) == (before.delivered, [])
    assert nats.info(name)["config"] == current and current["description"].endswith("format 2")


@in_loop
async def test_a_password_over_tls(roots, tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "nats.pem")
    config = f'tls {{cert_file: "{pem}", key_file: "{pem}"}}\nauthorization {{user: ann, password: "p@ss"}}'
    with Cluster(tmp_path, size=1, config=config) as cluster:
        url, tls = cluster.url(scheme="tls"), {"ca": ca}
        monkeypatch.setenv("NATS_PASSWORD", "p@ss")
        root = await roots.start(log=url, tls=tls, log_user="ann", log_token_env="NATS_PASSWORD")
        assert (await root.publish([b"<a/>"])).accepted == 1
        assert (await roots.start(log=url.replace("//", "//ann:p%40ss@"), tls=tls)).log.info == root.log.info
        with pytest.raises(ConfigError, match="Authorization Violation") as refusal:
            await roots.start(log=url.replace("//", "//ann:wrong@"), tls=tls)
        assert "wrong" not in str(refusal.value)
        with pytest.raises(ConfigError, match="certificate verify failed"):
            await roots.start(log=url, log_user="ann", log_token_env="NATS_PASSWORD")
        await roots.close()


@in_loop
async def test_a_server_that_wants_the_handshake_first_is_found_out(roots, nats, tmp_path, monkeypatch):
    monkeypatch.setitem(connection.OPTIONS, "connect_timeout", 0.5)
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert(HOST).configure_cert(context)
    async with nats_relay(nats.servers[0], tls=context) as port:
        root = await roots.start(log=f"tls://{HOST}:{port}/first", tls={"ca": ca})
        assert (await root.publish([b"<a/>"])).accepted == 1
        with pytest.raises(ConfigError, match="certificate verify failed"):
            await roots.start(log=f"tls://{HOST}:{port}/first")
        await roots.close()


@pytest.mark.parametrize("retain", ["40MiB", "10GiB"])
@in_loop
async def test_an_account_that_requires_max_bytes_gets_a_limit_that_the_log_keeps_within(
    roots, tmp_path, retain
):
    config = """
        accounts {A {jetstream {max_bytes_required: true, max_file: 100MB}, users: [{user: a, password: b}]}}
        no_auth_user: a
    """
    with Cluster(tmp_path, size=1, config=config) as cluster:
        root = await roots.start(log=cluster.url("small"), retain=retain)
        assert cluster.info("small")["config"]["max_bytes"] == 80 << 20
        receipts = await asyncio.gather(*(root.publish(readings([n], size=1 << 20)) for n in range(120)))
        assert [receipt.accepted for receipt in receipts] == [1] * 120
        assert await root.replay(root.delivered[-20][0]) == (root.delivered[-20:], [])
        await roots.close()


@in_loop
async def test_through_a_busy_servers_errors_every_message_is_stored_once(roots, nats, monkeypatch):
    def fault(subject):
        if chance.random() < 0.3 and subject.endswith(".records"):
            return chance.choice([10163, 10164, 10167]), chance.choice([None, 0, 0.02])
        return (10167, None) if chance.random() < 0.03 else None

    async def publish(root, numbers):
        for number in numbers:
            assert (await root.publish(readings([number], size=40_000 * (number % 5 == 0)))).accepted == 1

    monkeypatch.setattr(stored, "RETRY", 0.01)
    monkeypatch.setattr(store, "RETRY", 0.01)
    chance = random.Random(16)
    async with nats_relay(nats.servers[0], fault) as port:
        pair = [await roots.start(log=f"nats://{HOST}:{port}/busy") for _ in range(2)]
        await asyncio.gather(publish(pair[0], range(60)), publish(pair[1], range(60, 120)))
        await asyncio.gather(*(root.ask(Locate()) for root in pair))
        await roots.close()
    assert len(pair[0].bodies) == len(set(pair[0].bodies)) == 120
    late = await roots.start(log=nats.url("busy"))
    assert await late.replay(late.log.first) == (pair[0].delivered, []) == (pair[1].delivered, pair[1].gaps)


@pytest.mark.parametrize("landed", [True, False])
@in_loop
async def test_a_final_error_is_reported_only_if_no_earlier_attempt_was_stored(roots, nats, landed):
    def fault(subject):
        return faults.pop(0) if faults and subject.endswith(".records") else None

    faults = []
    async with nats_relay(nats.servers[0], fault) as port:
        root = await roots.start(log=f"nats://{HOST}:{port}/final-{landed}")
        faults += [(10164, 0 if landed else None), *[(10167, None)] * 5, (10077, None)]
        receipt = await root.publish([b"<a/>"])
        await root.ask(Locate())
        await roots.close()
    assert (receipt.accepted, len(root.delivered), bool(receipt.failure)) == (landed, landed, not landed)


def key_pair(prefix):
    seed = nkeys.encode_seed(bytes([prefix]) * 32, prefix)
    return nkeys.from_seed(bytearray(seed)), seed.decode()


def jwt(issuer, subject, **nats):
    def part(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "iat": 1}
    claims |= {"jti": hashlib.sha256(subject.public_key).hexdigest(), "nats": {**nats, "version": 2}}
    text = part(b'{"typ":"JWT","alg":"ed25519-nkey"}') + b"." + part(json.dumps(claims).encode())
    return (text + b"." + part(issuer.sign(text))).decode()


@pytest.mark.parametrize("kind", ["seed", "creds"])
@in_loop
async def test_credentials_from_a_file(roots, tmp_path, kind):
    (user, seed), file = key_pair(nkeys.PREFIX_BYTE_USER), tmp_path / "root.creds"
    config, text = f"authorization {{users: [{{nkey: {user.public_key.decode()}}}]}}", seed
    if kind == "creds":
        operator, account = key_pair(nkeys.PREFIX_BYTE_OPERATOR)[0], key_pair(nkeys.PREFIX_BYTE_ACCOUNT)[0]
        system = nkeys.from_seed(bytearray(nkeys.encode_seed(b"s" * 32, nkeys.PREFIX_BYTE_ACCOUNT)))
        free = dict.fromkeys(["subs", "data", "payload"], -1)
        limits = free | dict.fromkeys(["conn", "disk_storage", "streams"], -1)
        accounts = {
            account.public_key.decode(): jwt(operator, account, type="account", limits=limits),
            system.public_key.decode(): jwt(operator, system, type="account"),
        }
        config = f"""
            operator: {jwt(operator, operator, type="operator")}
            system_account: {system.public_key.decode()}
            resolver: MEMORY
            resolver_preload: {json.dumps(accounts)}
        """
        text = f"-----BEGIN NATS USER JWT-----\r\n{jwt(account, user, type='user', **free)}\r\n\r\n{seed}\r\n"
    with Cluster(tmp_path, size=1, config=config) as cluster:
        file.write_text(text)
        root = await roots.start(log=cluster.url(), log_credentials=file)
        assert (await root.publish([b"<a/>"])).accepted == 1
        file.write_text("my notes")
        with pytest.raises(ConfigError, match=r"log_credentials: .* is neither"):
            await roots.start(log=cluster.url(), log_credentials=file)
        await roots.close()


@pytest.mark.parametrize(
    "url",
    ["nats://u:hidden@a", "nats://a/", "http://a/s", "nats://a,tls://b/s", "nats://a/s.t", "nats://a:x/s"],
)
def test_a_bad_address_is_refused_without_being_shown(roots, url):
    with pytest.raises(ConfigError, match="log: expected servers") as refusal:
        make_config({"log": url})
    assert "hidden" not in str(refusal.value)


def test_a_missing_extra_says_what_to_install(roots, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("seshat.broker.log.jetstream", "nats."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "nats", None)
    with pytest.raises(ConfigError, match=r"pip install 'seshat-broker\[jetstream\]'"):
        log_for(make_config(roots.settings), None, Throttle())


def test_a_root_that_waits_for_its_servers_can_be_stopped(roots):
    nowhere = f"nats://{HOST}:{free_port()}/s"
    command = ["seshat-broker", "serve", "--listen", f"{HOST}:0", "--log", nowhere]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as broker:
        assert "waiting for JetStream" in broker.stderr.readline()
        broker.send_signal(signal.SIGTERM)
        assert broker.wait(5) == 0 and "Traceback" not in broker.stderr.read()
