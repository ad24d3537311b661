"""These tests run what `.ci/run` has built in release mode, beside other people's servers and clients."""

import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "release"


class Shell:
    """A folder with a locator, and the processes that were started in it."""

    root, built = ROOT, BUILT

    def __init__(self, folder):
        self.folder, self.children = folder, []

    def spawn(self, *command, **options):
        self.children.append(subprocess.Popen(list(map(str, command)), text=True, **options))
        return self.children[-1]

    def start(self, line, **options):
        return self.spawn(BUILT / "ticksnap", *line.split(), **options)

    def call(self, *command, check=True, **options):
        done = subprocess.run(
            list(map(str, command)), capture_output=True, check=False, text=True, timeout=120, **options
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def run(self, line, **options):
        return self.call(BUILT / "ticksnap", *line.split(), **options)

    def fails(self, line):
        done = self.run(line, check=False)
        assert done.returncode == 1, done
        return done.stderr

    def rows(self, name):
        """Series may arrive in any order. The ticks of each may not."""
        lines = self.run(f"read {name} --format jsonl", check=False).stdout.splitlines()
        return sorted(map(json.loads, lines), key=lambda row: (row["SYMBOL_NAME"], row.get("venue") or ""))

    @staticmethod
    def documented(page, address, replacement):
        """The arguments of each command in a page of the manual that has this address."""
        lines = re.findall(r"ticksnap (\w[^#\n`]*)", (ROOT / f"docs/{page}.md").read_text())
        return [line.replace(address, replacement) for line in lines if address in line]

    @staticmethod
    def until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    @staticmethod
    def free_port():
        with socket.create_server(("127.0.0.1", 0)) as server:
            return server.getsockname()[1]


@pytest.fixture(autouse=True)
def shell(tmp_path, monkeypatch):
    locator = tmp_path / "locator.yaml"
    databases = [
        f"{name}: {{SAVE_SNAPSHOT_DIR: {name}, CHECKPOINT_DIR: {name}}}"
        for name in ["CEP_SNAPSHOT", "MARKET"]
    ]
    locator.write_text(f"databases: {{{', '.join(databases)}}}")
    monkeypatch.setenv("TICKSNAP_LOCATOR", str(locator))
    monkeypatch.setenv("PATH", f"{BUILT}:{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
    shell = Shell(tmp_path)
    yield shell
    for child in shell.children:
        child.kill()
        child.wait()
