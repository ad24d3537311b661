//! Followers: where they start, what they select, and how they recover.

use std::time::Duration;

use anyhow::Result;
use ticksnap::{Cursor, Event, Follower, Selection, Writer};
use ticksnap_tests::{Scratch, X, assert_fails};

/// The waiting events, in short.
pub fn drain(follower: &mut Follower<X>) -> String {
    let mut events = Vec::new();
    while let Some(event) = follower.poll().unwrap() {
        events.push(match event {
            Event::Cut(cut) => {
                format!(
                    "[{}]",
                    cut.iter()
                        .map(|(symbol, tick)| format!("{symbol}={}", tick.record.x))
                        .collect::<Vec<_>>()
                        .join(" ")
                )
            }
            Event::Tick { symbol, tick, .. } => format!("{symbol}={}", tick.record.x),
            Event::Cleared { symbol, .. } => format!("Cleared({symbol})"),
            other => format!("{other:?}"),
        });
    }
    events.join(" ")
}

fn write(writer: &mut Writer<X>, symbol: &str, values: impl IntoIterator<Item = i64>) {
    values.into_iter().for_each(|x| _ = writer.write(symbol, x, &X { x }).unwrap());
}

#[test]
fn it_starts_from_a_cut_from_now_or_from_a_cursor() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    write(&mut writer, "A", 1..=2);
    let reader = scratch.reader();
    let (mut from_cut, mut from_now) = (reader.follow()?, reader.follower().new_only().start()?);
    let saved = from_now.cursor().to_string();
    write(&mut writer, "B", [3]);
    writer.clear("A")?;
    writer.reset_dedup()?;
    writer.close()?;
    write(&mut scratch.writer().open()?, "A", [4]);

    let changes = "B=3 Cleared(A) DedupReset A=4";
    assert_eq!(drain(&mut from_cut), format!("[A=2] {changes}"));
    assert_eq!(drain(&mut from_now), changes);
    assert_eq!(drain(&mut reader.follower().after(saved.parse()?).start()?), changes);
    assert_eq!(drain(&mut reader.follower().after(from_now.cursor()).start()?), "");
    assert_fails(
        reader.follower().after(format!("{saved}999").parse()?).start(),
        &["ahead of the snapshot"],
    );
    assert_fails("12:x".parse::<Cursor>(), &["cursor"]);
    Ok(())
}

#[test]
fn it_selects_symbols_that_do_not_exist_yet() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    ["A", "X", "Y"].into_iter().for_each(|symbol| write(&mut writer, symbol, [1]));
    let follow = |selection| scratch.reader().follower().selection(selection).start();
    let (mut named, mut matching) =
        (follow(Selection::of(["B", "A"]))?, follow(Selection::all().matching("Y%"))?);
    ["X", "B", "YY", "A"].into_iter().for_each(|symbol| write(&mut writer, symbol, [2]));
    assert_eq!([drain(&mut named), drain(&mut matching)], ["[A=1] B=2 A=2", "[Y=1] YY=2"]);
    Ok(())
}

#[test]
fn a_lapped_follower_is_told_exactly_what_it_missed() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    let reader = scratch.reader();
    let (mut all, mut some) = (
        reader.follower().new_only().start()?,
        reader.follower().new_only().selection(Selection::of(["B"])).start()?,
    );
    write(&mut writer, "A", 1..=64);
    assert!(drain(&mut all).starts_with("A=1 A=2 "), "a whole journal is not a lap");
    let saved = all.cursor();
    write(&mut writer, "A", 65..=164);
    write(&mut writer, "B", 1..=7);
    assert_eq!(drain(&mut all), "Lapped(107) [A=164 B=7]");
    assert_eq!(drain(&mut some), "Lapped(7) [B=7]");
    assert_eq!(drain(&mut reader.follower().after(saved).start()?), "Lapped(107) [A=164 B=7]");
    write(&mut writer, "B", [8]);
    assert_eq!([drain(&mut all), drain(&mut some)], ["B=8", "B=8"]);
    Ok(())
}

#[test]
fn a_conflated_follower_gets_the_newest_and_is_never_lapped() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    write(&mut writer, "quiet", [0]);
    let mut follower = scratch.reader().follower().conflate(true).start()?;
    write(&mut writer, "A", 1..=3);
    write(&mut writer, "B", [1]);
    assert_eq!(drain(&mut follower), "[quiet=0] A=3 B=1");
    writer.clear("B")?;
    write(&mut writer, "C", [1]);
    writer.reset_dedup()?;
    write(&mut writer, "A", 4..=500);
    assert_eq!(drain(&mut follower), "DedupReset A=500 Cleared(B) C=1");
    assert_eq!(
        drain(&mut scratch.reader().follower().conflate(true).after(follower.cursor()).start()?),
        ""
    );
    Ok(())
}

#[test]
fn a_cursor_from_before_a_thinned_load_is_lapped() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().stage()?;
    for x in [10, 20] {
        writer.skip("A", 9)?;
        write(&mut writer, "A", [x]);
    }
    writer.publish()?;
    let start = format!("{:016x}:0", writer.incarnation()).parse()?;
    assert_eq!(drain(&mut scratch.reader().follower().after(start).start()?), "Lapped(2) [A=20]");
    Ok(())
}

#[test]
fn it_carries_on_through_a_reset_a_removal_and_a_new_snapshot() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    let mut follower = scratch.reader().follower().new_only().start()?;
    let saved = follower.cursor();
    write(&mut writer, "A", [1]);
    writer.reset()?;
    write(&mut writer, "B", [2]);
    assert_eq!(drain(&mut follower), "A=1 Reset [B=2]");
    assert_eq!(drain(&mut scratch.reader().follower().after(saved).start()?), "Reset [B=2]");

    writer.close()?;
    ticksnap::remove(&scratch.place())?;
    assert_eq!(drain(&mut follower), "Reset");
    assert!(follower.wait(Duration::from_millis(30))?.is_none());
    write(&mut scratch.writer().open()?, "C", [3]);
    assert!(matches!(follower.wait(Duration::MAX)?, Some(Event::Cut(cut)) if cut.len() == 1));

    // Nothing announces this one: the folders go while there is no writer.
    [scratch.db.durable_dir(), scratch.db.save_snapshot_dir()]
        .into_iter()
        .try_for_each(std::fs::remove_dir_all)?;
    assert!(matches!(follower.wait(Duration::from_secs(60))?, Some(Event::Reset)));
    Ok(())
}

#[test]
fn a_wait_ends_with_the_next_tick_whether_it_sleeps_or_spins() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    for max_sleep in [Duration::ZERO, Duration::from_millis(2)] {
        let mut follower = scratch.reader().follower().new_only().max_sleep(max_sleep).start()?;
        assert!(follower.wait(Duration::from_millis(5))?.is_none());
        let waiter = std::thread::spawn(move || {
            matches!(follower.wait(Duration::MAX), Ok(Some(Event::Tick { .. })))
        });
        write(&mut writer, "A", [1]);
        assert!(waiter.join().unwrap());
    }
    Ok(())
}
