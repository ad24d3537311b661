//! The slot and journal protocol under every interleaving and reordering that loom can make.
//!
//! `protocol.rs` is compiled here against loom's atomics. Each model is also run with each kind of
//! fence left out, to show that it is needed and that the model would notice.

#[path = "../src/protocol.rs"]
#[expect(dead_code, reason = "the models do not call everything")]
mod protocol;

use std::panic::catch_unwind;

use loom::sync::Arc;
use protocol::{Entry, Journal, Laps, Slot, Slots};
use sync::{AtomicU64, Ordering};

mod sync {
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

    pub fn prefetch(_: &AtomicU64) {}
}

/// One series and its journal of two entries. The time and the record of tick `n` are both `n`.
struct File {
    slots: Vec<AtomicU64>,
    journal: Vec<AtomicU64>,
}

impl File {
    fn new(ring: usize) -> Arc<Self> {
        let words = |count| (0..count).map(|_| AtomicU64::new(0)).collect();
        Arc::new(Self { slots: words((1 + ring) * 3), journal: words(1 + 2 * 3 + 2) })
    }

    fn slots(&self) -> Slots<'_> {
        Slots { words: &self.slots, ring: self.slots.len() as u64 / 3 - 1, width: 3 }
    }

    fn journal(&self) -> Journal<'_> {
        let (entries, numbers) = self.journal[1..].split_at(2 * 3);
        Journal { prepared: &self.journal[0], entries, numbers, laps: Laps::of(2), width: 3 }
    }

    fn write(&self, number: u64) {
        self.journal().write(Some(self.slots()), tick(number), &number.to_le_bytes());
    }

    /// The number of a tick, unless it was overwritten. Panics if it is torn.
    fn check(number: u64, read: impl FnOnce(&mut [u8]) -> Slot) -> Option<u64> {
        let mut record = [0; 8];
        match read(&mut record) {
            Slot::Tick { time } => {
                assert_eq!((time as u64, u64::from_le_bytes(record)), (number, number), "torn")
            }
            Slot::Nothing => panic!("tick {number} is missing"),
            Slot::Overwritten => return None,
        }
        Some(number)
    }

    fn read(&self, number: u64) -> Option<u64> {
        Self::check(number, |record| self.slots().read(number, record))
    }

    fn read_front(&self) -> Option<u64> {
        let number = self.slots().newest();
        Self::check(number, |record| self.slots().read_front(number, record))
    }

    fn stand_in(&self) -> Option<u64> {
        if self.slots().ring != 0 {
            return self.read(self.slots().shown());
        }
        let mut record = [0; 8];
        let entry = self.journal().stand_in(self.slots(), 0, &mut record)?;
        assert_eq!(entry, tick(u64::from_le_bytes(record)), "torn");
        Some(entry.number)
    }

    /// One attempt at the newest tick, as a reader makes it.
    fn latest(&self) -> Option<u64> {
        self.stand_in().or_else(|| self.read_front())
    }

    fn read_entry(&self, position: u64) {
        let mut record = [0; 8];
        if let Some(entry) = self.journal().read(position, &mut record) {
            assert_eq!((entry, u64::from_le_bytes(record)), (tick(position), position), "torn");
        }
    }
}

fn tick(number: u64) -> Entry {
    Entry { series: 0, number, cleared: false, time: number as i64 }
}

/// Writes ticks up to `before`, and then up to `last` while `reader` runs.
fn beside_a_writer(ring: usize, before: u64, last: u64, reader: fn(&File)) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(move || {
        let file = File::new(ring);
        (1..=before).for_each(|number| file.write(number));
        let reader = loom::thread::spawn({
            let file = file.clone();
            move || reader(&file)
        });
        (before + 1..=last).for_each(|number| file.write(number));
        reader.join().unwrap();
    });
}

fn holds_only_with_both_fences(model: fn()) {
    model();
    for fence in [Ordering::Acquire, Ordering::Release] {
        sync::LEFT_OUT.set(Some(fence));
        assert!(catch_unwind(model).is_err(), "the model passes without its {fence:?} fences");
    }
}

