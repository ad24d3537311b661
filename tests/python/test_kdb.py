"""kdb+ IPC, against aiokdb as the server and kola as a second encoder. Neither runs q."""

import asyncio
import datetime
import functools
import math
import threading
from decimal import Decimal

import aiokdb.server
import kola
import polars as pl
import pytest
import ticksnap

TIME = 1_711_373_400_123_456_789
SINCE_2000 = TIME - 946_684_800 * 10**9


def plain(k):
    """A q object as Python's, with the type beside each list."""
    if k.t in (-11, 10):
        return f"`{k.aS()}" if k.t == -11 else k.aS()
    if k.t == 0:
        return [plain(item) for item in k.kK()]
    if k.t == 98:
        return dict(zip(k.kvalue().kkey().kS(), plain(k.kvalue().kvalue()), strict=True))
    getter = {1: "kB", 4: "kG", 5: "kH", 6: "kI", 14: "kI", 8: "kE", 9: "kF", 11: "kS"}.get(k.t, "kJ")
    return k.t, [
        None if isinstance(item, float) and math.isnan(item) else item for item in getattr(k, getter)()
    ]


class Server(aiokdb.server.ServerContext):
    def __init__(self):
        super().__init__()
        self.calls, self.updates, self.failure, self.drops = [], [], None, 0

    async def on_async_message(self, message, connection):
        if self.drops:
            self.drops -= 1
            connection.writer.transport.abort()
        else:
            self.calls.append(plain(message))

    async def on_sync_request(self, message, connection):
        if message.t == 0:
            self.calls.append(plain(message))
        if self.failure:
            raise RuntimeError(self.failure)
        if not self.updates:
            return aiokdb.kj(0)
        self.hang_up = functools.partial(
            asyncio.get_running_loop().call_soon_threadsafe, connection.writer.transport.abort
        )
        for update in self.updates:
            asyncio.get_running_loop().call_soon(connection.writer.write, update)
        return aiokdb.d9(
            kola.serialize_as_ipc_bytes6("response", False, ["trade", pl.DataFrame({"time": [1]})])
        )


@pytest.fixture
def server():
    context, loop = Server(), asyncio.new_event_loop()
    handler = functools.partial(aiokdb.server.handle_connection, context)
    listener = loop.run_until_complete(asyncio.start_server(handler, "127.0.0.1", 0))
    context.url = f"kdb://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield context
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    listener.close()


def publish(server, target="upd", options=""):
    return f"publish s --once --to {server.url}/{target}" + "".join(
        f" --option {option}" for option in options.split()
    )


@pytest.fixture
def quote():
    with ticksnap.Writer("s", {"bid": "f64"}) as writer:
        writer.write("A", TIME, bid=1.5)
    return {"SYMBOL_NAME": (11, ["A"]), "bid": (9, [1.5]), "TICK_TIME": (12, [SINCE_2000])}


@pytest.mark.parametrize("sync", ["true", "false"])
def test_function_mode_sends_the_target_the_params_and_the_table(shell, server, quote, sync):
    shell.run(publish(server, "upd;exit", f"params=quote,x sync={sync}"))
    assert server.calls == [["`upd;exit", "`quote", "`x", quote]]


def test_table_mode_upserts_and_spread_makes_arguments_of_columns(shell, server, quote):
    shell.run(publish(server, "quote", "mode=table"))
    shell.run(publish(server, "f", "spread=true"))
    assert server.calls == [["upsert", "`quote", quote], ["`f", *quote.values()]]
    assert "spread" in shell.fails(publish(server, "f", "spread=true params=x"))


def test_a_tickerplant_gets_columns_with_the_time_of_day_and_the_symbol_first(shell, server, quote):
    shell.run(publish(server, ".u.upd", "params=quote tickerplant=true"))
    assert server.calls == [["`.u.upd", "`quote", [(16, [TIME % (86_400 * 10**9)]), (11, ["A"]), (9, [1.5])]]]


def test_the_manuals_command_feeds_a_tickerplant(shell, server):
    shell.run("write quotes", input="symbol,bid\nA,1.5\n")
    [publish] = shell.documented("connectors", "kdb://plant:5010", server.url)
    shell.run(f"{publish} --once")
    assert server.calls[0][:2] == ["`.u.upd", "`quote"]


