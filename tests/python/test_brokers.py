"""Kafka and NATS. TICKSNAP_KAFKA names a real broker to use in place of librdkafka's mock."""

import asyncio
import itertools
import json
import math
import os
import random
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from decimal import Decimal

import confluent_kafka
import confluent_kafka.admin
import nats
import pytest
import ticksnap


class Nats:
    def __init__(self, shell):
        if not shutil.which("nats-server"):
            pytest.skip("nats-server is not installed")
        self.shell, self.port = shell, shell.free_port()
        self.url = f"nats://127.0.0.1:{self.port}/TICKS"
        self.start()

    def start(self, *flags):
        command = ["nats-server", "-js", "-a", "127.0.0.1", "-p", self.port, "-sd", "nats", *flags]
        self.server = self.shell.spawn(*command, stderr=subprocess.DEVNULL)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        self.shell.until(listens)

    def restart(self, *flags):
        self.server.kill()
        self.server.wait()
        self.start(*flags)

    def with_stream(self, work):
        async def run():
            async with await nats.connect(f"nats://127.0.0.1:{self.port}") as client:
                return await work(client.jetstream())

        return asyncio.run(run())

    def values(self):
        async def read(stream):
            count = (await stream.stream_info("TICKS")).state.messages
            return [(await stream.get_msg("TICKS", number + 1)).data for number in range(count)]

        return self.with_stream(read)

    def produce(self, values):
        async def write(stream):
            await stream.add_stream(name="TICKS", subjects=["TICKS.>"])
            for value in values:
                await stream.publish("TICKS.plain", value.encode())

        self.with_stream(write)


class Kafka:
    def __init__(self, shell):
        self.topic, self.address = f"ticks-{uuid.uuid4().hex}", os.environ.get("TICKSNAP_KAFKA")
        if self.address:
            admin = confluent_kafka.admin.AdminClient({"bootstrap.servers": self.address})
            admin.create_topics([confluent_kafka.admin.NewTopic(self.topic, 4, 1)])[self.topic].result()
        else:
            self.cluster = confluent_kafka.Producer({"test.mock.num.brokers": 1, "log_level": 0})
            [broker] = self.cluster.list_topics(timeout=30).brokers.values()
            self.address = f"{broker.host}:{broker.port}"
        self.url = f"kafka://{self.address}/{self.topic}"

    def values(self):
        settings = {"bootstrap.servers": self.address, "group.id": "test", "enable.partition.eof": True}
        consumer, values = confluent_kafka.Consumer(settings), []
        partitions = consumer.list_topics(self.topic, timeout=30).topics[self.topic].partitions
        consumer.assign([confluent_kafka.TopicPartition(self.topic, number, 0) for number in partitions])
        while partitions:
            message = consumer.poll(30)
            if message.error():
                del partitions[message.partition()]
            else:
                assert message.key().decode() == json.loads(message.value())["SYMBOL_NAME"]
                values.append(message.value())
        consumer.close()
        return values

    def produce(self, values):
        producer = confluent_kafka.Producer({"bootstrap.servers": self.address})
        for value in values:
            producer.produce(self.topic, value, partition=0)
        assert producer.flush(30) == 0


@pytest.fixture(params=[Nats, Kafka])
def broker(request, shell):
    return request.param(shell)


def publish_three(shell, broker, flags=""):
    shell.run("write s --replace", input="symbol,bid\nA,1.5\nB,2.5\nÜ,\n")
    shell.run(f"publish s --to {broker.url} --once {flags}")


def test_another_client_gets_what_jsonl_prints(shell, broker):
    publish_three(shell, broker)
    assert sorted(broker.values()) == sorted(shell.run("read s --format jsonl").stdout.encode().splitlines())


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_a_mirror_gets_the_exact_schema_and_every_value(shell, broker, encoding):
    values = {
        "bool": [True, False],
        "i8?": [-128, None],
        "u64": [2**64 - 1, 0],
        "f32": [0.25, math.inf],
        "f64?": [math.nan, 0.1 + 0.2],
        "decimal[9]": [Decimal("12345678901234567890.123456789"), Decimal(0)],
        "string[9]?": ["", ' "é\n007'],
        "bytes[2]": [b"\x00\xff", b"12"],
        "timestamp?": [-1, None],
        "f64[2]": [[1.5, -math.inf], [0.0, 1e300]],
    }
    with ticksnap.Writer("s", {f"f{n}": ty for n, ty in enumerate(values)}, num_ticks=2) as writer:
        for symbol, row in itertools.product(["", "a b.*"], [0, 1]):
            writer.write(symbol, **{f"f{n}": column[row] for n, column in enumerate(values.values())})
    shell.run(f"publish s --to {broker.url} --once --option encoding={encoding}")
    shell.run(f"write m --from {broker.url} --count 4")
    assert shell.rows("m") == shell.rows("s")
    assert ticksnap.Reader("m").schema == ticksnap.Reader("s").schema
    assert ticksnap.Reader("m").status().feed == "live"


