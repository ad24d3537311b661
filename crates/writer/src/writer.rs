//! The writer that users hold.

use ticksnap_format::{Feed, Key, Record, Result, Row, Schema, Spec, Status, Value, symbol_of};
use ticksnap_locator::{Database, Place};

use crate::lane::LaneWriter;
use crate::{Alteration, Altered, Checkpoints, Outcome, SeriesId, WriterBuilder};

/// Appends to a snapshot whose records are `R`: a `#[derive(Tick)]` struct, or [`Row`].
///
/// A tick is visible to readers, and safe from a kill, as soon as its write returns. It is safe
/// from a power cut after the next checkpoint. Dropping a writer closes it, but only
/// [`Self::close`] can report a failure.
pub struct Writer<R = Row> {
    lane: LaneWriter,
    /// The record that `update` works on, kept so that a [`Row`] is not allocated each time.
    draft: R,
}

impl<R: Record> Writer<R> {
    /// The options for writing the snapshot `name` of `database`.
    pub fn builder(database: &Database, name: &str) -> WriterBuilder<R> {
        WriterBuilder::new(database, name)
    }

    pub(crate) fn new(lane: LaneWriter) -> Self {
        Self { draft: R::blank(&lane.store().spec().schema), lane }
    }

    /// Appends a tick to the series of `symbol` and, if there are groups, of the record's group.
    #[inline(always)]
    pub fn write(&mut self, symbol: &str, time: i64, record: &R) -> Result<Outcome> {
        record.check(self.schema())?;
        if self.lane.try_write(symbol.as_bytes(), time, record.as_bytes()) {
            return Ok(Outcome::Stored);
        }
        record.lend(|record| self.lane.write(symbol, time, record))
    }

    /// Appends a tick to a series that was looked up before.
    #[inline(always)]
    pub fn write_to(&mut self, series: SeriesId, time: i64, record: &R) -> Result<Outcome> {
        record.check(self.schema())?;
        if self.lane.try_write_to(series, time, record.as_bytes()) {
            return Ok(Outcome::Stored);
        }
        record.lend(|record| self.lane.write_to(series, time, record))
    }

    /// As [`Self::write`], with the symbol as bytes, and the record as those that the schema describes.
    #[inline(always)]
    pub fn write_bytes(&mut self, symbol: &[u8], time: i64, record: &[u8]) -> Result<Outcome> {
        if self.lane.try_write(symbol, time, record) {
            return Ok(Outcome::Stored);
        }
        self.schema().must_have_size(record.len())?;
        self.lane.write(symbol_of(symbol)?, time, record)
    }

    /// As [`Self::write_to`], with the record as the bytes that the schema describes.
    #[inline(always)]
    pub fn write_bytes_to(
        &mut self,
        series: SeriesId,
        time: i64,
        record: &[u8],
    ) -> Result<Outcome> {
        if self.lane.try_write_to(series, time, record) {
            return Ok(Outcome::Stored);
        }
        self.schema().must_have_size(record.len())?;
        self.lane.write_to(series, time, record)
    }

    /// For a bulk load that is not yet published: counts ticks of `symbol` without storing them.
    /// At least `num_ticks` more must follow, which would have pushed them out.
    #[doc(hidden)]
    #[inline]
    pub fn skip(&mut self, symbol: &str, count: u64) -> Result<SeriesId> {
        assert!(!self.is_published(), "readers would see the gap");
        self.series(symbol).inspect(|&series| self.lane.skip(series, count))
    }

    /// Appends a copy of the newest tick, as `change` leaves it. A series without ticks starts from
    /// nulls, which is an error unless all its fields, other than `group_by`, are nullable.
    #[inline]
    pub fn update(
        &mut self,
        series: SeriesId,
        time: i64,
        change: impl FnOnce(&mut R),
    ) -> Result<Outcome> {
        self.try_update(series, time, |record| {
            change(record);
            Ok(())
        })
    }

    /// As [`Self::update`], but nothing is written if `change` fails.
    #[inline]
    pub fn try_update<E: From<ticksnap_format::Error>>(
        &mut self,
        series: SeriesId,
        time: i64,
        change: impl FnOnce(&mut R) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        self.update_fields(series, time, &[], change)
    }

    /// As [`Self::try_update`], where `change` is known to set the fields at these places in the
    /// schema. A series without ticks then needs only the others to be nullable.
    #[inline]
    pub fn update_fields<E: From<ticksnap_format::Error>>(
        &mut self,
        series: SeriesId,
        time: i64,
        fields: &[usize],
        change: impl FnOnce(&mut R) -> Result<(), E>,
    ) -> Result<Outcome, E> {
        if self.draft.check(self.schema()).is_err() {
            // An earlier `change` swapped the whole row for one of another schema.
            self.draft = R::blank(self.schema());
        }
        if self.lane.newest(series, self.draft.as_bytes_mut())?.is_none() {
            self.lane.may_start_from_nulls(series, fields)?;
        }
        change(&mut self.draft)?;
        self.draft.check(self.schema())?;
        if self.lane.try_write_to(series, time, self.draft.as_bytes()) {
            return Ok(Outcome::Stored);
        }
        Ok(self.lane.write_to(series, time, self.draft.as_bytes())?)
    }

    /// Copies the newest record of a series into `record` and returns its time, if it has one.
    pub fn latest_into(&mut self, series: SeriesId, record: &mut R) -> Result<Option<i64>> {
        record.check(self.schema())?;
        self.lane.newest(series, record.as_bytes_mut())
    }

    /// A handle to a symbol, in a snapshot without groups. The series is added if it is new.
    #[inline]
    pub fn series(&mut self, symbol: &str) -> Result<SeriesId> {
        self.lane.store().grouping().require_none()?;
        self.lane.resolve(Key::of(symbol))
    }

