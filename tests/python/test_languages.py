"""The interfaces share their snapshots, and the examples and the manual's code run."""

import os
import re
import subprocess
import sys

import pytest
import ticksnap
from prometheus_client.parser import text_string_to_metric_families

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


@pytest.fixture
def compile_c(shell):
    prefix = shell.folder / "prefix"
    shell.call("make", "-C", shell.root / "crates/c", "--old-file=all", "install", f"PREFIX={prefix}")
    environment = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}

    def compile_c(source, *flags, static=False):
        compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc", "-std=c99"]
        query = ["pkg-config", "--cflags", "--libs", *(["--static"] if static else []), "ticksnap"]
        found = shell.call(*query, env=environment).stdout
        found = (
            found.replace("-lticksnap", "-l:libticksnap.a") if static else f"{found} -Wl,-rpath,{prefix}/lib"
        )
        shell.call(*compiler, *STRICT, *flags, source, *found.split(), "-o", source.stem)
        return shell.folder / source.stem

    return compile_c


def test_each_interface_reads_what_every_other_wrote(shell, compile_c):
    c, rust = (
        compile_c(shell.root / "crates/c/examples/quotes.c", static=True),
        shell.built / "examples/quotes",
    )
    shell.call(rust, "RUST")
    shell.call(c, "C")
    shell.run("write quotes", input="symbol,bid,ask\nCLI,1.5,2.5\n")
    with ticksnap.Writer("quotes") as writer:
        writer.write("PYTHON", bid=3.5, ask=4.5)
    expected = ["RUST 189.5 189.75", "C 189.5 189.75", "CLI 1.5 2.5", "PYTHON 3.5 4.5"]
    assert shell.call(rust, "RUST").stdout.splitlines() == expected
    assert shell.call(c, "C").stdout.splitlines() == expected
    assert [
        " ".join(line.split(",")[:3]) for line in shell.run("read quotes").stdout.splitlines()[1:]
    ] == expected
    assert [
        "{SYMBOL_NAME} {bid} {ask}".format(**row) for row in ticksnap.read_snapshot("quotes").to_pylist()
    ] == expected


@pytest.mark.parametrize("source", ["tests/interface.c", "examples/quotes.c", "examples/venues.cpp"])
def test_c_programs_run_clean_under_sanitizers(shell, compile_c, source):
    assert shell.call(compile_c(shell.root / "crates/c" / source, *SANITIZERS)).stderr == ""


def test_the_struct_that_info_prints_opens_its_snapshot(shell, compile_c):
    schema = {
        "bid price": "f64?",
        "class": "string[3]",
        "size": "u16",
        "levels": "f32[2]",
        "fee": "decimal[4]?",
    }
    ticksnap.Writer("odd", schema).close()
    declaration = shell.run("info odd --format c").stdout
    source = shell.folder / "odd.c"
    source.write_text(f"""#include <ticksnap.h>
{declaration}
int main(void) {{
  const ticksnap_snapshot snapshot = {{.name = "odd"}};
  const ticksnap_record_type type = TICKSNAP_RECORD_TYPE(odd_t, odd_fields);
  ticksnap_reader *reader;
  return ticksnap_reader_open(&snapshot, &type, 0, &reader);
}}
""")
    assert shell.call(compile_c(source), check=False).returncode == 0


def test_the_strategy_notices_that_the_feed_has_ended(shell):
    strategy = shell.spawn(shell.built / "examples/strategy", stdout=subprocess.PIPE)
    assert "dropped 100 second copies" in shell.call(shell.built / "examples/feed_handler").stdout
    assert "cancelling" in strategy.communicate(timeout=60)[0]


def test_the_pandas_example_runs(shell):
    assert (
        "paid_over_mid" in shell.call(sys.executable, shell.root / "crates/python/examples/spreads.py").stdout
    )


def blocks_of(shell, page):
    text = (shell.root / page).read_text()
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md", "docs/live.md", "docs/python.md"])
def test_the_code_of_a_page_runs_in_order(shell, page):
    for language, code in blocks_of(shell, page):
        shell.call(*(["bash", "-euo", "pipefail"] if language == "sh" else [sys.executable]), "-c", code)


def test_the_commands_of_the_c_page_install_and_run(shell):
    [(_, code)] = blocks_of(shell, "docs/c.md")
    (shell.folder / "crates").symlink_to(shell.root / "crates")
    code = code.replace("$HOME", str(shell.folder)).replace("make ", "make --old-file=all ")
    assert shell.call("bash", "-euc", code).stdout.endswith("AAPL 189.5 189.75\n")


def test_the_manuals_backup_comes_back(shell, monkeypatch):
    (shell.folder / "locator.yaml").write_text(
        "databases: {CEP_SNAPSHOT: {SAVE_SNAPSHOT_DIR: live, CHECKPOINT_DIR: kept}}"
    )
    monkeypatch.setenv("CHECKPOINT_DIR", "kept")
    for bid, (_, code) in zip([1.5, 999.0], blocks_of(shell, "docs/running.md"), strict=True):
        shell.run("write quotes", input=f"symbol,bid\nA,{bid}\n")
        shell.call("bash", "-euc", code)
    assert ticksnap.read_snapshot("quotes")["bid"] == [1.5]


def test_prometheus_reads_the_metrics_of_an_awkward_name(shell):
    name = 'a"b\n{c}'
    ticksnap.save_snapshot({"symbol": ["A"], "x": [1]}, name)
    families = list(text_string_to_metric_families(shell.run("metrics").stdout))
    assert {sample.labels["snapshot"] for family in families for sample in family.samples} == {name}
