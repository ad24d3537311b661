//! Several writer threads on one snapshot.

use std::collections::HashMap;

use anyhow::Result;
use ticksnap::{Error, Event, Writer};
use ticksnap_tests::{NAME, Scratch, X, assert_fails};

#[test]
fn a_series_has_one_writer_at_a_time() -> Result<()> {
    let scratch = Scratch::default();
    let builder = scratch.writer().num_ticks(9).allow_concurrent_writers(true);
    let (mut first, mut second) = (builder.open()?, builder.open()?);
    assert_fails(scratch.writer().open(), &["already has a writer"]);
    assert_fails(builder.clone().num_ticks(2).open(), &["num_ticks"]);
    let handle = first.series("A")?;
    first.write_to(handle, 0, &X { x: 1 })?;
    assert_fails(second.write("A", 0, &X { x: -1 }), &["\"A\" belongs to another writer thread"]);
    assert_fails(second.write_to(handle, 0, &X { x: -1 }), &["another writer thread"]);
    assert_fails(second.clear("A"), &["another writer thread"]);
    assert_fails(second.reset(), &["other writer threads must be closed"]);
    first.close()?;
    second.write_to(handle, 0, &X { x: 2 })?;
    assert_eq!(scratch.contents(), "A=1 A=2");
    assert!(scratch.reader().writer_alive()?);
    second.reset()?;
    second.write("B", 0, &X { x: 3 })?;
    assert_eq!(scratch.contents(), "B=3");
    Ok(())
}

#[test]
fn cuts_and_followers_are_right_beside_three_threads() -> Result<()> {
    const TICKS: i64 = 30_000;
    const SYMBOLS: i64 = 500;
    let scratch = Scratch::default();
    let builder = Writer::<X>::builder(&scratch.db, NAME)
        .allow_concurrent_writers(true)
        .expected_symbols_per_time_series(1);
    let _keeps_it_open = builder.open()?;
    let reader = scratch.reader();
    let mut follower = reader.follower().new_only().start()?;
    let threads = ["a", "b", "c"].map(|lane| {
        let mut writer = builder.open().unwrap();
        std::thread::spawn(move || {
            (0..TICKS).try_for_each(|x| {
                writer.write(&format!("{lane}{}", x % SYMBOLS), 0, &X { x }).map(drop)
            })
        })
    });

    let mut next = HashMap::<String, i64>::new();
    while next.values().sum::<i64>() < 3 * TICKS {
        let cut = reader.cut()?;
        for lane in ["a", "b", "c"] {
            let ticks: Vec<_> = cut
                .iter()
                .filter(|(symbol, _)| symbol.starts_with(lane))
                .map(|(_, tick)| tick)
                .collect();
            let prefix = ticks.iter().map(|tick| tick.record.x + 1).max().unwrap_or(0);
            assert_eq!(
                ticks.iter().map(|tick| tick.number as i64).sum::<i64>(),
                prefix,
                "not a prefix of lane {lane}"
            );
        }
        while let Some(event) = follower.poll()? {
            let Event::Tick { symbol, tick, .. } = event else { panic!("unexpected {event:?}") };
            let next = next.entry(symbol[..1].into()).or_default();
            assert_eq!(std::mem::replace(next, tick.record.x + 1), tick.record.x);
        }
    }
    Ok(threads.into_iter().try_for_each(|thread| thread.join().unwrap())?)
}

#[test]
fn a_series_that_changes_lanes_is_followed_in_order() -> Result<()> {
    let scratch = Scratch::default();
    let builder = scratch.writer().allow_concurrent_writers(true);
    let mut writers = vec![builder.open()?, builder.open()?, builder.open()?];
    let reader = scratch.reader();
    let mut followers = vec![reader.follower().new_only().start()?];
    let start = followers[0].cursor();
    for (x, lane) in (1..).zip([2, 2, 0, 1, 1, 2, 0, 0, 2, 1]) {
        writers[lane].write("A", 0, &X { x })?;
        writers.remove(lane).close()?;
        writers.insert(lane, builder.open()?);
    }
    followers.push(reader.follower().after(start).start()?);
    for follower in &mut followers {
        assert_eq!(crate::following::drain(follower), "A=1 A=2 A=3 A=4 A=5 A=6 A=7 A=8 A=9 A=10");
    }
    Ok(())
}

#[test]
fn threads_that_come_and_go_always_find_the_owner() {
    let scratch = Scratch::default();
    let builder = scratch.writer().allow_concurrent_writers(true);
    std::thread::scope(|scope| {
        for symbol in ["A", "B", "C", "D"] {
            let builder = &builder;
            scope.spawn(move || {
                (1..=50)
                    .try_for_each(|x| builder.open()?.write(symbol, 0, &X { x }).map(drop))
                    .unwrap_or_else(|error: Error| panic!("{error}"))
            });
        }
    });
    assert_eq!(
        scratch.reader().cut().unwrap().iter().map(|(_, tick)| tick.number).collect::<Vec<_>>(),
        [50; 4]
    );
    assert!(scratch.reader().status().closed);
}