def test_a_replayed_cut_reaches_nats_once(shell):
    broker = Nats(shell)
    publish_three(shell, broker)
    shell.run(f"publish s --to {broker.url} --once")
    assert len(broker.values()) == 3
    shell.run(f"publish s --to {broker.url} --once --option deduplicate=false")
    assert "3 stored, 3 dropped" in shell.run(f"write m --from {broker.url} --count 6").stderr


def test_a_mirror_follows_clears_and_resets_even_those_that_its_publisher_missed(shell, broker):
    with ticksnap.Writer(
        "s", {"venue": "string[1]", "x": "i64"}, group_by="venue", num_ticks=3, journal_ticks=8
    ) as writer:

        def write(symbols, count):
            for symbol, venue, x in itertools.product(symbols, "XY", range(count)):
                writer.write(symbol, venue=venue, x=x)

        def settle():
            shell.until(lambda: shell.rows("m") == shell.rows("s"))

        write("ABC", 4)
        publisher = shell.start(f"publish s --to {broker.url}", stderr=subprocess.PIPE)
        shell.start(f"write m --from {broker.url}")
        settle()
        writer.clear("A")
        settle()
        publisher.send_signal(signal.SIGSTOP)
        writer.clear("B")
        writer.clear("C")
        write("C", 1)
        write("D", 20)
        publisher.send_signal(signal.SIGCONT)
        settle()
        for feed in ["gap", "live"]:
            writer.set_status(feed)
            shell.until(lambda feed=feed: ticksnap.Reader("m").status().feed == feed)
        writer.reset()
        settle()
        write("E", 2)
        settle()
    publisher.terminate()
    assert "missed 46 ticks" in publisher.communicate()[1]


def test_a_mirror_reports_a_gap_while_the_writer_of_its_source_is_dead(shell, broker):
    feed = shell.start("write s", stdin=subprocess.PIPE)
    print("symbol,bid\nA,1.5", file=feed.stdin, flush=True)
    ticksnap.Reader("s", wait=60)
    shell.start(f"publish s --to {broker.url}")
    shell.start(f"write m --from {broker.url}")
    mirror = ticksnap.Reader("m", wait=60)
    shell.until(lambda: mirror.status().feed == "live")
    feed.kill()
    shell.until(lambda: mirror.status().feed == "gap")
    with ticksnap.Writer("s"):
        shell.until(lambda: mirror.status().feed == "live")


def test_a_lapped_publisher_can_be_told_to_fail(shell):
    with ticksnap.Writer("s", {"x": "i64"}, journal_ticks=2) as writer:
        shell.run("publish s --to console --once --cursor-file cursor")
        for x in range(9):
            writer.write("A", x=x)
    assert "missed 9 ticks" in shell.fails("publish s --to console --cursor-file cursor --on-lag fail")


def test_a_mirror_ends_equal_to_its_source_whatever_is_killed(shell, broker):
    lines = {
        "publisher": f"publish s --to {broker.url} --cursor-file cursor --option retry_wait=200ms --option retries=100",
        "mirror": f"write m --from {broker.url} --checkpoint-interval 200ms --option retry_wait=200ms --option retries=100",
    }
    chance, done = random.Random(7), threading.Event()
    # Deep enough to hold the whole feed, so that any tick lost or repeated would show.
    with ticksnap.Writer("s", {"x": "i64"}, num_ticks=20_000, journal_ticks=1 << 17) as writer:

        def feed():
            for x in range(20_000):
                writer.write(f"S{x % 7}", x=x)
                if done.wait(0.0005):
                    return

        feeder = threading.Thread(target=feed)
        feeder.start()
        children = {name: shell.start(line) for name, line in lines.items()}
        for victim in ["publisher", "mirror", "server"] * 3:
            time.sleep(chance.uniform(0.2, 1.2))
            if victim in children:
                assert children[victim].poll() is None
                children[victim].kill()
                children[victim].wait()
                children[victim] = shell.start(lines[victim])
            elif isinstance(broker, Nats):
                broker.restart()
        done.set()
        feeder.join()
    source = shell.rows("s")
    assert len(source) > 1000
    shell.until(lambda: shell.rows("m") == source)


def plain(start, end):
    return [
        json.dumps({"s": f"S{x % 2}", "data": {"x": x}, "time": "2024-03-25T13:30:00Z"}, indent=1)
        for x in range(start, end)
    ]


def test_plain_json_is_stored_once_through_a_kill(shell, broker):
    line = f"write m --from {broker.url} --symbol-name-field s --rename data.x=x --num-ticks 99"
    broker.produce(plain(0, 10))
    mirror = shell.start(line)
    shell.until(lambda: len(shell.rows("m")) == 10)
    mirror.kill()
    mirror.wait()
    broker.produce(plain(10, 14))
    assert "4 stored, 10 dropped" in shell.run(f"{line} --count 14").stderr
    broker.produce(plain(14, 15))
    assert "1 stored, 0 dropped" in shell.run(f"{line} --count 1").stderr
    assert sorted(row["x"] for row in shell.rows("m")) == list(range(15))


