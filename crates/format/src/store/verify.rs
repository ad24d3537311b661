//! A check of everything in a file that a reader could come to depend on.

use std::sync::atomic::{Ordering, fence};

use super::{Key, SeriesAt, Store};
use crate::layout::journal;
use crate::{Error, FieldType, RawTicks, Result};

impl Store {
    /// Reads every key, tick and journal, and returns the number of ticks. A writer may be running.
    pub fn verify(&self) -> Result<u64> {
        let fields = self.spec.schema.fields().iter();
        let strings: Vec<_> = fields.filter(|it| matches!(it.ty, FieldType::String(_))).collect();
        self.verify_with(|record| strings.iter().try_for_each(|field| field.get(record).map(drop)))
    }

    /// As [`Self::verify`], whatever the records hold.
    pub fn verify_structure(&self) -> Result<()> {
        self.verify_with(|_| Ok(())).map(drop)
    }

    fn verify_with(&self, check: impl Fn(&[u8]) -> Result<()>) -> Result<u64> {
        let schema = &self.spec.schema;
        let (mut buffer, mut ticks) = (Vec::new(), RawTicks::new(schema.size()));
        let (mut total, mut chained) = (0, 0);
        let count = self.series_count();
        for id in 0..count {
            let at = self.series(id.into())?;
            let key = self.key(at, &mut buffer)?;
            // A writer counts a series before it links it, and links it before its first tick.
            let linked = id + 1 < count || self.newest_number(at) > 0;
            if linked && self.find(key)? != Some(at) {
                return Err(self.damaged("a series is missing from its index"));
            }
            if key.group.is_empty() {
                chained += 1;
            } else if self.find(Key::of(key.symbol))? == Some(at) {
                chained += self.series_of(key.symbol)?.len();
            }
            ticks.truncate(0);
            match self.verify_slots(at, &mut ticks) {
                Ok(count) => total += count as u64,
                Err(Error::SlotsOutrun { .. }) => {}
                Err(error) => return Err(error),
            }
            ticks.iter().try_for_each(|tick| check(tick.record))?;
        }
        if chained + 1 < count as usize {
            return Err(self.damaged("a group is missing from its symbol"));
        }
        self.verify_journals().map(|()| total)
    }

    /// Fills `ticks` from the ring and then from the front, and counts those of the ring.
    fn verify_slots(&self, at: SeriesAt, ticks: &mut RawTicks) -> Result<usize> {
        let size = self.spec.schema.size();
        let (number, count) = (self.last_n(at, u32::MAX, size, ticks)?, ticks.len());
        if self.ring.slots == 0 {
            return Ok(count);
        }
        let is_same_change = self.last_n(at, 1, size, ticks)? == number;
        let tick = |index: Option<usize>| index.map(|index| ticks.get(index));
        let (in_ring, in_front) = (count.checked_sub(1), (ticks.len() > count).then_some(count));
        if is_same_change && tick(in_ring) != tick(in_front) {
            return Err(self.damaged("the slots of a series disagree"));
        }
        Ok(count)
    }

    fn verify_journals(&self) -> Result<()> {
        for lane in self.lanes()? {
            let last = lane.last_prepared(self);
            let len = u64::from(self.spec.journal_ticks);
            if self.header(lane.offset + journal::READY) < len.min(last + 1) {
                return Err(self.damaged("its journal has the wrong position"));
            }
            // The oldest entry may have been begun again by a writer that was then killed.
            for position in last.saturating_sub(len - 1) + 1..=last {
                let lost = lane.read(self, position, &mut []).is_none();
                // A writer that overwrote the entry has moved `prepared` by the next load.
                fence(Ordering::Acquire);
                if lost && lane.last_prepared(self) == last {
                    return Err(self.damaged("its journal has the wrong stamp"));
                }
            }
        }
        Ok(())
    }
}
