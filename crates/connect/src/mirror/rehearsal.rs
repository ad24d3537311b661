//! Which plain ticks, coming again after a kill, were stored the first time.
//!
//! The mirror knows only how many were. With dedup those are not simply the next so many, so each
//! is first stored out of sight, in a series that begins as the mirror's was at its last position.

use ticksnap::{Options, Record, Row, Storage, Writer};
use ticksnap_table::{Batch, Saver};

use super::target::Progress;
use crate::Result;

pub(super) struct Rehearsal(Writer, Saver);

impl Rehearsal {
    /// `None` if the mirror has no dedup, and so stores every tick.
    pub fn of(mirror: &Writer, merge: bool) -> Result<Option<Self>> {
        if mirror.spec().dedup_field.is_empty() {
            return Ok(None);
        }
        let options = Options {
            schema: Some(mirror.schema().clone()),
            snapshot_storage: Storage::Memory,
            num_ticks: Some(1),
            journal_ticks: Some(2),
            ..Options::default()
        };
        let name = format!("rehearsal {:x}", mirror.incarnation());
        let builder = Writer::builder(mirror.place().database(), &name);
        Ok(Some(Self(
            builder.options(options.or_those_of(mirror.spec())).stage()?,
            Saver::new(merge),
        )))
    }

    /// Whether dedup let this row through. If so, it becomes the newest tick of `progress`.
    pub fn admits(&mut self, batch: &Batch, row: usize, progress: &mut Progress) -> Result<bool> {
        let (mut record, writer) = (Row::blank(self.0.schema()), &mut self.0);
        batch.encode(row, record.as_bytes_mut(), writer.schema().size());
        let series = writer.series_for(batch.symbol(row), &record)?;
        if let (None, Some((time, newest))) =
            (writer.latest_into(series, &mut record)?, &progress.newest)
        {
            writer.write_bytes_to(series, *time, newest)?;
        }
        let dropped = writer.dropped();
        self.1.store(writer, batch, row..row + 1)?;
        progress.newest =
            writer.latest_into(series, &mut record)?.map(|time| (time, record.as_bytes().into()));
        Ok(writer.dropped() == dropped)
    }
}
