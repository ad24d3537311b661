//! The protocol under every interleaving and reordering that loom can make.
//!
//! `src/protocol` is compiled here against loom's atomics, and read as the store reads it. Models are
//! also run with each kind of fence left out, to show that it is needed and that they would notice.

#[path = "../src/protocol/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the models do not call everything")]
mod protocol;

use std::panic::catch_unwind;

use loom::sync::Arc;
use protocol::{
    EMPTY, Entry, Failure, Journal, Laps, Memory, RawTicks, Ring, Series, Shape, Slot, Slots, tag,
};
use sync::{AtomicU64, Ordering};

mod sync {
    pub use crossbeam_utils::Backoff;
    pub use loom::sync::atomic::{AtomicU64, Ordering};

    thread_local! {
        /// Loom runs all the threads of a model on the one that started it.
        pub static LEFT_OUT: std::cell::Cell<Option<Ordering>> = const { std::cell::Cell::new(None) };
    }

    pub fn fence(order: Ordering) {
        if LEFT_OUT.get() != Some(order) {
            loom::sync::atomic::fence(order);
        }
    }

    pub fn store_bytes(words: &[AtomicU64], bytes: &[u8]) {
        for (to, from) in words.iter().zip(bytes.as_chunks().0) {
            to.store(u64::from_le_bytes(*from), Ordering::Relaxed);
        }
    }

    pub fn load_bytes(words: &[AtomicU64], bytes: &mut [u8]) {
        for (from, to) in words.iter().zip(bytes.as_chunks_mut().0) {
            *to = from.load(Ordering::Relaxed).to_le_bytes();
        }
    }

    pub use load_bytes as load_fields;
}

const WIDTH: usize = 3;
/// Where the ring's base, its two segments' offsets, and its slots lie after the front.
const BASE: usize = WIDTH;
const SLOTS: usize = BASE + 3;

/// One series, and two journals of two entries. The time and the record of tick `n` are both `n`.
struct File {
    words: Vec<AtomicU64>,
    ring: u32,
    lanes: [Vec<AtomicU64>; 2],
}

impl Memory for File {
    fn words(&self, offset: usize, len: usize) -> Option<&[AtomicU64]> {
        self.words.get(offset..offset + len)
    }

    fn journals(&self) -> impl Iterator<Item = Journal<'_>> {
        (0..2).map(|lane| self.journal(lane))
    }
}

impl File {
    fn new(ring: u32) -> Arc<Self> {
        let words = |count, first| {
            (0..count).map(|at| AtomicU64::new(if at == 0 { first } else { 0 })).collect()
        };
        let lanes = [(); 2].map(|()| words(1 + 2 * WIDTH + 2, 0));
        Arc::new(Self { words: words(SLOTS + ring as usize * WIDTH, EMPTY), ring, lanes })
    }

    fn series(&self) -> Series<'_, Self> {
        let (base, segments) = self.words[BASE..SLOTS].split_first().unwrap();
        let ring = Ring { base, segments, shape: Shape::of(self.ring), width: WIDTH };
        let front = Slot(&self.words[..WIDTH]);
        Series { memory: self, id: 0, front, ring: (self.ring != 0).then_some(ring) }
    }

    fn journal(&self, lane: usize) -> Journal<'_> {
        let (entries, numbers) = self.lanes[lane][1..].split_at(2 * WIDTH);
        Journal {
            prepared: &self.lanes[lane][0],
            entries,
            numbers,
            laps: Laps::of(2),
            width: WIDTH,
        }
    }

    /// Where a tick goes. Its segment is added if it is the first there.
    fn slots(&self, number: u64) -> Slots<'_> {
        let in_ring = self.series().ring.map(|ring| {
            let segment = ring.segment_of(number);
            if number <= self.ring.into() && segment.before == 0 {
                let offset = SLOTS + (number as usize - 1) * WIDTH;
                ring.segments[segment.index].store(offset as u64, Ordering::Release);
            }
            Slot(ring.run(self, number).unwrap())
        });
        Slots { in_ring, front: self.series().front }
    }

    fn write(&self, lane: usize, number: u64) {
        self.journal(lane).write(Some(self.slots(number)), tick(number), &number.to_le_bytes());
    }

    fn shown(&self) -> u64 {
        self.series().front.shown()
    }

    /// The number of the newest tick. Panics if it is torn or missing.
    fn latest(&self) -> u64 {
        let mut record = [0; 8];
        let newest = self.series().latest(&mut record).unwrap();
        assert_eq!(
            [newest.time.unwrap() as u64, u64::from_le_bytes(record)],
            [newest.number; 2],
            "torn"
        );
        newest.number
    }

    fn last_two(&self) {
        let (series, mut ticks) = (self.series(), RawTicks::new(8));
        let newest = series.last_n(series.ring.unwrap(), 0, 2, &mut ticks).unwrap();
        assert!(ticks.iter().map(|tick| tick.number).eq([newest - 1, newest]));
        for tick in ticks.iter() {
            assert_eq!(
                (tick.time as u64, tick.record),
                (tick.number, &tick.number.to_le_bytes()[..])
            );
        }
    }

    fn read_entry(&self, position: u64) {
        let mut record = [0; 8];
        if let Some(entry) = self.journal(0).read(position, &mut record) {
            assert_eq!((entry, u64::from_le_bytes(record)), (tick(position), position), "torn");
        }
    }
}

