//! Writers and readers in processes of their own: at full speed, killed, stopped, racing and forked.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use ticksnap::{Event, Follower, Reader};
use ticksnap_tests::feed::{Acknowledged, Checked, ELABORATE, Feed};
use ticksnap_tests::{NAME, Scratch, X, assert_fails, repeats};

use crate::child::{Actor, wait_until};

const PATIENCE: Duration = Duration::from_secs(60);

#[test]
fn readers_see_no_torn_tick_and_no_step_back_while_the_file_grows() -> Result<()> {
    let last = repeats("TICKSNAP_TICKS", 600_000);
    for num_ticks in [1, 5] {
        let (scratch, feed) = (Scratch::default(), Feed { cold: 20_000 });
        let mut watchers = [(); 2].map(|()| Actor::start("watch", scratch.root(), &[&feed.cold]));
        let mut writer = Actor::start("feed", scratch.root(), &[&feed.cold, &num_ticks, &last]);
        let reader = Reader::<Checked>::open_wait(&scratch.db, NAME, PATIENCE)?;
        let mut position = 0;
        while position < last {
            writer.is_done();
            let reached = feed.check_cut(&reader.cut()?, num_ticks);
            assert!(std::mem::replace(&mut position, reached) <= reached);
        }
        for watcher in &mut watchers {
            assert!(watcher.line().parse::<u64>()? > 0);
            watcher.finish();
        }
    }
    Ok(())
}

/// What a follower has been given: how many ticks, and the number of the last in each series.
#[derive(Default)]
struct Followed {
    position: u64,
    numbers: HashMap<String, u64>,
}

/// Takes the waiting events, each of which must continue its series and, with one lane, the feed.
fn catch_up(
    follower: &mut Follower<Checked>,
    feed: Feed,
    num_ticks: u64,
    seen: &mut Followed,
) -> Result<()> {
    while let Some(event) = follower.poll()? {
        match event {
            Event::Cut(cut) => {
                assert_eq!(feed.check_cut(&cut, num_ticks), seen.position);
                seen.numbers =
                    cut.series().map(|it| (it.symbol().into(), it.latest().number)).collect();
            }
            Event::Tick { symbol, tick, .. } => {
                feed.check(symbol, tick);
                seen.position += 1;
                let before = seen.numbers.insert(symbol.into(), tick.number).unwrap_or(0);
                assert_eq!(tick.number, before + 1, "a tick was lost or repeated");
                assert!(num_ticks == ELABORATE || tick.record.position == seen.position);
            }
            Event::Lapped(missed) => seen.position += missed,
            other => panic!("unexpected {other:?}"),
        }
    }
    Ok(())
}

#[test]
fn kills_at_random_moments_tear_lose_and_repeat_nothing() -> Result<()> {
    let (mut random, kills) = (fastrand::Rng::with_seed(1), repeats("TICKSNAP_KILLS", 90));
    let (mut ticks, mut mid_write) = (0, 0);
    for num_ticks in [1, 3, ELABORATE].into_iter().cycle().take(kills.div_ceil(30) as usize) {
        let (scratch, feed) = (Scratch::default(), Feed { cold: 3000 });
        let acknowledged = Acknowledged::open(scratch.root());
        let start =
            |last: u64| Actor::start("feed", scratch.root(), &[&feed.cold, &num_ticks, &last]);
        start(0).finish();
        let reader = Reader::<Checked>::open(&scratch.db, NAME)?;
        let (mut follower, mut seen) = (reader.follow()?, Followed::default());
        for _ in 0..30 {
            let (before, mut writer) = (acknowledged.get(), start(u64::MAX));
            // Most kills land among writes; the rest, in start-up and recovery.
            if random.u8(..5) > 0 {
                wait_until(|| writer.is_done() || acknowledged.get() > before);
            }
            std::thread::sleep(Duration::from_micros(random.u64(..3000)));
            drop(writer);

            let visible = feed.check_cut(&reader.cut()?, num_ticks);
            assert!(visible >= acknowledged.get(), "an acknowledged tick was lost");
            catch_up(&mut follower, feed, num_ticks, &mut seen)?;
            assert!((acknowledged.get()..=visible).contains(&seen.position));
            assert!(!reader.writer_alive()?);
            mid_write += u64::from(scratch.is_in_mid_write());
        }
        let last = acknowledged.get() + 100;
        start(last).finish();
        catch_up(&mut follower, feed, num_ticks, &mut seen)?;
        assert_eq!((seen.position, feed.check_cut(&reader.cut()?, num_ticks)), (last, last));
        ticksnap::verify(reader.place())?;
        scratch.reboot();
        feed.check_prefix(&Reader::open(&scratch.db, NAME)?.cut()?, num_ticks, last);
        ticks += last;
    }
    println!(
        "{} kills, {mid_write} of them between a journal entry and its slot; {ticks} ticks",
        kills.next_multiple_of(30)
    );
    Ok(())
}

