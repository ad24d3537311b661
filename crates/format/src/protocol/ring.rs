//! The older ticks of a series: a ring of slots, in segments that are added as it fills.

use super::{Memory, acquire};
use crate::sync::AtomicU64;
use crate::sync::Ordering::Relaxed;

/// The logarithm of the slots in the first segment.
const SHORTEST: u32 = 2;

/// How a ring is cut up. Segments have 4, 4, 8, 16 and so on slots, up to about an eighth of the
/// ring. Short ones waste little, but each new one costs its writer a few cache misses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub slots: u32,
    longest: u32,
}

/// The segment that a slot lies in.
#[derive(Clone, Copy)]
pub(crate) struct Segment {
    pub index: usize,
    pub len: usize,
    /// How many of its slots come before that one.
    pub before: usize,
}

impl Shape {
    pub fn of(slots: u32) -> Self {
        Self { slots, longest: (slots / 8).next_power_of_two().ilog2().max(SHORTEST) }
    }

    pub fn segments(self) -> usize {
        self.slots.checked_sub(1).map_or(0, |last| self.segment_of(last).index + 1)
    }

    #[inline(always)]
    fn segment_of(self, slot: u32) -> Segment {
        let log = slot.max(1 << SHORTEST).ilog2().min(self.longest);
        let start = slot >> log << log;
        Segment {
            index: (log - SHORTEST + (slot >> log)) as usize,
            len: (self.slots - start).min(1 << log) as usize,
            before: (slot - start) as usize,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Ring<'a> {
    /// The number before the first change that this file has. The first goes to the first slot.
    pub base: &'a AtomicU64,
    /// The offset of each segment, or zero. It is stored before any change that needs it.
    pub segments: &'a [AtomicU64],
    pub shape: Shape,
    /// Words in a slot.
    pub width: usize,
}

impl<'a> Ring<'a> {
    #[inline(always)]
    pub fn base(self) -> u64 {
        self.base.load(Relaxed)
    }

    #[inline(always)]
    pub fn segment_of(self, number: u64) -> Segment {
        let slot = number.wrapping_sub(self.base()).wrapping_sub(1) % u64::from(self.shape.slots);
        self.shape.segment_of(slot as u32)
    }

    /// The slots from that of change `number` to the end of its segment, if that exists.
    #[inline(always)]
    pub fn run(self, memory: &'a impl Memory, number: u64) -> Option<&'a [AtomicU64]> {
        let segment = self.segment_of(number);
        let offset = Some(acquire(&self.segments[segment.index])).filter(|&offset| offset != 0)?;
        let words = memory.words(offset as usize, segment.len * self.width)?;
        Some(&words[segment.before * self.width..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_segments_cover_a_ring_in_order_and_are_few() {
        for slots in (1..300).chain([2000, 200_000]) {
            let (shape, mut next) = (Shape::of(slots), (0, 0));
            for slot in 0..slots {
                let Segment { index, len, before } = shape.segment_of(slot);
                assert_eq!((index, before), next);
                next = if before + 1 == len { (index + 1, 0) } else { (index, before + 1) };
            }
            assert_eq!(next, (shape.segments(), 0));
            assert!(shape.segments() < 24);
        }
    }
}