    /// A handle to one group of a symbol. `group` has a value for each `group_by` field.
    pub fn series_in(&mut self, symbol: &str, group: &[Value]) -> Result<SeriesId> {
        let group = self.lane.store().grouping().pack_values(group)?;
        self.lane.resolve(Key { symbol, group: &group })
    }

    /// A handle to the series that [`Self::write`] would append this record to.
    #[inline]
    pub fn series_for(&mut self, symbol: &str, record: &R) -> Result<SeriesId> {
        record.check(self.schema())?;
        self.lane.series_of_record(symbol, record.as_bytes())
    }

    /// Empties every series of a symbol, and returns how many had ticks. Handles stay good.
    pub fn clear(&mut self, symbol: &str) -> Result<usize> {
        let series = self.lane.series_of(symbol)?;
        self.lane.clear(&series)
    }

    /// Empties one series, and returns whether it had ticks.
    pub fn clear_series(&mut self, series: SeriesId) -> Result<bool> {
        Ok(self.lane.clear(&[series])? > 0)
    }

    /// Empties the whole snapshot, durably, and frees its space. Readers must reopen it, handles
    /// must be made again, and other writer threads must be closed first.
    pub fn reset(&mut self) -> Result<()> {
        self.lane.replace(|owner, old| owner.draft_empty(old))
    }

    /// What [`crate::alter`] does, without closing the writer. Handles must be made again.
    pub fn alter(&mut self, alteration: &Alteration) -> Result<Altered> {
        let mut altered = Altered::default();
        self.lane.replace(|owner, old| {
            let (draft, counts) = alteration.draft(&owner.home, old)?;
            altered = counts;
            R::schema().transpose()?.map(|own| own.must_match(&draft.spec().schema)).transpose()?;
            Ok(draft)
        })?;
        Ok(altered)
    }

    /// Lets the next tick of every series through dedup, for a feed whose numbers have restarted.
    pub fn reset_dedup(&mut self) -> Result<()> {
        self.lane.reset_dedup()
    }

    /// Tells readers that the feed is alive. Having done so, it fails if the last checkpoint did.
    pub fn heartbeat(&self) -> Result<()> {
        self.lane.owner()?;
        self.lane.store().heartbeat();
        self.status().checkpoint_error().map_or(Ok(()), Err)
    }

    /// Tells readers whether prices are current. It counts as a heartbeat.
    pub fn set_status(&self, feed: Feed) -> Result<()> {
        self.lane.owner().map(|_| self.lane.store().set_feed(feed))
    }

    /// Shows a snapshot from [`WriterBuilder::stage`] to readers, in place of the old one.
    pub fn publish(&mut self) -> Result<()> {
        self.lane.owner()?.publish(false)
    }

    /// As [`Self::publish`], but [`crate::revert`] can bring the old one back, until
    /// [`Self::forget_replaced`] or until another writer opens the snapshot.
    pub fn publish_revertibly(&mut self) -> Result<()> {
        self.lane.owner()?.publish(true)
    }

    /// Lets go of what [`Self::publish_revertibly`] kept.
    pub fn forget_replaced(&mut self) -> Result<()> {
        self.lane.owner()?.home.forget_replaced()
    }

    /// Whether readers see what is written: always, except between `stage` and `publish`.
    #[inline]
    pub fn is_published(&self) -> bool {
        self.lane.owner().map_or(true, |owner| owner.is_published())
    }

    /// Returns once everything written so far would survive a power cut.
    pub fn sync(&mut self) -> Result<()> {
        self.lane.owner()?.sync()
    }

    /// Makes a checkpoint with `bytes` in it: a place in the feed to carry on from. After any failure
    /// the snapshot is at that place or past it. An alteration keeps it, and a reset discards it.
    pub fn set_bookmark(&mut self, bytes: &[u8]) -> Result<()> {
        self.lane.owner()?.keeper.between(|| self.lane.store().set_bookmark(bytes))?;
        self.sync()
    }

    /// What [`Self::set_bookmark`] last kept.
    pub fn bookmark(&self) -> Result<Option<Vec<u8>>> {
        self.lane.owner()?.keeper.between(|| self.lane.store().bookmark())
    }

    /// Makes a last checkpoint and gives the snapshot up.
    pub fn close(mut self) -> Result<()> {
        self.lane.close()
    }

    /// How many ticks of this writer dedup has dropped.
    pub fn dropped(&self) -> u64 {
        self.lane.dropped
    }

    /// The health that readers see.
    pub fn status(&self) -> Status {
        self.lane.store().status()
    }

    /// What checkpoints have cost so far.
    pub fn checkpoints(&self) -> Result<Checkpoints> {
        Ok(self.lane.owner()?.keeper.costs())
    }

    /// The snapshot's address.
    pub fn place(&self) -> &Place {
        self.lane.place()
    }

    /// The fields of its records.
    #[inline(always)]
    pub fn schema(&self) -> &Schema {
        &self.lane.store().spec().schema
    }

    /// Its schema and stored options.
    #[inline(always)]
    pub fn spec(&self) -> &Spec {
        self.lane.store().spec()
    }

    /// What tells the snapshot from any before a reset, an alteration, a restore or a replacement.
    pub fn incarnation(&self) -> u64 {
        self.lane.store().incarnation()
    }

    /// How many series it has, empty ones included.
    pub fn series_count(&self) -> u32 {
        self.lane.store().series_count()
    }

    /// How many changes this incarnation has taken.
    pub fn changes(&self) -> Result<u64> {
        self.lane.store().changes()
    }
}

impl<R> std::fmt::Debug for Writer<R> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Writer of {}", self.lane.place())
    }
}
