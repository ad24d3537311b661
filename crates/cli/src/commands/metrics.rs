//! `metrics`.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use ticksnap::{Database, Feed, Place, Storage};
use ticksnap_table::printable;

use super::info::{Facts, seconds_since};
use crate::console;
use crate::target::{Databases, open};

/// Requests that are served at once, so that a slow client holds nobody else up.
const SERVERS: usize = 8;

/// Print the health of every snapshot as Prometheus text, or serve it
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap metrics --listen 9187")]
pub struct Metrics {
    /// Serve it on PORT, on the loopback address, or on HOST:PORT
    #[arg(long, value_parser = address, value_name = "ADDR")]
    listen: Option<SocketAddr>,
}

fn address(text: &str) -> Result<SocketAddr> {
    match text.trim_start_matches(':').parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text.to_socket_addrs()?.next().context("it has no address"),
    }
}

type Measure = fn(&Facts) -> Option<f64>;

const METRICS: [(&str, &str, &str, Measure); 11] = [
    ("writer_alive", "gauge", "Whether a writer has the snapshot open.", |facts| {
        Some(facts.writer_alive.into())
    }),
    ("feed_gap", "gauge", "Whether the feed reports a gap.", |facts| {
        Some((facts.status.feed == Feed::Gap).into())
    }),
    ("restored", "gauge", "Whether the ticks come from a checkpoint.", |facts| {
        Some(facts.status.restored.into())
    }),
    ("series", "gauge", "Series in the snapshot.", |facts| Some(facts.series as f64)),
    ("file_bytes", "gauge", "Size of the mapped file.", |facts| Some(facts.file_bytes as f64)),
    ("writes_total", "counter", "Writes since the file was created.", |facts| {
        Some(facts.writes as f64)
    }),
    ("last_write_age_seconds", "gauge", "Time since the last write.", |facts| {
        seconds_since(facts.status.last_write)
    }),
    ("heartbeat_age_seconds", "gauge", "Time since the last heartbeat.", |facts| {
        seconds_since(facts.status.heartbeat)
    }),
    ("checkpoint_age_seconds", "gauge", "Time since the last good checkpoint began.", |facts| {
        seconds_since(facts.status.checkpoint)
    }),
    ("checkpoint_failing", "gauge", "Whether the last checkpoint failed.", |facts| {
        Some(facts.status.checkpoint_error().is_some().into())
    }),
    ("readable", "gauge", "Whether the snapshot could be opened.", |_| Some(1.0)),
];

impl Metrics {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let databases = databases.all()?;
        let Some(address) = self.listen else { return console::print(exposition(&databases)) };
        let listener =
            TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
        console::say(format_args!("serving http://{}/metrics", listener.local_addr()?));
        std::thread::scope(|scope| {
            for _ in 0..SERVERS {
                // A client that goes away is no concern of the next one.
                scope.spawn(|| {
                    listener.incoming().flatten().for_each(|client| _ = answer(&client, &databases))
                });
            }
        });
        Ok(())
    }
}

fn answer(mut client: &TcpStream, databases: &[Database]) -> std::io::Result<()> {
    let patience = Some(Duration::from_secs(5));
    client.set_read_timeout(patience).and(client.set_write_timeout(patience))?;
    let request: Vec<String> = BufReader::new(client.take(16 << 10))
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let (status, body) =
        match request.first().map(|line| line.split([' ', '?']).collect::<Vec<_>>()).as_deref() {
            Some(["GET", "/" | "/metrics", ..]) => ("200 OK", exposition(databases)),
            _ => ("404 Not Found", "GET /metrics\n".into()),
        };
    let headers = "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nConnection: close";
    client.write_all(
        format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            .as_bytes(),
    )
}

/// One snapshot or database that cannot be read does not hide the others.
fn exposition(databases: &[Database]) -> String {
    let mut snapshots = Vec::new();
    for database in databases {
        for listed in database
            .list(Some(Storage::MemoryMappedFile))
            .inspect_err(|error| console::note(error))
            .unwrap_or_default()
        {
            let facts = || {
                Facts::of(&open(
                    &Place::new(database, &listed.snapshot_name, listed.storage_type)?,
                    None,
                )?)
            };
            snapshots.push((
                format!(
                    "database=\"{}\",snapshot=\"{}\"",
                    label(database.name()),
                    label(&listed.snapshot_name)
                ),
                facts().ok(),
            ));
        }
    }
    let mut text = String::new();
    for (name, kind, help, measure) in METRICS {
        let _ = writeln!(text, "# HELP ticksnap_{name} {help}\n# TYPE ticksnap_{name} {kind}");
        for (labels, facts) in &snapshots {
            if let Some(value) = facts.as_ref().map_or((name == "readable").then_some(0.0), measure)
            {
                let _ = writeln!(text, "ticksnap_{name}{{{labels}}} {value}");
            }
        }
    }
    text
}

/// The format has escapes for a backslash, a quote and a line feed. Other controls are spelt out.
fn label(name: &str) -> String {
    name.split('\n')
        .map(|line| printable(line).replace('\\', "\\\\").replace('"', "\\\""))
        .collect::<Vec<_>>()
        .join("\\n")
}
