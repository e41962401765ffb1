"""Other messaging systems on loopback, each with the few calls that a test needs of it."""

import contextlib
import getpass
import itertools
import queue
import socket
import subprocess

import confluent_kafka
from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from .brokers import HOST, TIMEOUT, free_port, wait_for
from .programs import require

# The mock cluster waits for about this long in every rebalance.
QUICK_GROUP = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}


class KafkaCluster:
    """The mock cluster inside librdkafka, which speaks Kafka's protocol. A topic has four partitions."""

    def __init__(self, brokers=1):
        self._producer = confluent_kafka.Producer({"test.mock.num.brokers": brokers, "log_level": 0})
        servers = self._producer.list_topics(timeout=TIMEOUT).brokers.values()
        self.address = ",".join(f"{server.host}:{server.port}" for server in servers)

    def stop(self):
        self._producer.close()

    def url(self, topic):
        self._producer.list_topics(topic, timeout=TIMEOUT)  # a producer's asking makes the topic
        return f"kafka://{self.address}/{topic}"

    def produce(self, topic, values, **details):
        for value in values:
            self._producer.produce(topic, value, **details)
        assert not self._producer.flush(TIMEOUT)

    def read(self, topic, count):
        with self._consumer("reader") as consumer:
            consumer.assign([confluent_kafka.TopicPartition(topic, number, 0) for number in range(4)])
            return consumer.consume(count, TIMEOUT)

    def committed(self, topic, group):
        """Returns how many of the topic's records the group has committed."""
        with self._consumer(group) as consumer:
            partitions = [confluent_kafka.TopicPartition(topic, number) for number in range(4)]
            return sum(max(0, each.offset) for each in consumer.committed(partitions, TIMEOUT))

    def _consumer(self, group):
        options = {"bootstrap.servers": self.address, "group.id": group, "enable.auto.commit": False}
        return contextlib.closing(confluent_kafka.Consumer(options))


class ServerProcess(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL)
        self.callback(self.kill)
        wait_for(self._is_listening)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex((HOST, self.port))


class Mosquitto(ServerProcess):
    """Besides the port that `settings` are for, it has one for the test's own clients."""

    def __init__(self, folder, *settings, password=None):
        super().__init__()
        self._own_port, file = free_port(), folder / "mosquitto.conf"
        lines = [f"user {getpass.getuser()}", "per_listener_settings true", "max_queued_messages 0"]
        lines += [f"listener {self._own_port} {HOST}", "allow_anonymous true", f"listener {self.port} {HOST}"]
        if password:
            subprocess.run(
                [require("mosquitto_passwd"), "-b", "-c", folder / "users", "ann", password], check=True
            )
        lines += [f"password_file {folder / 'users'}" if password else "allow_anonymous true", *settings]
        file.write_text("\n".join([*lines, ""]))
        self.command = [require("mosquitto"), "-c", file]

    def publish(self, topic, payloads, qos=1, headers=None, **details):
        properties = Properties(PacketTypes.PUBLISH)
        if headers:
            properties.UserProperty = list(headers.items())
        with self._client() as client:
            for sent in [
                client.publish(topic, each, qos, properties=properties, **details) for each in payloads
            ]:
                sent.wait_for_publish(TIMEOUT)

    def subscribe(self, topic):
        """Returns a function that gives the next messages, each as its payload and its headers."""
        client, arrived = self.enter_context(self._client()), queue.SimpleQueue()
        client.on_subscribe = client.on_message = lambda _, __, item, *rest: arrived.put(item)
        client.subscribe(topic, 1)
        arrived.get(timeout=TIMEOUT)

        def take(count):
            messages = [arrived.get(timeout=TIMEOUT) for _ in range(count)]
            return [(each.payload, dict(getattr(each.properties, "UserProperty", ()))) for each in messages]

        return take

    @contextlib.contextmanager
    def _client(self):
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
        client.connect(HOST, self._own_port)
        client.loop_start()
        try:
            wait_for(client.is_connected)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()


class CoreNats(ServerProcess):
    def __init__(self, folder, config=""):
        super().__init__()
        (folder / "nats.conf").write_text(config)
        self.command = [require("nats-server"), "-a", HOST, "-p", str(self.port), "-c", folder / "nats.conf"]

    def publish(self, subject, payloads, head=b"NATS/1.0\r\n\r\n"):
        sizes = ((len(head), len(head) + len(each)) for each in payloads)
        frames = (
            b"HPUB %b %d %d\r\n%b%b\r\n" % (subject.encode(), *size, head, each)
            for size, each in zip(sizes, payloads, strict=True)
        )
        self._send(b"".join(frames))

    def subscribe(self, subject):
        """Returns a function that gives the next messages, each as its payload and its headers."""

        def messages():
            for line in answers:
                if line.startswith(b"HMSG"):
                    head, whole = map(int, line.split()[-2:])
                    headers = dict(
                        each.split(": ", 1) for each in answers.read(head).decode().split("\r\n")[1:-2]
                    )
                    yield answers.read(whole - head), headers

        answers = self._send(f"SUB {subject} 1\r\n".encode())
        return lambda count: list(itertools.islice(messages(), count))

    def _send(self, commands):
        line = self.enter_context(socket.create_connection((HOST, self.port), TIMEOUT))
        line.sendall(b'CONNECT {"verbose":false,"headers":true}\r\n%bPING\r\n' % commands)
        answers = self.enter_context(line.makefile("rb"))
        assert b"PONG\r\n" in answers
        return answers
