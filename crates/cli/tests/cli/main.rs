//! The command line, as a user runs it.

mod commands;
mod input;
mod live;
mod numbers;
mod output;
mod publish;
mod real_files;
mod streams;
mod times;

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// A folder with a locator of two databases, in which commands run.
struct Shell(TempDir);

struct Outcome {
    status: Option<i32>,
    out: Vec<u8>,
    err: String,
}

/// Splits at spaces, except within single quotes.
fn words(line: &str) -> Vec<&str> {
    line.split('\'')
        .enumerate()
        .flat_map(
            |(index, part)| {
                if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            },
        )
        .collect()
}

impl Shell {
    fn new() -> Self {
        let shell = Self(TempDir::new_in("/var/tmp").unwrap());
        let database =
            |name| format!("  {name}: {{SAVE_SNAPSHOT_DIR: {name}, CHECKPOINT_DIR: {name}}}\n");
        shell.file(
            "locator.yaml",
            format!("databases:\n{}{}", database("CEP_SNAPSHOT"), database("OTHER")),
        );
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn spawn(&self, line: &str) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ticksnap"));
        command
            .args(words(line))
            .current_dir(self.0.path())
            .env_remove("TICKSNAP_LOCATOR")
            .env("TMPDIR", self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn start(&self, line: &str) -> Running {
        let mut child = self.spawn(line);
        Running { out: child.stdout.take().map(BufReader::new), child }
    }

    fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Outcome {
        let (mut child, input) = (self.spawn(line), input.as_ref());
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        });
        Outcome {
            status: output.status.code(),
            out: output.stdout,
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    fn run(&self, line: &str) -> Outcome {
        self.pipe("", line)
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        self.run(line).ok()
    }

    /// Loads `content` from a file into the new snapshot `s`, and reads it back.
    #[track_caller]
    fn load(&self, content: impl AsRef<[u8]>, flags: &str) -> String {
        self.file("input", content).ok(&format!("write s input --replace --num-ticks 9 {flags}"));
        self.ok("read s")
    }

    /// The types of the fields of `s`.
    fn types(&self) -> String {
        let info: serde_json::Value =
            serde_json::from_str(&self.ok("info s --format json")).unwrap();
        info["fields"]
            .as_array()
            .unwrap()
            .iter()
            .map(|field| field["type"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

impl Outcome {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.err);
        String::from_utf8(self.out).unwrap()
    }

    #[track_caller]
    fn fails(self, parts: &[&str]) {
        assert!(
            self.status == Some(1) && parts.iter().all(|part| self.err.contains(part)),
            "{:?} lacks some of {parts:?}: {}",
            self.status,
            self.err
        );
    }
}

/// A command that goes on while the test does. It is killed when this value is dropped.
struct Running {
    child: Child,
    out: Option<BufReader<ChildStdout>>,
}

impl Running {
    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    fn line(&mut self) -> String {
        self.out.as_mut().unwrap().lines().next().unwrap().unwrap()
    }

    fn exit_status(&mut self) -> Option<i32> {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// CSV without its last column, which is the time.
fn untimed(csv: &str) -> String {
    csv.lines().skip(1).map(|line| line.rsplit_once(',').unwrap().0).collect::<Vec<_>>().join(" ")
}