#[test]
fn a_stopped_writer_hides_no_tick() -> Result<()> {
    [1, 3].into_iter().try_for_each(read_beside_a_stopped_writer)
}

fn read_beside_a_stopped_writer(num_ticks: u64) -> Result<()> {
    let (scratch, feed) = (Scratch::default(), Feed { cold: 1 });
    let writer = Actor::start("feed", scratch.root(), &[&feed.cold, &num_ticks, &u64::MAX]);
    let reader = Reader::<Checked>::open_wait(&scratch.db, NAME, PATIENCE)?;
    wait_until(|| reader.changes().unwrap() > 10);
    let attachment = scratch.attachment();
    for _ in 0..repeats("TICKSNAP_STOPS", 200) {
        kill(writer.pid(), Signal::SIGSTOP)?;
        waitpid(writer.pid(), Some(WaitPidFlag::WUNTRACED))?;
        for id in 0..4 {
            let (store, mut record) = (attachment.store(), [0; size_of::<Checked>()]);
            let newest = store.latest(store.series(id)?, &mut record)?;
            assert!(newest.time.is_some());
            assert_eq!(newest.number, store.newest_number(store.series(id)?));
        }
        feed.check_cut(&reader.cut()?, num_ticks);
        assert!(reader.writer_alive()?);
        kill(writer.pid(), Signal::SIGCONT)?;
        std::thread::sleep(Duration::from_micros(100));
    }
    Ok(())
}

#[test]
fn racing_creators_yield_one_owner() {
    for _ in 0..repeats("TICKSNAP_RACES", 10) {
        let scratch = Scratch::default();
        let mut racers = [(); 6].map(|()| Actor::start("race", scratch.root(), &[]));
        racers.iter_mut().for_each(Actor::go_on);
        let mut results = racers.each_mut().map(Actor::line);
        results.sort();
        assert_eq!(results, ["owner", "refused", "refused", "refused", "refused", "refused"]);
        assert_eq!(scratch.contents(), "");
    }
}

#[test]
fn a_standby_takes_over_from_a_killed_writer() -> Result<()> {
    let scratch = Scratch::default();
    let mut first = Actor::start("race", scratch.root(), &[]);
    first.go_on();
    assert_eq!(first.line(), "owner");
    assert_fails(scratch.writer().open_wait(Duration::from_millis(20)), &["already has a writer"]);
    assert_fails(ticksnap::remove(&scratch.place()), &["already has a writer"]);
    let (standby, reader) = (scratch.writer(), scratch.reader());
    let standby = std::thread::spawn(move || standby.open_wait(PATIENCE));
    drop(first);
    standby.join().unwrap()?.write("A", 0, &X { x: 1 })?;
    assert!(reader.latest("A")?.is_some());
    Ok(())
}

#[test]
fn a_forked_child_can_read_but_neither_writes_nor_keeps_the_lock() -> Result<()> {
    let scratch = Scratch::default();
    let mut family = Actor::start("fork", scratch.root(), &[]);
    assert_eq!(family.line(), "true true");
    family.finish();
    let mut writer = scratch.writer().open()?;
    family.go_on();
    assert_eq!(family.line(), "true");
    writer.write("A", 0, &X { x: 3 })?;
    assert_eq!(scratch.contents(), "A=1 A=2 A=3");
    assert!(scratch.reader().writer_alive()?);
    Ok(())
}

#[test]
fn reopening_leaks_no_descriptor_or_mapping() {
    let scratch = Scratch::default();
    Actor::start("reopen", scratch.root(), &[&repeats("TICKSNAP_REOPENINGS", 200)]).finish();
}

#[test]
fn the_store_grows_under_a_limit_on_address_space() {
    let scratch = Scratch::default();
    Actor::start("cramped", scratch.root(), &[]).finish();
    assert_eq!(scratch.reader().cut().unwrap().len(), 5000);
}
