//! What a writer may ask for, and how that is reconciled with what a snapshot has stored.

use std::fmt::Debug;
use std::time::Duration;

use ticksnap_format::{DedupTies, Error, Result, Schema, Sizing, Spec, limits};
use ticksnap_locator::Storage;

/// The options of a writer, as plain data. [`crate::WriterBuilder`] describes each.
/// One that is unset takes the snapshot's stored value, or else its default.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the builder's method of the same name documents each")]
pub struct Options {
    pub schema: Option<Schema>,
    pub snapshot_storage: Storage,
    pub num_ticks: Option<u64>,
    pub group_by: Option<Vec<String>>,
    pub reread_prevention_level: Option<u64>,
    pub expected_symbols_per_time_series: Option<u64>,
    pub expected_groups_per_symbol: Option<u64>,
    pub keep_snapshot_after_query: bool,
    pub allow_concurrent_writers: bool,
    pub remove_snapshot_upon_start: Option<bool>,
    pub dedup_field: Option<Vec<String>>,
    pub dedup_ties: Option<DedupTies>,
    pub journal_ticks: Option<u64>,
    pub checkpoint_interval: Option<Duration>,
}

impl Options {
    /// Whether the writer discards what the snapshot holds.
    pub fn starts_empty(&self) -> bool {
        self.remove_snapshot_upon_start.unwrap_or(self.snapshot_storage == Storage::Memory)
    }

    /// The spec of a new snapshot.
    pub fn new_spec(&self) -> Result<Spec> {
        let schema = self
            .schema
            .clone()
            .ok_or_else(|| Error::invalid("schema", "a new snapshot needs one"))?;
        let spec = self.applied_to(Spec::new(schema))?;
        spec.check().map(|()| spec)
    }

    /// These options, with the stored ones of `spec` for any that are unset. The schema stays as it is.
    pub fn or_those_of(self, spec: &Spec) -> Self {
        Self {
            num_ticks: self.num_ticks.or(Some(spec.num_ticks.into())),
            reread_prevention_level: self
                .reread_prevention_level
                .or(Some(spec.reread_prevention_level.into())),
            group_by: self.group_by.or(Some(spec.group_by.clone())),
            dedup_field: self.dedup_field.or(Some(spec.dedup_field.clone())),
            dedup_ties: self.dedup_ties.or(Some(spec.dedup_ties)),
            journal_ticks: self.journal_ticks.or(Some(spec.journal_ticks.into())),
            checkpoint_interval: self
                .checkpoint_interval
                .or(Some(Duration::from_millis(spec.checkpoint_interval_ms))
                    .filter(|_| !spec.checkpoint_interval_stretches)),
            ..self
        }
    }

    /// `spec` with each option that is set.
    pub(crate) fn applied_to(&self, spec: Spec) -> Result<Spec> {
        let number = |given: Option<u64>, limit: limits::Limit, stored| {
            given.map_or(Ok(stored), |given| limit.check(given).map(|()| given as u32))
        };
        let journal_ticks = number(self.journal_ticks, limits::JOURNAL_TICKS, spec.journal_ticks)?;
        if self.checkpoint_interval.is_some_and(|interval| interval.as_millis() == 0) {
            return Err(Error::invalid("checkpoint_interval", "it must be at least a millisecond"));
        }
        Ok(Spec {
            schema: spec.schema,
            num_ticks: number(self.num_ticks, limits::NUM_TICKS, spec.num_ticks)?,
            reread_prevention_level: number(
                self.reread_prevention_level,
                limits::LEVEL,
                spec.reread_prevention_level,
            )?,
            group_by: self.group_by.clone().unwrap_or(spec.group_by),
            dedup_field: self.dedup_field.clone().unwrap_or(spec.dedup_field),
            dedup_ties: self.dedup_ties.unwrap_or(spec.dedup_ties),
            // A journal of one would lose its only whole entry whenever a writer stopped mid-write.
            journal_ticks: if journal_ticks == 0 {
                0
            } else {
                journal_ticks.next_power_of_two().max(2)
            },
            checkpoint_interval_ms: self
                .checkpoint_interval
                .map_or(spec.checkpoint_interval_ms, |interval| {
                    interval.as_millis().min(u32::MAX.into()) as u64
                }),
            checkpoint_interval_stretches: spec.checkpoint_interval_stretches
                && self.checkpoint_interval.is_none(),
        })
    }

    /// Fails, showing both sides, if an option contradicts the snapshot that is being appended to.
    pub fn must_agree_with(&self, stored: &Spec) -> Result<()> {
        fn same<T: PartialEq + Debug>(option: &'static str, given: T, stored: T) -> Result<()> {
            if given == stored {
                return Ok(());
            }
            Err(Error::OptionMismatch {
                option,
                given: format!("{given:?}"),
                stored: format!("{stored:?}"),
            })
        }
        self.schema.as_ref().map(|schema| schema.must_match(&stored.schema)).transpose()?;
        let given = self.applied_to(stored.clone())?;
        same("num_ticks", given.num_ticks, stored.num_ticks)?;
        same(
            "reread_prevention_level",
            given.reread_prevention_level,
            stored.reread_prevention_level,
        )?;
        same("group_by", &given.group_by, &stored.group_by)?;
        same("dedup_field", &given.dedup_field, &stored.dedup_field)?;
        same("dedup_ties", given.dedup_ties.to_string(), stored.dedup_ties.to_string())?;
        same("journal_ticks", given.journal_ticks, stored.journal_ticks)
    }

    /// What to make ready for the size hints. With none, a snapshot starts small.
    pub(crate) fn sizing(&self, spec: &Spec) -> Sizing {
        const MOST_SERIES: u64 = 1 << 23;
        const MOST_BYTES: u64 = 1 << 30;
        let groups = if spec.group_by.is_empty() {
            1
        } else {
            self.expected_groups_per_symbol.unwrap_or(10)
        };
        let symbols = self.expected_symbols_per_time_series.unwrap_or(0);
        let series = symbols.saturating_mul(groups).min(MOST_SERIES);
        Sizing { series, bytes: (series * spec.new_series_bytes()).min(MOST_BYTES) }
    }
}
