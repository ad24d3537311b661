//! Telling which way rows run, by the steps in time between the rows of each series.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::RandomState;
use ticksnap::{Field, Spec};

use super::batch::Batch;
use super::options::RowOrder;

/// Steps after which rows that have run forwards are taken to go on so.
const ENOUGH: u64 = 1000;

/// The steps of the rows so far.
pub struct Steps {
    group: Vec<Field>,
    record: Vec<u8>,
    hasher: RandomState,
    /// The time of the last row of each series, by the hash of its key.
    last: HashMap<u64, i64>,
    forwards: u64,
    backwards: u64,
    /// The time of the last row and how often it rose, for as long as it has never fallen.
    climb: Option<(i64, u64)>,
}

impl Steps {
    pub(super) fn new(spec: &Spec) -> Self {
        let group = spec.group_by.iter().filter_map(|name| spec.schema.field(name).ok());
        Self {
            group: group.cloned().collect(),
            record: vec![0; spec.schema.size()],
            hasher: RandomState::default(),
            last: HashMap::default(),
            forwards: 0,
            backwards: 0,
            climb: Some((i64::MIN, 0)),
        }
    }

    /// Takes in the next rows, none of which has been left out.
    pub fn add(&mut self, batch: &Batch) {
        for row in batch.runs().flat_map(|(rows, _)| rows) {
            let Some(time) = batch.time(row).filter(|_| !self.is_settled()) else { return };
            let climb = self.climb.filter(|&(last, _)| last <= time);
            self.climb = climb.map(|(last, rises)| (time, rises + u64::from(last < time)));
            let mut key = self.hasher.hash_one(batch.symbol(row));
            if !self.group.is_empty() {
                let size = self.record.len();
                batch.encode(row, &mut self.record, size);
            }
            for field in &self.group {
                key = self.hasher.hash_one((key, field.bytes(&self.record)));
            }
            let last = self.last.insert(key, time).unwrap_or(time);
            self.forwards += u64::from(last < time);
            self.backwards += u64::from(last > time);
        }
    }

    /// Whether more rows are not worth looking at.
    pub fn is_settled(&self) -> bool {
        self.forwards >= ENOUGH && self.order() == RowOrder::OldestFirst
            || self.climb.is_some_and(|(_, rises)| rises >= ENOUGH)
    }

    /// A few late ticks do not change which way a file runs.
    pub fn order(&self) -> RowOrder {
        match self.backwards > 0 && self.backwards >= 4 * self.forwards {
            true => RowOrder::NewestFirst,
            false => RowOrder::OldestFirst,
        }
    }

    /// Whether the rows run neither way.
    pub(super) fn is_shuffled(&self) -> bool {
        self.order() == RowOrder::OldestFirst && 4 * self.backwards > self.forwards
    }
}
