//! `info`.

use std::fmt::Write;

use anyhow::Result;
use clap::{Args, ValueEnum};
use indicatif::HumanBytes;
use serde_json::json;
use ticksnap::{Feed, Reader, Spec, Status};
use ticksnap_table::printable;

use super::health::writer_state;
use super::structs;
use crate::console;
use crate::target::{Databases, Name, open};

/// Show a snapshot's schema, options, size and health
#[derive(Args)]
#[command(after_help = "Examples:\n  ticksnap info quotes\n  ticksnap info quotes --format rust")]
pub struct Info {
    #[command(flatten)]
    snapshot: Name,
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Table,
    /// One object
    #[value(alias = "jsonl")]
    Json,
    /// A struct that matches the records
    Rust,
    /// A struct that matches the records, and its description for ticksnap.h
    C,
}

impl Info {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let reader = open(&databases.place(&self.snapshot.name)?, None)?;
        console::print(match self.format {
            Format::Table => text(&reader, &Facts::of(&reader)?),
            Format::Json => format!(
                "{}\n",
                escape_unprintable(&json(&reader, &Facts::of(&reader)?).to_string())
            ),
            Format::Rust => structs::rust(&self.snapshot.name, reader.schema()),
            Format::C => structs::c(&self.snapshot.name, reader.schema()),
        })
    }
}

/// What can be known of a snapshot without reading its series.
pub struct Facts {
    pub status: Status,
    pub writer_alive: bool,
    pub series: u64,
    pub writes: u64,
    pub file_bytes: u64,
}

impl Facts {
    pub fn of(reader: &Reader) -> Result<Self> {
        Ok(Self {
            status: reader.status(),
            writer_alive: reader.writer_alive()?,
            series: reader.series_count().into(),
            writes: reader.changes()?,
            file_bytes: reader.file_size()?,
        })
    }

    /// A dead writer leaves its last rate behind.
    pub fn rate(&self) -> u64 {
        if self.writer_alive { self.status.rate } else { 0 }
    }
}

pub fn seconds_since(time: Option<i64>) -> Option<f64> {
    time.map(|time| Status::since(time).as_secs_f64())
}

fn lines(rows: &[(&str, String)]) -> String {
    rows.iter().map(|(label, value)| format!("{label:<25}{}\n", printable(value))).collect()
}

pub fn describe_spec(spec: &Spec) -> String {
    let list = |names: &[String]| if names.is_empty() { "none".into() } else { names.join(", ") };
    let stretch = if spec.checkpoint_interval_stretches { ", or more for a busy feed" } else { "" };
    let [new, full, journal] =
        [spec.new_series_bytes(), spec.series_bytes(), spec.journal_bytes()].map(HumanBytes);
    let mut text = lines(&[
        ("num_ticks", spec.num_ticks.to_string()),
        ("group_by", list(&spec.group_by)),
        ("dedup_field", list(&spec.dedup_field)),
        ("dedup_ties", spec.dedup_ties.to_string()),
        ("reread_prevention_level", spec.reread_prevention_level.to_string()),
        ("journal_ticks", spec.journal_ticks.to_string()),
        ("checkpoint_interval", format!("{} ms{stretch}", spec.checkpoint_interval_ms)),
        ("record", format!("{} bytes", spec.schema.size())),
        ("each series", format!("{new} at first, and {full} when full")),
        ("journal", format!("up to {journal}")),
    ]);
    for field in spec.schema.fields() {
        let _ = writeln!(
            text,
            "  {:<22} {}{}",
            printable(&field.name),
            field.ty,
            if field.nullable { ", nullable" } else { "" }
        );
    }
    text
}

fn text(reader: &Reader, facts: &Facts) -> String {
    let status = &facts.status;
    let ago = |time: Option<i64>| {
        time.map_or("never".into(), |time| format!("{} ago", console::age(Status::since(time))))
    };
    let feed = [(status.feed == Feed::Gap, "gap"), (status.restored, "restored from a checkpoint")];
    let feed: Vec<&str> =
        feed.into_iter().filter_map(|(holds, word)| holds.then_some(word)).collect();
    let failure = status.checkpoint_error().map_or(String::new(), |error| format!("; {error}"));
    lines(&[
        ("snapshot", format!("{}::{}", reader.place().database().name(), reader.place().name())),
        ("file", format!("{} ({})", reader.path().display(), HumanBytes(facts.file_bytes))),
        ("incarnation", format!("{:016x}", reader.incarnation())),
        ("series", facts.series.to_string()),
        ("writer", writer_state(status, facts.writer_alive).into()),
        ("lanes", reader.lane_count().to_string()),
        ("feed", if feed.is_empty() { "no gap reported".into() } else { feed.join(", ") }),
        ("writes", format!("{}, now {} a second", facts.writes, facts.rate())),
        ("last write", ago(status.last_write)),
        ("last heartbeat", ago(status.heartbeat)),
        ("last checkpoint", ago(status.checkpoint) + &failure),
    ]) + &describe_spec(reader.spec())
}

fn json(reader: &Reader, facts: &Facts) -> serde_json::Value {
    let (spec, status) = (reader.spec(), &facts.status);
    json!({
        "snapshot_name": reader.place().name(),
        "database": reader.place().database().name(),
        "file": reader.path().to_string_lossy(),
        "file_bytes": facts.file_bytes,
        "incarnation": format!("{:016x}", reader.incarnation()),
        "series": facts.series,
        "writer_alive": facts.writer_alive,
        "lanes": reader.lane_count(),
        "feed": if status.feed == Feed::Gap { "gap" } else { "live" },
        "closed": status.closed,
        "restored": status.restored,
        "frozen": status.frozen,
        "writes": facts.writes,
        "writes_per_second": facts.rate(),
        "last_write_age_seconds": seconds_since(status.last_write),
        "heartbeat_age_seconds": seconds_since(status.heartbeat),
        "checkpoint_age_seconds": seconds_since(status.checkpoint),
        "checkpoint_error": status.checkpoint_error().map(|error| error.to_string()),
        "num_ticks": spec.num_ticks,
        "group_by": spec.group_by,
        "dedup_field": spec.dedup_field,
        "dedup_ties": spec.dedup_ties,
        "reread_prevention_level": spec.reread_prevention_level,
        "journal_ticks": spec.journal_ticks,
        "checkpoint_interval_ms": spec.checkpoint_interval_ms,
        "record_bytes": spec.schema.size(),
        "fields": spec.schema.fields(),
    })
}

/// JSON leaves some of a terminal's commands unescaped.
fn escape_unprintable(json: &str) -> String {
    json.chars()
        .map(|character| {
            if character.is_control() {
                format!("\\u{:04x}", u32::from(character))
            } else {
                character.into()
            }
        })
        .collect()
}
