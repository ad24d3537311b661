//! Random operations against a list of queues.

use std::collections::VecDeque;

use bytemuck::{Pod, Zeroable};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ticksnap::{
    Alteration, Cut, DedupTies, Event, Follower, Options, Outcome, Reader, Selection, Stamped,
    Writer, WriterBuilder,
};
use ticksnap_tests::{NAME, Scratch};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
struct Trade {
    sequence: i32,
    venue: i32,
}

#[derive(Clone, Debug)]
enum Step {
    Write(u8, Trade),
    Update(u8, i32),
    Clear(u8),
    ResetDedup,
    Reset,
    Restart,
    Reboot,
    Alter(usize),
    Sync,
    ChangeLane,
    Check,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let symbol = || prop_oneof![3 => 0..4u8, 1 => any::<u8>()];
    let step = prop_oneof![
        120 => (symbol(), 0..9, 0..3).prop_map(|(symbol, sequence, venue)| Step::Write(symbol, Trade { sequence, venue })),
        10 => (symbol(), 0..3).prop_map(|(symbol, venue)| Step::Update(symbol, venue)),
        5 => symbol().prop_map(Step::Clear),
        4 => Just(Step::ResetDedup),
        1 => prop_oneof![Just(Step::Reset), (1..12usize).prop_map(Step::Alter)],
        3 => prop_oneof![Just(Step::Restart), Just(Step::Reboot)],
        6 => prop_oneof![Just(Step::Sync), Just(Step::ChangeLane)],
        10 => Just(Step::Check),
    ];
    prop::collection::vec(step, 0..400)
}

fn name(symbol: u8) -> String {
    format!("{symbol:0width$}", width = usize::from(symbol % 4) * 9)
}

type Key = (String, Option<i32>);

#[derive(Default)]
struct Series {
    ticks: VecDeque<Stamped<Trade>>,
    number: u64,
    dedup_was_reset: bool,
}

struct Model {
    num_ticks: usize,
    grouped: bool,
    dedup: Option<DedupTies>,
    series: Vec<(Key, Series)>,
}

impl Model {
    fn key(&self, symbol: &str, venue: i32) -> Key {
        (symbol.into(), self.grouped.then_some(venue))
    }

    fn series(&mut self, key: Key) -> &mut Series {
        let index = self.series.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
            self.series.push((key, Series::default()));
            self.series.len() - 1
        });
        &mut self.series[index].1
    }

    fn write(&mut self, symbol: &str, time: i64, record: Trade) -> Outcome {
        let (dedup, num_ticks) = (self.dedup, self.num_ticks);
        let series = self.series(self.key(symbol, record.venue));
        if let (Some(ties), Some(newest), false) =
            (dedup, series.ticks.back(), series.dedup_was_reset)
            && record.sequence < newest.record.sequence + i32::from(ties == DedupTies::First)
        {
            return Outcome::Dropped;
        }
        series.number += 1;
        series.dedup_was_reset = false;
        series.push(Stamped { time, number: series.number, record }, num_ticks);
        Outcome::Stored
    }

    fn rows(&self) -> Vec<(String, Stamped<Trade>)> {
        let mut series: Vec<_> = self.series.iter().collect();
        series.sort_by_key(|((symbol, _), _)| {
            self.series.iter().position(|((first, _), _)| first == symbol)
        });
        series
            .iter()
            .flat_map(|((symbol, _), series)| {
                series.ticks.iter().map(|tick| (symbol.clone(), *tick))
            })
            .collect()
    }

    /// Rebuilds the snapshot from what a follower says alone.
    fn follow(&mut self, follower: &mut Follower<Trade>) {
        let num_ticks = self.num_ticks;
        while let Some(event) = follower.poll().unwrap() {
            match event {
                Event::Cut(cut) => {
                    self.series.clear();
                    cut.iter().for_each(|(symbol, tick)| {
                        self.series(self.key(symbol, tick.record.venue)).push(tick, num_ticks)
                    });
                }
                Event::Tick { symbol, tick, .. } => {
                    self.series(self.key(symbol, tick.record.venue)).push(*tick, num_ticks)
                }
                Event::Cleared { symbol, mark, .. } => {
                    self.series(self.key(symbol, mark.record.venue)).ticks.clear()
                }
                Event::DedupReset | Event::Lapped(_) | Event::Reset => {}
            }
        }
    }
}

impl Series {
    fn push(&mut self, tick: Stamped<Trade>, num_ticks: usize) {
        self.ticks.push_back(tick);
        self.keep(num_ticks);
    }

    fn keep(&mut self, num_ticks: usize) {
        self.ticks.drain(..self.ticks.len().saturating_sub(num_ticks));
    }
}

fn rows(cut: Cut<Trade>) -> Vec<(String, Stamped<Trade>)> {
    cut.iter().map(|(symbol, tick)| (symbol.into(), tick)).collect()
}

