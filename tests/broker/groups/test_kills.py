"""Members and brokers are killed at random, while keyed messages are published, acknowledged and rejected."""

import random
from collections import defaultdict

import pytest

from support.brokers import wait_for
from support.groups import ack, answer, arrived, listed

KEYED = '[topics.jobs]\nkey = ["/job/@key"]\n'
GROUP = "--group g --topic jobs --ack-wait 1h --attempts 3 --prefetch {} wanted = yes"
STEPS, KILLS = 400, 4


class Trial:
    """Drives the members, and checks each message that one of them is given."""

    def __init__(self, chance, root, broker):
        self.chance, self.root, self.broker = chance, root, broker
        self.members = {}  # what each holds
        self.keys = {}  # of every match, by its position
        self.answered = set()  # acknowledged, with a reply
        self.in_doubt = set()  # acknowledged just before a kill, and not seen since
        self.seen = defaultdict(list)  # the positions of each key, as they came

    def publish(self):
        jobs = [
            (self.chance.choice("aaabcd-"), self.chance.random() < 0.8)
            for _ in range(self.chance.randint(1, 6))
        ]
        bodies = [
            f"<job {'' if key == '-' else f'key={key!r}'} wanted='{'yes' if wanted else 'no'}'/>".encode()
            for key, wanted in jobs
        ]
        last = self.root.publish(bodies, "jobs")["position"]
        for position, (key, wanted) in enumerate(jobs, last - len(jobs) + 1):
            if wanted:
                self.keys[position] = None if key == "-" else key

    def join(self):
        if len(self.members) < 4:
            self.members[self.broker.subscriber(GROUP.format(self.chance.choice([1, 3, 20])))] = []

    def receive(self, member):
        for message in arrived(member):
            assert message.position not in self.answered, "it came again after its ACK was answered"
            self.in_doubt.discard(message.position)
            if key := self.keys[message.position]:
                self.seen[key].append(message.position)
            self.members[member].append(message)
        assert not member.notices
        held = [self.keys[each.position] for messages in self.members.values() for each in messages]
        assert all(held.count(key) == 1 for key in held if key), "two of one key are being worked on"

    def some_of(self, member):
        self.receive(member)
        held = self.members[member]
        self.chance.shuffle(held)
        count = self.chance.randint(1, 10)
        chosen, held[:] = held[:count], held[count:]
        return chosen

    def acknowledge(self, member):
        if chosen := self.some_of(member):
            self.answered.update(message.position for message in ack(member, chosen))

    def reject(self, member):
        if chosen := self.some_of(member):
            assert answer(member, "NACK", chosen) == "+OK"

    def kill_member(self, member):
        self.receive(member)
        del self.members[member]
        member.close()

    def kill_broker(self):
        """Kills the group's broker with ACKs on their way."""
        for member, chosen in [(member, self.some_of(member)) for member in self.members]:
            self.in_doubt.update(message.position for message in chosen)
            member.send("".join(f"ACK g {message.position}\n" for message in chosen))
        self.broker.kill()
        self.members = {}
        self.broker.start()

    def step(self):
        actions = [self.acknowledge] * 6 + [self.reject] * 3 + [self.kill_member]
        if (luck := self.chance.random()) < 0.15:
            self.publish()
        elif luck < 0.3 or not self.members:
            self.join()
        else:
            self.chance.choice(actions)(self.chance.choice(list(self.members)))

    def finished(self):
        for member in self.members:
            self.acknowledge(member)
        group = listed(next(iter(self.members)))["g"]
        return not (group["waiting"] or group["unacknowledged"])


@pytest.mark.parametrize(
    "seed", [1, 2, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 7))]
)
def test_every_match_ends_acknowledged_or_dead_and_each_key_keeps_its_order(serve, tmp_path, seed):
    chance = random.Random(seed)
    broker = root = serve("--data-dir", tmp_path / "root", config=KEYED)
    if seed % 2:
        broker = serve("--data-dir", tmp_path / "child", "--parent", root.address).connected()
    trial, kills = Trial(chance, root, broker), chance.sample(range(STEPS), KILLS)
    trial.join()
    for step in range(STEPS):
        if step in kills:
            if broker is root or chance.random() < 0.6:
                trial.kill_broker()
            else:
                root.kill()
                root.start()
            if broker is not root:
                broker.connected()
        trial.step()

    trial.keys[last := root.publish([b"<job wanted='yes'/>"], "jobs")["position"]] = None
    trial.join()
    wait_for(lambda: trial.finished() and last in trial.answered)
    root.publish([b"<end/>"], "dead.g")
    undertaker = root.subscriber("--from earliest --topic dead.g *")
    undertaker.until(lambda: undertaker.messages and undertaker.messages[-1].body == b"<end/>")
    dead = {int(message.meta["headers"]["position"]) for message in undertaker.messages[:-1]}

    assert trial.answered | trial.in_doubt | dead == trial.keys.keys()
    assert dead
    for key, positions in trial.seen.items():
        assert positions == sorted(positions), f"the order of {key} was broken"
