//! Filling a file that nobody reads yet, with no journal.

use std::sync::atomic::Ordering::Relaxed;

use super::{Key, SeriesAt, WritableStore};
use crate::protocol::{Entry, Slot, Slots};
use crate::{RawTick, Result};

impl WritableStore {
    /// Adds a series with consecutive `ticks` that end at change `number`.
    pub fn add_copy<'a>(
        &self,
        key: Key,
        number: u64,
        dedup_floor: u64,
        ticks: impl ExactSizeIterator<Item = RawTick<'a>>,
    ) -> Result<()> {
        let ticks = ticks.map(|tick| (tick.time, tick.record));
        self.continue_copy(self.add_series(key)?, number, dedup_floor, ticks)
    }

    /// Adds times and records that end at change `number`. Unless they follow on from the series'
    /// last change, it has been cleared or has lost all its older ticks.
    pub(crate) fn continue_copy<'a>(
        &self,
        at: SeriesAt,
        number: u64,
        dedup_floor: u64,
        ticks: impl ExactSizeIterator<Item = (i64, &'a [u8])>,
    ) -> Result<()> {
        let (before, kept) =
            (self.newest_number(at), ticks.len().min(self.spec.num_ticks as usize));
        let first =
            number.checked_sub(kept as u64).filter(|&first| first >= before && number < 1 << 61);
        let first = first.ok_or_else(|| self.damaged("the numbers of a series go back"))?;
        let entry = |number, cleared, time| Entry { series: at.id().into(), number, cleared, time };
        if first > before {
            if let Some(ring) = self.ring(at, 0) {
                ring.base.store(first - u64::from(kept == 0), Relaxed);
            }
            if kept == 0 {
                self.slots(at, number)?.write(entry(number, true, 0), &[]);
            }
        }
        let dropped = ticks.len() - kept;
        for ((time, record), number) in ticks.skip(dropped).zip(first + 1..) {
            self.slots(at, number)?.write(entry(number, false, time), record);
        }
        self.set_dedup_floor(at, dedup_floor.min(number));
        Ok(())
    }

    /// Where change `number` of a series goes.
    pub(super) fn slots(&self, at: SeriesAt, number: u64) -> Result<Slots<'_>> {
        Ok(Slots { in_ring: self.room_in_ring(at, number)?.map(Slot), front: self.front(at) })
    }
}
