//! `demo`: a feed handler and two readers as real processes, with a kill in the middle.

mod roles;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use ticksnap::Reader;

use crate::commands::health::writer_state;
use crate::console::{age, count, print};
use crate::interrupt;
use roles::{NAME, Quote, Role, SYMBOLS, database};

/// Run a feed handler and two readers, kill the feed, restart it, and show what they saw
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap demo")]
pub struct Demo {
    #[arg(long, hide = true, requires = "folder")]
    role: Option<Role>,
    #[arg(long, hide = true)]
    folder: Option<PathBuf>,
}

/// A child that reports when asked, and ends when its input does.
struct Process {
    child: Child,
    reports: BufReader<ChildStdout>,
}

impl Process {
    fn start(role: &str, folder: &Path) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["demo", "--role", role, "--folder"])
            .arg(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().context("cannot start a process")?;
        let mut process = Self {
            reports: BufReader::new(child.stdout.take().context("it has no output")?),
            child,
        };
        process.report()?;
        Ok(process)
    }

    fn report(&mut self) -> Result<String> {
        let (mut line, asked) =
            (String::new(), self.child.stdin.as_mut().map(|input| input.write_all(b"\n")));
        ensure!(
            matches!(asked, Some(Ok(()))) && self.reports.read_line(&mut line)? > 0,
            "process {} has failed",
            self.child.id()
        );
        Ok(format!("  pid {:<8}{line}", self.child.id()))
    }

    fn finish(mut self) -> Result<()> {
        self.child.stdin = None;
        ensure!(self.child.wait()?.success(), "process {} has failed", self.child.id());
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn pause(tenths: u32) -> Result<()> {
    for _ in 0..tenths {
        if interrupt::is_requested() {
            bail!("the demo was interrupted");
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

impl Demo {
    pub fn run(self) -> Result<()> {
        if let (Some(role), Some(folder)) = (self.role, &self.folder) {
            return role.play(folder);
        }
        interrupt::is_requested();
        let folder = tempfile::Builder::new().prefix("ticksnap-demo-").tempdir()?;
        print(format!(
            "1. A feed handler writes quotes for {} symbols to a file in {}.\n",
            count(SYMBOLS),
            folder.path().display()
        ))?;
        let mut feed = Process::start("feed", folder.path())?;
        print("   Two other processes read them without locks, and check every one.\n\n")?;
        let mut readers = [
            Process::start("strategy", folder.path())?,
            Process::start("follower", folder.path())?,
        ];
        let reader = Reader::<Quote>::open(&database(folder.path()), NAME)?;
        let mut show = |feed: Option<&mut Process>| {
            feed.into_iter()
                .chain(&mut readers)
                .try_for_each(|process| print(process.report()?))?;
            let (status, tick) =
                (reader.status(), reader.latest("AAPL")?.context("AAPL has no tick")?);
            let (state, silence) = (
                writer_state(&status, reader.writer_alive()?),
                age(status.age().unwrap_or_default()),
            );
            print(format!(
                "  AAPL is {:.2} / {:.2} (tick {}); the writer is {state}, last heard {silence} ago\n\n",
                tick.record.bid, tick.record.ask, tick.number
            ))
        };
        pause(15)?;
        show(Some(&mut feed))?;

        print(format!(
            "2. kill -9 {}. The readers go on, and can tell that the feed is dead.\n\n",
            feed.child.id()
        ))?;
        drop(feed);
        pause(10)?;
        show(None)?;

        print(
            "3. A new feed handler carries on in the same file. The readers were never restarted.\n\n",
        )?;
        let mut feed = Process::start("feed", folder.path())?;
        pause(15)?;
        show(Some(&mut feed))?;

        feed.finish()?;
        pause(3)?;
        print(format!("4. It closes, after {} ticks in all.\n\n", count(reader.changes()?)))?;
        show(None)?;
        readers.into_iter().try_for_each(Process::finish)?;
        print(
            "Now with your own ticks:\n  ticksnap write quotes FILE.csv --num-ticks 10\n  ticksnap read quotes\n",
        )
    }
}