def test_plain_json_that_ties_in_dedup_is_stored_once_through_kills(shell, broker):
    line = f"write m --from {broker.url} --dedup-field n --num-ticks 99"
    ticks = [json.dumps({"symbol": "A", "n": n, "x": x}) for x, n in enumerate([5, 4, 5, 6, 1, 6, 6, 6, 7])]
    broker.produce(ticks[:1])
    shell.run(f"{line} --count 1")
    broker.produce(ticks[1:7])
    mirror = shell.start(line)
    shell.until(lambda: len(shell.rows("m")) == 5)
    mirror.kill()
    mirror.wait()
    broker.produce(ticks[7:])
    assert "0 stored, 3 dropped" in shell.run(f"{line} --count 3").stderr
    assert "2 stored, 3 dropped" in shell.run(f"{line} --count 5").stderr
    assert [row["x"] for row in shell.rows("m")] == [0, 2, 3, 5, 6, 7, 8]


@pytest.mark.parametrize("bad", ["{oops", '{"s": "A", "data": {"x": 1}, "time": "soon"}'])
def test_a_malformed_message_names_its_offset(shell, broker, bad):
    line = f"write m --from {broker.url} --symbol-name-field s"
    broker.produce(plain(0, 2))
    shell.run(f"{line} --count 2")
    broker.produce([bad, *plain(3, 4)])
    place = f"offset {3 if isinstance(broker, Nats) else 2}"
    error = shell.fails(f"{line} --count 2")
    assert f"{place}: " in error or f"{place}, " in error
    assert "1 skipped" in shell.run(f"{line} --count 2 --skip-bad-rows").stderr


def test_a_mirror_leaves_someone_elses_snapshot_alone(shell, broker):
    publish_three(shell, broker)
    shell.run("write m", input="symbol,size\nZ,1\n")
    assert "--replace" in shell.fails(f"write m --from {broker.url} --count 3")
    assert (len(shell.rows("m")), ticksnap.Reader("m").status().feed) == (1, "live")
    shell.run(f"write m --from {broker.url} --count 3 --replace")
    assert shell.rows("m") == shell.rows("s")
    shell.run("remove m")
    assert not (shell.folder / "CEP_SNAPSHOT/m").exists()


def test_a_password_comes_from_a_file_and_is_never_shown(shell):
    broker = Nats(shell)
    broker.restart("--user", "feed", "--pass", "right-secret")
    flags = "--option user=feed --option password.file=secret --option retries=0"
    (shell.folder / "secret").write_text("right-secret\n")
    publish_three(shell, broker, flags)
    (shell.folder / "secret").write_text("wrong-secret\n")
    error = shell.fails(f"publish s --to {broker.url} --once {flags}")
    assert "authorization" in error and "secret" not in error
    assert "secret" not in shell.fails(
        "publish s --to kafka://127.0.0.1:1/t --option sasl.pasword.file=secret"
    )


@pytest.mark.parametrize("scheme", ["kafka", "nats", "kdb"])
@pytest.mark.parametrize("command", ["publish s --once --to", "write m --from"])
def test_an_absent_service_is_named_with_the_cause(shell, scheme, command):
    shell.run("write s", input="symbol,x\nA,1\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"{scheme}://127.0.0.1:{closed.getsockname()[1]}/t"
        error = shell.fails(f"{command} {url} --option retries=1 --option retry_wait=10ms").splitlines()[-1]
    assert url in error and "refused" in error


def test_a_mirror_refuses_options_that_it_would_not_keep(shell, broker):
    publish_three(shell, broker)
    assert "--group-by" in shell.fails(f"write m --from {broker.url} --count 1 --group-by bid")
    shell.run(f"write m --from {broker.url} --count 1 --num-ticks 2")
    assert "--num-ticks" in shell.fails(f"write m --from {broker.url} --count 1 --num-ticks 5")
    shell.run(f"write m --from {broker.url} --count 2")
    assert shell.rows("m") == shell.rows("s")


def test_the_manuals_commands_make_a_mirror(shell):
    broker = Nats(shell)
    shell.run("write quotes", input="symbol,bid\nA,1.5\n")
    publish, mirror = shell.documented("connectors", "nats://broker:4222", f"nats://127.0.0.1:{broker.port}")
    shell.run(f"{publish} --once")
    shell.run(f"{mirror} --database MARKET --count 1")
    assert shell.run("read quotes --database MARKET").stdout == shell.run("read quotes").stdout
    [service] = shell.documented("running", "nats://broker:4222", f"nats://127.0.0.1:{broker.port}")
    shell.run(f"{service} --replace --count 1")
