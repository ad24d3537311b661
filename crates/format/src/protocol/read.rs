//! Reading one series while it is being written.

use super::{Journal, Newest, RawTicks, Ring, Slot};
use crate::sync::Ordering::Acquire;
use crate::sync::{AtomicU64, Backoff, fence, load_bytes};

/// Attempts at a read. A writer would have to lap the reader in every one.
const ATTEMPTS: u64 = 4096;
/// Slots copied over all attempts, which bounds the time that a deep series takes to fail.
const SLOT_BUDGET: u64 = 1 << 24;
/// Slots that are copied before their stamps are checked.
const PART: u64 = 64;

/// What a series lies in.
pub(crate) trait Memory {
    fn words(&self, offset: usize, len: usize) -> Option<&[AtomicU64]>;
    fn journals(&self) -> impl Iterator<Item = Journal<'_>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    Outrun,
    Damaged,
}

pub(crate) struct Series<'a, M> {
    pub memory: &'a M,
    pub id: u32,
    pub front: Slot<'a>,
    pub ring: Option<Ring<'a>>,
}

impl<M: Memory> Series<'_, M> {
    /// Copies the newest record, or as much of it as fits.
    #[inline]
    pub fn latest(&self, record: &mut [u8]) -> Result<Newest, Failure> {
        match self.front.read_newest(record) {
            Some(newest) => Ok(newest),
            None => {
                self.retry(1, || self.stand_in(record).or_else(|| self.front.read_newest(record)))
            }
        }
    }

    /// The spare version of the front: in the ring or, with none, in the lane that is writing it.
    fn stand_in(&self, record: &mut [u8]) -> Option<Newest> {
        if self.ring.is_some() {
            return self.change(self.front.shown(), record);
        }
        let stand_in = |journal: Journal| journal.stand_in(self.front, self.id.into(), record);
        self.memory.journals().find_map(stand_in).map(Newest::from)
    }

    /// Copies change `number`, if a slot still has it. It must not be above the one that is shown.
    pub fn change(&self, number: u64, record: &mut [u8]) -> Option<Newest> {
        let slot = match self.ring {
            Some(ring) if number <= ring.base() => return None,
            Some(ring) => Slot(ring.run(self.memory, number)?),
            None => self.front,
        };
        slot.read(number, record)
    }

    /// Adds the last `count` ticks of the ring that come `after` a number to `ticks`, oldest first.
    /// Returns the number of the last change.
    #[inline(always)]
    pub fn last_n(
        &self,
        ring: Ring,
        after: u64,
        count: u64,
        ticks: &mut RawTicks,
    ) -> Result<u64, Failure> {
        match self.try_last_n(ring, after, count, ticks) {
            Some(number) => Ok(number),
            None => self.retry(count, || self.try_last_n(ring, after, count, ticks)),
        }
    }

    #[inline(always)]
    fn try_last_n(&self, ring: Ring, after: u64, count: u64, ticks: &mut RawTicks) -> Option<u64> {
        let (newest, start) = (self.front.shown(), ticks.len());
        if newest <= ring.base() {
            return (newest == 0 && !self.front.is_zeroed()).then_some(0);
        }
        // Oldest first: those are the slots that the writer will reach first.
        let mut number = newest.saturating_sub(count).max(after).max(ring.base());
        while number < newest {
            let count = (newest - number).min(PART) as usize;
            let run = ring.run(self.memory, number + 1);
            let part = run.map(|run| &run[..run.len().min(count * ring.width)]);
            if part.and_then(|part| copy_part(part, &mut number, start, ticks)).is_none() {
                ticks.truncate(start);
                return None;
            }
        }
        Some(newest)
    }

    #[cold]
    fn retry<T>(&self, slots: u64, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Failure> {
        let backoff = Backoff::new();
        for _ in 0..(SLOT_BUDGET / slots.max(1)).clamp(4, ATTEMPTS) {
            let before = self.front.shown();
            if let Some(result) = attempt() {
                return Ok(result);
            }
            // Only a writer that moved on can spoil a copy. The fence orders the spoilt stamp first.
            fence(Acquire);
            if self.front.shown() == before {
                return Err(Failure::Damaged);
            }
            backoff.spin();
        }
        Err(Failure::Outrun)
    }
}

/// Adds consecutive slots, which should hold the changes after `number`, to `ticks`. They are copied
/// in one piece, and checked afterwards. A clear drops the rows from `start`.
#[inline(always)]
fn copy_part(
    part: &[AtomicU64],
    number: &mut u64,
    start: usize,
    ticks: &mut RawTicks,
) -> Option<()> {
    let width = ticks.width();
    let (first, mut after_clear) = (ticks.extend(part.len() / width), None);
    load_bytes(part, bytemuck::must_cast_slice_mut(ticks.words(first..ticks.len())));
    for (slot, row) in part.chunks_exact(width).zip(first..) {
        *number += 1;
        if Slot(slot).validate(*number, 0)?.time.is_none() {
            after_clear = Some(row + 1);
        }
    }
    if let Some(kept) = after_clear.map(|row| row..ticks.len()) {
        ticks.copy_within(kept.clone(), start);
        ticks.truncate(start + kept.len());
    }
    Some(())
}
