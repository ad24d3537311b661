"""Followers, views, and life among threads and processes."""

import asyncio
import os
import pickle
import signal
import subprocess
import sys
import threading

import pytest
import ticksnap


@pytest.fixture
def writer():
    with ticksnap.Writer("s", {"x": "i64"}, journal_ticks=8) as writer:
        writer.write("A", x=1)
        yield writer


@pytest.fixture
def reader(writer):
    return ticksnap.Reader("s")


def test_a_follower_gets_a_cut_and_then_every_change(writer, reader):
    follower = reader.follow()
    assert next(follower).kind == "cut"
    writer.write("B", x=2)
    cursor = follower.cursor
    assert next(follower)["x"] == [2]
    assert reader.follow(cursor=cursor).poll()["x"] == [2]
    writer.clear("A")
    assert next(follower).cleared == {"SYMBOL_NAME": "A"}
    assert follower.poll() is None
    for x in range(100):
        writer.write("B", x=x)
    assert next(follower).missed == 100
    assert next(follower)["x"] == [99]


def test_a_follower_can_be_awaited(writer, reader):
    async def first_tick():
        asyncio.get_running_loop().call_later(0.02, lambda: writer.write("A", x=2))
        async for batch in reader.follow():
            if batch.kind == "ticks":
                return batch["x"]

    assert asyncio.run(first_tick()) == [2]


def test_a_wait_lets_other_threads_run(writer, reader):
    follower = reader.follow(new_only=True)
    threading.Timer(0.05, lambda: writer.write("A", x=2)).start()
    assert follower.wait(30)["x"] == [2]


def test_ctrl_c_interrupts_a_wait(reader):
    # A shell starts a background job with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    follower = reader.follow(new_only=True)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        follower.wait(30)


def test_views_follow_the_snapshot(writer, reader):
    ring, blink = ticksnap.RingTable(reader, 3), ticksnap.Blink(reader)
    triggered = ticksnap.TriggeredSnapshot(reader)
    assert len(triggered.table()) == 0
    triggered.fire()
    for x in [2, 3, 4]:
        writer.write("B", x=x)
    assert ring.table()["x"] == blink.poll()["x"] == [2, 3, 4]
    assert len(blink.poll()) == 0
    assert triggered.table()["x"] == [1]


def test_a_variable_upserts_and_outlives_its_handle():
    variable = ticksnap.Variable("v", "upsert", "id")
    variable.write({"id": [1, 2], "x": ["a", "b"]})
    variable.write({"id": [2, 3], "x": ["c", "d"]})
    del variable
    assert ticksnap.Variable.get("v").table()["x"] == ["a", "c", "d"]


def test_a_reader_reopens_a_replaced_snapshot(writer, reader):
    handle = reader.series("A")
    writer.reset()
    assert reader.latest("A") is None
    writer.write("A", x=2)
    assert handle.latest().x == 2


def test_a_reader_sees_the_health_of_the_feed(writer, reader):
    writer.set_status("gap")
    assert (reader.status().feed, reader.writer_alive()) == ("gap", True)
    with pytest.raises(ticksnap.BusyError):
        ticksnap.Writer("s")
    writer.close()
    assert (reader.status().closed, reader.writer_alive()) == (True, False)


def test_readers_and_ticks_can_be_pickled(reader):
    tick = pickle.loads(pickle.dumps(reader)).latest("A")
    assert pickle.loads(pickle.dumps(tick)).x == 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_after_a_fork_the_reader_works_and_the_writer_raises(writer, reader):
    if (child := os.fork()) == 0:
        try:
            writer.write("A", x=2)
        except ticksnap.StateError:
            os._exit(reader.latest("A").x + 40)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 41


def test_an_open_writer_is_closed_at_exit_and_no_table_library_is_imported():
    script = """
import sys, ticksnap
writer = ticksnap.Writer("s", {"x": "i64"})
writer.write_table({"symbol": ["A"], "x": [1]})
assert ticksnap.read_snapshot("s")["x"] == [1]
assert not {"numpy", "pandas", "polars", "pyarrow"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert ticksnap.Reader("s").status().closed


def test_a_closed_writer_raises():
    writer = ticksnap.Writer("closed", {"x": "i64"})
    writer.close()
    with pytest.raises(ticksnap.StateError, match="closed"):
        writer.write("A", x=1)
