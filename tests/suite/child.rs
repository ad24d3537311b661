//! Running the actor, the other process in a test.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use nix::unistd::Pid;

/// A child process that is killed when this value is dropped.
pub struct Actor {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Actor {
    pub fn command(role: &str, root: &Path, arguments: &[&dyn ToString]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_actor"));
        command.arg(role).arg(root).args(arguments.iter().map(|argument| argument.to_string()));
        command
    }

    pub fn start(role: &str, root: &Path, arguments: &[&dyn ToString]) -> Self {
        let mut child = Self::command(role, root, arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn go_on(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim().into()
    }

    /// Whether it has ended. Panics if it failed.
    pub fn is_done(&mut self) -> bool {
        self.child
            .try_wait()
            .unwrap()
            .inspect(|status| assert!(status.success(), "the actor failed"))
            .is_some()
    }

    pub fn finish(&mut self) {
        wait_until(|| self.is_done());
    }
}

impl Drop for Actor {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened");
        std::thread::sleep(Duration::from_micros(200));
    }
}
