"""A root whose log is on three JetStream replicas, beside publishing to those servers directly."""

import asyncio
from contextlib import ExitStack
from importlib.metadata import version

from nats.aio.client import Client

from ..data.quotes import QUERY, selective
from ..figures import Target
from ..measuring import Bench, Measure, Side, expect, repeated
from ..rig.jetstream import SUBJECT, create_stream, jetstream
from ..rig.load import filtering
from ..rig.servers import seshat
from ..rig.wires import route


def run(bench: Bench) -> None:
    workload, seconds = selective(), bench.seconds(0.4)
    with jetstream(bench, servers=3) as servers, ExitStack() as stack:
        if not servers:
            return
        bench.findings.versions.add(f"nats-py {version('nats-py')}")
        create_stream(servers)
        urls = [f"nats://{server.address}" for server in servers]
        root = stack.enter_context(seshat(bench, f"--log={','.join(urls)}/seshat"))
        ours = filtering(route(stack, root.port, root.port, [QUERY.text]), workload, seconds)
        runner, client = stack.enter_context(asyncio.Runner()), Client()
        runner.run(client.connect(urls))
        stack.callback(lambda: runner.run(client.close()))
        for name, at_once in (("nats-py, each awaited", 1), ("nats-py, 500 in flight", 500)):
            theirs = _one_by_one(runner, client, workload.messages, at_once, seconds)
            peer = Side(name, theirs, is_peer=True)
            bench.measure("Three replicas", ours, peer, target=Target(least=3), peak=root.peak_memory)


def _one_by_one(
    runner: asyncio.Runner, client: Client, messages: list[bytes], at_once: int, seconds: float
) -> Measure:
    stream = client.jetstream(timeout=60)

    async def publish(share: list[bytes]) -> list[int]:
        return [(await stream.publish(SUBJECT, message)).seq for message in share]

    async def step() -> int:
        shares = await asyncio.gather(*(publish(messages[start::at_once]) for start in range(at_once)))
        expect("messages stored", len({number for share in shares for number in share}), len(messages))
        return len(messages)

    return repeated(lambda: runner.run(step()), seconds)