def test_every_type_and_its_null(shell, server):
    cases = {
        "bool?": (True, (5, [1, -(2**15)])),
        "u8?": (255, (5, [255, -(2**15)])),
        "i32?": (-7, (6, [-7, -(2**31)])),
        "u32?": (2**32 - 1, (7, [2**32 - 1, -(2**63)])),
        "f32?": (0.5, (8, [0.5, None])),
        "decimal[2]?": (Decimal("1.10"), (9, [1.1, None])),
        "timestamp?": (TIME, (12, [SINCE_2000, -(2**63)])),
        "date?": (datetime.date(2000, 1, 2), (14, [1, -(2**31)])),
        "string[4]?": ("XNAS", (11, ["XNAS", ""])),
        "string[5]?": ("a b", ["a b", ""]),
        "bytes[2]?": (b"\x01\x02", [(4, [1, 2]), (4, [])]),
        "f64[2]?": ([1.0, 2.0], [(9, [1.0, 2.0]), (9, [])]),
    }
    with ticksnap.Writer("s", {ty: ty for ty in cases}, num_ticks=2) as writer:
        writer.write("A", **{ty: value for ty, (value, _) in cases.items()})
        writer.write("A", **dict.fromkeys(cases))
    shell.run(publish(server, options="text_fields=string[5]?"))
    assert {ty: server.calls[0][1][ty] for ty in cases} == {ty: sent for ty, (_, sent) in cases.items()}


@pytest.mark.parametrize(
    ("ty", "value"), [("i64", -(2**63)), ("u64", 2**63), ("decimal[0]", Decimal(2**53 + 1))]
)
def test_a_value_that_kdb_would_change_is_refused(shell, server, ty, value):
    with ticksnap.Writer("s", {"x": ty}) as writer:
        writer.write("A", x=value)
    assert '"x" of "A"' in shell.fails(publish(server))
    assert server.calls == []


def test_what_a_lost_connection_did_not_confirm_is_sent_again(shell, server, quote):
    server.drops = 1
    shell.run(publish(server, options="retry_wait=10ms"))
    assert server.calls == [["`upd", quote]]


def test_a_failed_call_and_a_wrong_password_are_reported(shell, server, quote, monkeypatch):
    server.failure = "length"
    assert "'length" in shell.fails(publish(server, options="sync=true"))
    server.password, line = "right-secret", publish(server, options="user=feed password.env=SECRET retries=0")
    monkeypatch.setenv("SECRET", "wrong-secret")
    error = shell.fails(line)
    assert "refused" in error and "secret" not in error
    monkeypatch.setenv("SECRET", "right-secret")
    shell.run(line)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_subscription_stores_the_updates_of_a_tickerplant(shell, server, compressed):
    count = 3000
    trades = pl.DataFrame(
        {
            "time": pl.Series([34_200 * 10**9 + row for row in range(count)]).cast(pl.Duration("ns")),
            "sym": pl.Series([f"S{row % 3}" for row in range(count)], dtype=pl.Categorical),
            "price": [math.nan if row % 5 == 0 else row / 4 for row in range(count)],
            "size": pl.Series([None if row % 7 == 0 else row for row in range(count)], dtype=pl.Int32),
            "note": [f"n{row % 11}" for row in range(count)],
            "day": [datetime.date(2024, 3, 25)] * count,
        }
    )
    messages = [[".u.end", 1], ["upd", "trade", trades[:2000]], ["upd", "trade", trades[2000:]]]
    server.updates = [kola.serialize_as_ipc_bytes6("async", compressed, message) for message in messages]
    assert server.updates[1][2] == compressed
    shell.run(
        f"write m --from {server.url}/trade --count {count} --num-ticks 1000 --date 2024-03-25 --timezone America/New_York"
    )
    assert server.calls == [["`.u.sub", "`trade", "`"]]
    stored = ticksnap.read_snapshot("m").to_polars().sort("TICK_TIME")
    assert stored["TICK_TIME"].cast(pl.Int64).to_list() == [
        1_711_373_400 * 10**9 + row for row in range(count)
    ]
    assert stored.drop("TICK_TIME").rows() == trades.drop("time").fill_nan(None).rows()


def test_a_time_of_day_with_no_date_is_the_nearest_such_time(shell, server):
    then = datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=11)
    update = pl.DataFrame(
        {"time": [then - then.replace(hour=0, minute=0, second=0, microsecond=0)], "sym": ["A"], "x": [1]}
    )
    server.updates = [
        kola.serialize_as_ipc_bytes6(
            "async", False, ["upd", "trade", update.cast({"time": pl.Duration("ns")})]
        )
    ]
    shell.run(f"write m --from {server.url}/trade --count 1")
    assert ticksnap.read_snapshot("m").to_polars()["TICK_TIME"][0] == then


def test_a_lost_tickerplant_is_a_gap_until_it_is_back(shell, server, monkeypatch):
    update = ["upd", "trade", pl.DataFrame({"sym": ["A"], "x": [1]})]
    server.updates = [kola.serialize_as_ipc_bytes6("async", False, update)]
    server.password = "secret"
    monkeypatch.setenv("SECRET", "secret")
    flags = "--option user=feed --option password.env=SECRET --option retry_wait=10ms --option retries=999"
    shell.start(f"write m --from {server.url}/trade {flags}")
    reader = ticksnap.Reader("m", wait=60)
    shell.until(lambda: reader.status().feed == "live")
    server.password = "another"
    server.hang_up()
    shell.until(lambda: reader.status().feed == "gap")
    server.password = "secret"
    shell.until(lambda: reader.status().feed == "live")