fn check(scratch: &Scratch, model: &Model, mirror: &mut Model, follower: &mut Follower<Trade>) {
    let reader = Reader::<Trade>::open(&scratch.db, NAME).unwrap();
    let mut expected = model.rows();
    assert_eq!(rows(reader.cut().unwrap()), expected);
    assert_eq!(rows(reader.scan().unwrap()), expected);
    let some = Selection::of([name(1), name(2)]);
    let selected: Vec<_> =
        expected.iter().filter(|(symbol, _)| some.contains(symbol)).cloned().collect();
    assert_eq!(rows(reader.cut_of(&some, usize::MAX).unwrap()), selected);
    for ((symbol, venue), series) in &model.series {
        let handle = reader.series_in(symbol, &Vec::from_iter(venue.map(Into::into))).unwrap();
        assert_eq!(handle.latest().unwrap().as_ref(), series.ticks.back());
        assert_eq!(series.ticks, handle.last_n(99).unwrap());
    }
    ticksnap::verify(reader.place()).unwrap();

    mirror.num_ticks = model.num_ticks;
    mirror.follow(follower);
    let mut mirrored = mirror.rows();
    [&mut mirrored, &mut expected]
        .iter_mut()
        .for_each(|rows| rows.sort_by_key(|(_, tick)| tick.time));
    assert_eq!(mirrored, expected);
}

fn run(mut model: Model, level: u64, steps: Vec<Step>) {
    let scratch = Scratch::default();
    let builder: WriterBuilder<Trade> =
        Writer::builder(&scratch.db, NAME).reread_prevention_level(level).journal_ticks(16);
    let builder = builder
        .expected_symbols_per_time_series(1)
        .expected_groups_per_symbol(1)
        .group_by(model.grouped.then_some("venue"));
    let builder = builder
        .dedup_field(model.dedup.map(|_| "sequence"))
        .allow_concurrent_writers(true)
        .dedup_ties(model.dedup.unwrap_or_default());
    let mut writer = builder.clone().num_ticks(model.num_ticks as u64).open().unwrap();
    let mut follower = Reader::open(&scratch.db, NAME).unwrap().follow().unwrap();
    let mut mirror = Model { series: Vec::new(), ..model };

    for (time, step) in (0..).zip(steps.into_iter().chain([Step::Check])) {
        match step {
            Step::Write(symbol, trade) => {
                assert_eq!(
                    writer.write(&name(symbol), time, &trade).unwrap(),
                    model.write(&name(symbol), time, trade)
                );
            }
            Step::Update(symbol, venue) => {
                let key = model.key(&name(symbol), venue);
                let series =
                    writer.series_in(&key.0, &Vec::from_iter(key.1.map(Into::into))).unwrap();
                let newest = model.series(key).ticks.back().map(|tick| tick.record);
                let expected = newest.map(|old| {
                    model.write(&name(symbol), time, Trade { sequence: old.sequence + 1, ..old })
                });
                assert_eq!(writer.update(series, time, |trade| trade.sequence += 1).ok(), expected);
            }
            Step::Clear(symbol) => {
                let full = model
                    .series
                    .iter_mut()
                    .filter(|(key, series)| key.0 == name(symbol) && !series.ticks.is_empty());
                let cleared = full.map(|(_, series)| {
                    *series = Series { number: series.number + 1, ..Series::default() }
                });
                assert_eq!(writer.clear(&name(symbol)).unwrap(), cleared.count());
            }
            Step::ResetDedup => {
                writer.reset_dedup().unwrap();
                model.series.iter_mut().for_each(|(_, series)| series.dedup_was_reset = true);
            }
            Step::Reset => {
                writer.reset().unwrap();
                model.series.clear();
            }
            Step::Sync => writer.sync().unwrap(),
            Step::ChangeLane => {
                std::mem::replace(&mut writer, builder.open().unwrap()).close().unwrap()
            }
            Step::Check => check(&scratch, &model, &mut mirror, &mut follower),
            Step::Restart | Step::Reboot | Step::Alter(_) => {
                writer.close().unwrap();
                if let Step::Alter(num_ticks) = step {
                    let options =
                        Options { num_ticks: Some(num_ticks as u64), ..Options::default() };
                    ticksnap::alter(
                        &scratch.place(),
                        &Alteration { options, ..Alteration::default() },
                    )
                    .unwrap();
                    model.num_ticks = num_ticks;
                    model.series.retain_mut(|(_, series)| {
                        series.keep(num_ticks);
                        !series.ticks.is_empty()
                    });
                } else if let Step::Reboot = step {
                    scratch.reboot();
                }
                check(&scratch, &model, &mut mirror, &mut follower);
                writer = builder.open().unwrap();
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: ticksnap_tests::repeats("TICKSNAP_CASES", 64) as u32, ..ProptestConfig::default() })]

    #[test]
    fn the_store_behaves_like_a_list_of_queues(
        num_ticks in prop_oneof![1..3usize, 1..12usize],
        level in 1..3u64,
        grouped: bool,
        dedup in prop::sample::select(&[None, None, Some(DedupTies::Last), Some(DedupTies::First)][..]),
        steps in steps(),
    ) {
        run(Model { num_ticks, grouped, dedup, series: Vec::new() }, level, steps);
    }
}