fn tick(number: u64) -> Entry {
    Entry { series: 0, number, cleared: false, time: number as i64 }
}

fn beside(
    ring: u32,
    before: u64,
    writer: impl Fn(&File) + Send + Sync + 'static,
    reader: fn(&File),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let file = File::new(ring);
        (1..=before).for_each(|number| file.write(0, number));
        let reader = loom::thread::spawn({
            let file = file.clone();
            move || reader(&file)
        });
        writer(&file);
        reader.join().unwrap();
    });
}

/// Writes ticks up to `before`, and then up to `last` while `reader` runs.
fn beside_a_writer(ring: u32, before: u64, last: u64, reader: fn(&File)) {
    beside(ring, before, move |file| (before + 1..=last).for_each(|it| file.write(0, it)), reader);
}

fn holds_only_with_both_fences(model: fn()) {
    model();
    for fence in [Ordering::Acquire, Ordering::Release] {
        sync::LEFT_OUT.set(Some(fence));
        assert!(catch_unwind(model).is_err(), "the model passes without its {fence:?} fences");
    }
    sync::LEFT_OUT.set(None);
}

/// No interleaving makes a sound file look damaged, so a stopped writer hides nothing.
#[test]
fn the_newest_tick_is_always_there_and_never_torn() {
    holds_only_with_both_fences(|| beside_a_writer(0, 1, 2, |file| _ = file.latest()));
    holds_only_with_both_fences(|| beside_a_writer(2, 1, 3, |file| _ = file.latest()));
}

#[test]
fn the_newest_tick_is_found_as_its_series_changes_lanes() {
    beside(0, 1, |file| file.write(1, 2), |file| _ = file.latest());
}

#[test]
fn the_last_ticks_of_a_ring_are_never_torn() {
    holds_only_with_both_fences(|| beside_a_writer(3, 2, 4, File::last_two));
}

#[test]
fn a_new_segment_is_seen_before_its_ticks_are() {
    beside_a_writer(6, 4, 5, File::last_two);
    beside_a_writer(6, 4, 5, |file| _ = file.latest());
}

#[test]
fn a_slot_of_zeros_is_damage() {
    loom::model(|| {
        let file = File::new(2);
        assert_eq!(file.series().latest(&mut []).map(|newest| newest.time), Ok(None));
        file.words[0].store(0, Ordering::Relaxed);
        assert_eq!(file.series().latest(&mut []), Err(Failure::Damaged));
    });
}

#[test]
fn a_published_entry_is_never_torn() {
    holds_only_with_both_fences(|| {
        beside_a_writer(0, 0, 3, |file| {
            if file.journal(0).is_published(1) {
                file.read_entry(1);
            }
        });
    });
}

#[test]
fn a_prepared_entry_is_never_torn() {
    beside_a_writer(0, 1, 3, |file| file.read_entry(file.journal(0).last_prepared()));
}

#[test]
fn numbers_never_go_back() {
    for ring in [0, 2, 3] {
        beside_a_writer(ring, 1, 4, |file| assert!(file.shown() <= file.shown()));
    }
    beside_a_writer(0, 1, 2, |file| assert!(file.shown() <= file.latest()));
}

#[test]
fn one_write_never_spoils_a_read_of_a_ring() {
    for ring in [2, 3] {
        beside_a_writer(ring, 3, 4, |file| {
            assert!(file.series().change(file.shown(), &mut []).is_some())
        });
    }
}

#[test]
fn a_follower_is_never_ahead_of_the_slots() {
    for ring in [0, 2, 3] {
        beside_a_writer(ring, 1, 3, |file| {
            assert!(!file.journal(0).is_published(2) || file.series().front.newest() >= 2)
        });
    }
}

/// What a cut relies on: every tick that its pass saw is at or before the position it then loads.
#[test]
fn the_slots_are_never_ahead_of_the_journal() {
    for ring in [0, 3] {
        beside_a_writer(ring, 1, 3, |file| {
            assert!(file.shown() <= file.journal(0).last_prepared())
        });
    }
}

#[test]
fn finishing_a_dead_writers_entry_never_spoils_a_read() {
    for (ring, whole_slots) in [(0, 0), (0, 1), (3, 0), (3, 1), (3, 2)] {
        loom::model(move || {
            let (file, record) = (File::new(ring), 2u64.to_le_bytes());
            file.write(0, 1);
            file.journal(0).write(None, tick(2), &record);
            let slots = file.slots(2);
            for front in slots.in_ring.into_iter().chain([slots.front]).take(whole_slots) {
                Slots { in_ring: None, front }.write(tick(2), &record);
            }
            file.journal(0).entry(2)[0].fetch_sub(tag::TURN, Ordering::Relaxed);
            let reader = loom::thread::spawn({
                let file = file.clone();
                move || file.latest()
            });
            file.journal(0).finish(2, Some(slots), tick(2), &record);
            reader.join().unwrap();
            assert!(file.latest() == 2 && file.series().change(2, &mut []).is_some());
            assert!(file.journal(0).is_published(2));
        });
    }
}
