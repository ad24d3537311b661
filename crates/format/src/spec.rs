//! The options that a snapshot keeps for its whole life, as its file describes them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::layout::{LINE, key, note, padded_width};
use crate::protocol::{Shape, slot_width};
use crate::{Error, Field, Result, Schema, TICK_TIME, limits};

/// What becomes of a tick whose dedup fields equal those of the newest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DedupTies {
    /// It is stored.
    #[default]
    Last,
    /// It is dropped, as the second copy from a pair of feed lines should be.
    First,
}

impl FromStr for DedupTies {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "last" => Ok(Self::Last),
            "first" => Ok(Self::First),
            _ => Err(Error::invalid("dedup_ties", format!("{text:?} is neither last nor first"))),
        }
    }
}

impl fmt::Display for DedupTies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Last { "last" } else { "first" })
    }
}

/// The schema and the stored options of a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spec {
    /// The fields of a record.
    pub schema: Schema,
    /// Ticks kept per series.
    pub num_ticks: u32,
    /// Spare versions per series.
    pub reread_prevention_level: u32,
    /// The fields that split a symbol into series.
    pub group_by: Vec<String>,
    /// The fields, or `TICK_TIME`, by which a late tick is recognised.
    pub dedup_field: Vec<String>,
    /// What becomes of a tie.
    pub dedup_ties: DedupTies,
    /// How far a follower may lag: a power of two.
    pub journal_ticks: u32,
    /// Milliseconds between checkpoints, unless a writer asks for another interval.
    pub checkpoint_interval_ms: u64,
    /// Whether that interval is only the default, which a busy feed stretches to spare the disk.
    #[serde(default)]
    pub checkpoint_interval_stretches: bool,
}

impl Spec {
    /// The default options.
    pub fn new(schema: Schema) -> Self {
        const JOURNAL_BYTES: usize = 16 << 20;
        let journal_ticks =
            (JOURNAL_BYTES / 8 / (padded_width(schema.size()) + 1)).clamp(64, 1 << 16);
        Self {
            schema,
            num_ticks: 1,
            reread_prevention_level: 1,
            group_by: Vec::new(),
            dedup_field: Vec::new(),
            dedup_ties: DedupTies::Last,
            journal_ticks: 1 << journal_ticks.ilog2(),
            checkpoint_interval_ms: 1000,
            checkpoint_interval_stretches: true,
        }
    }

    /// Slots in the ring of a live series. The journal holds the spare version of a single tick.
    #[inline]
    pub(crate) fn ring(&self) -> Shape {
        Shape::of(match (self.num_ticks, self.reread_prevention_level) {
            (1, 1) => 0,
            (ticks, spares) => ticks * (spares + 1),
        })
    }

    pub(crate) fn widths(&self) -> Widths {
        let group = self.group_by.iter().flat_map(|name| self.schema.field(name)).map(Field::size);
        let segments = self.ring().segments();
        Widths {
            front: padded_width(self.schema.size()),
            key: key::GROUP + group.sum::<usize>().div_ceil(8).next_multiple_of(LINE / 2),
            notes: note::RING + if segments == 0 { 0 } else { 1 + segments },
        }
    }

    /// Bytes that a series takes with its first tick.
    pub fn new_series_bytes(&self) -> u64 {
        self.bytes_with(self.ring().slots.min(4))
    }

    /// Bytes that a series takes once its ring is full.
    pub fn series_bytes(&self) -> u64 {
        self.bytes_with(self.ring().slots)
    }

    fn bytes_with(&self, slots: u32) -> u64 {
        (self.widths().total() + slots as usize * slot_width(self.schema.size())) as u64 * 8
    }

    /// Bytes in the entries of one journal, and their numbers.
    pub fn journal_bytes(&self) -> u64 {
        u64::from(self.journal_ticks) * (padded_width(self.schema.size()) as u64 + 1) * 8
    }

    /// Fails, naming the option, unless a snapshot can have these.
    pub fn check(&self) -> Result<()> {
        for (option, value, limit) in [
            ("num_ticks", self.num_ticks, limits::NUM_TICKS),
            ("reread_prevention_level", self.reread_prevention_level, limits::LEVEL),
            ("journal_ticks", self.journal_ticks, limits::JOURNAL_TICKS),
        ] {
            limit.check(value)?;
            if value == 0 {
                return Err(Error::invalid(option, "it must be at least 1"));
            }
        }
        if !self.journal_ticks.is_power_of_two() {
            return Err(Error::invalid("journal_ticks", "it must be a power of two"));
        }
        limits::SLOTS
            .check(u64::from(self.num_ticks) * u64::from(self.reread_prevention_level + 1))?;
        limits::RING.check(self.series_bytes().max(self.journal_bytes()))?;
        self.check_fields("group_by", &self.group_by, None)?;
        self.check_fields("dedup_field", &self.dedup_field, Some(TICK_TIME))
    }

    fn check_fields(
        &self,
        option: &'static str,
        names: &[String],
        also: Option<&str>,
    ) -> Result<()> {
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) {
                return Err(Error::invalid(option, format!("it names {name:?} twice")));
            }
            if also != Some(name) {
                self.schema
                    .field(name)
                    .map_err(|error| Error::invalid(option, error.to_string()))?;
            }
        }
        Ok(())
    }
}

/// The words that each series has in its chunk.
#[derive(Clone, Copy)]
pub(crate) struct Widths {
    pub front: usize,
    pub key: usize,
    pub notes: usize,
}

impl Widths {
    pub fn total(self) -> usize {
        self.front + self.key + self.notes
    }
}