#[test]
fn the_front_is_never_torn() {
    holds_only_with_both_fences(|| beside_a_writer(0, 1, 3, |file| _ = file.read_front()));
}

#[test]
fn the_stand_in_for_the_front_is_never_torn() {
    holds_only_with_both_fences(|| beside_a_writer(0, 1, 3, |file| _ = file.stand_in()));
}

/// So a stopped writer hides nothing, and a failure with no progress means a damaged file.
#[test]
fn only_a_writer_that_moves_on_spoils_a_read() {
    for ring in [0, 2, 3] {
        beside_a_writer(ring, 1, 3, |file| {
            let before = file.slots().shown();
            let latest = file.latest();
            sync::fence(Ordering::Acquire);
            match latest {
                Some(number) => assert!((before..=file.slots().shown()).contains(&number)),
                None => assert!(file.slots().shown() > before),
            }
        });
    }
}

#[test]
fn the_last_ticks_of_a_ring_are_never_torn() {
    holds_only_with_both_fences(|| {
        beside_a_writer(3, 2, 4, |file| {
            let newest = file.slots().shown();
            _ = file.read(newest - 1).and_then(|_| file.read(newest));
        });
    });
}

#[test]
fn a_published_entry_is_never_torn() {
    holds_only_with_both_fences(|| {
        beside_a_writer(0, 0, 3, |file| {
            if file.journal().is_published(1) {
                file.read_entry(1);
            }
        });
    });
}

#[test]
fn a_prepared_entry_is_never_torn() {
    beside_a_writer(0, 1, 3, |file| file.read_entry(file.journal().last_prepared()));
}

#[test]
fn numbers_never_go_back() {
    for ring in [0, 2, 3] {
        beside_a_writer(ring, 1, 4, |file| assert!(file.slots().shown() <= file.slots().shown()));
    }
}

#[test]
fn one_write_never_spoils_a_read_of_a_ring() {
    for ring in [2, 3] {
        beside_a_writer(ring, 3, 4, |file| assert!(file.stand_in().is_some()));
    }
}

#[test]
fn a_follower_is_never_ahead_of_the_slots() {
    for ring in [0, 2, 3] {
        beside_a_writer(ring, 1, 3, |file| {
            assert!(!file.journal().is_published(2) || file.slots().newest() >= 2)
        });
    }
}

/// What a cut relies on: every tick that its scan saw is at or before the position it then loads.
#[test]
fn the_slots_are_never_ahead_of_the_journal() {
    for ring in [0, 3] {
        beside_a_writer(ring, 1, 3, |file| {
            assert!(file.slots().shown() <= file.journal().last_prepared())
        });
    }
}

#[test]
fn finishing_a_dead_writers_entry_never_spoils_a_read() {
    for (ring, whole_slots) in [(0, 0), (0, 1), (3, 0), (3, 1), (3, 2)] {
        loom::model(move || {
            let file = File::new(ring);
            file.write(1);
            file.journal().write(None, tick(2), &2u64.to_le_bytes());
            for index in [2usize.checked_rem(ring).map_or(0, |index| 1 + index), 0]
                .into_iter()
                .take(whole_slots)
            {
                let alone = Slots { words: &file.slots[index * 3..], ring: 0, width: 3 };
                alone.write(tick(2), &2u64.to_le_bytes());
            }
            file.journal().entry(2)[0].fetch_sub(protocol::tag::TURN, Ordering::Relaxed);
            let reader = loom::thread::spawn({
                let file = file.clone();
                move || assert!(file.latest().or_else(|| file.latest()).is_some())
            });
            file.journal().finish(2, Some(file.slots()), tick(2), &2u64.to_le_bytes());
            reader.join().unwrap();
            assert_eq!((file.read(2), file.read_front()), (Some(2), Some(2)));
            assert!(file.journal().is_published(2));
        });
    }
}
