//! A checkpoint is one moment, costs what has changed, and survives being torn.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use ticksnap::{Alteration, Error, Reader, Writer};
use ticksnap_tests::feed::{Checked, Feed};
use ticksnap_tests::{NAME, Scratch, X, assert_fails, repeats};

use crate::child::{Actor, wait_until};

const NEVER: Duration = Duration::from_secs(3600);
/// Bytes in the seal that follows each commit, once that is on the disk.
const SEAL: usize = 32;
const SECTOR: usize = 512;

/// The ticks and the bookmark that a checkpoint of this content restores.
fn restore(content: &[u8]) -> Result<(String, Option<Vec<u8>>), Error> {
    let scratch = Scratch::with_files(&[("durable/ticks/checkpoint.tks".into(), content.into())]);
    Reader::<X>::open(&scratch.db, NAME)?;
    let (ticks, mut writer) = (scratch.contents(), scratch.writer().open()?);
    assert_eq!(scratch.contents(), ticks);
    let bookmark = writer.bookmark()?;
    writer.write("new", 0, &X { x: 1 })?;
    writer.close()?;
    scratch.reboot();
    assert_eq!(
        scratch.contents(),
        format!("{ticks} new=1").trim(),
        "nothing builds on a torn tail"
    );
    Ok((ticks, bookmark))
}

#[test]
fn a_delta_that_is_cut_short_or_lacks_pages_gives_the_moment_before_or_its_own() -> Result<()> {
    let (scratch, mut random) = (Scratch::default(), fastrand::Rng::with_seed(1));
    let mut writer = scratch.writer().num_ticks(3).checkpoint_interval(NEVER).open()?;
    let mut moments = vec![(fs::read(scratch.checkpoint())?, (String::new(), None))];
    for round in 1..=3 {
        for x in 0..60 * round {
            writer.write(&random.u8(..40).to_string(), 0, &X { x })?;
        }
        writer.clear(&round.to_string())?;
        writer.set_bookmark(&[round as u8; 100])?;
        let moment = (scratch.contents(), Some(vec![round as u8; 100]));
        moments.push((fs::read(scratch.checkpoint())?, moment));
    }
    for pair in moments.windows(2) {
        let [(old, before), (new, after)] = pair else { unreachable!() };
        assert!(new.starts_with(old), "a checkpoint is only appended to");
        let (synced, committed) = (old.len() - SEAL, new.len() - SEAL);
        let ends = (synced..new.len()).step_by(97).chain(committed - 2..committed + 2);
        for len in ends {
            assert_eq!(
                &restore(&new[..len])?,
                if len < committed { before } else { after },
                "{len}"
            );
        }
        for _ in 0..repeats("TICKSNAP_POWER_CUTS", 30).div_ceil(3) {
            let mut torn = new[..committed].to_vec();
            for start in (synced / SECTOR * SECTOR..committed).step_by(SECTOR) {
                // A sector that never arrived holds zeros, or whatever the disk had there.
                if random.u8(..4) == 0 {
                    let byte = random.u8(..2) * random.u8(..);
                    torn[start.max(synced)..committed.min(start + SECTOR)].fill(byte);
                }
            }
            assert_eq!(&restore(&torn)?, if new.starts_with(&torn) { after } else { before });
        }
    }
    Ok(())
}

#[test]
fn damage_to_what_was_synced_is_reported_and_never_taken_for_a_torn_tail() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().checkpoint_interval(NEVER).open()?;
    let base = fs::read(scratch.checkpoint())?;
    for x in 0..3 {
        writer.write("A", 0, &X { x }).and_then(|_| writer.sync())?;
    }
    let content = fs::read(scratch.checkpoint())?;
    for start in (base.len()..content.len() - SEAL - 8).step_by(24) {
        let mut damaged = content.clone();
        damaged[start..start + 8].fill(0xaa);
        assert_fails(restore(&damaged), &["checkpoint.tks is damaged"]);
    }
    assert_fails(restore(&base[..base.len() - SEAL - 1]), &["checkpoint.tks is damaged"]);
    Ok(())
}

#[test]
fn a_copy_taken_at_any_time_is_one_moment_of_a_running_feed() -> Result<()> {
    let (scratch, feed) = (Scratch::default(), Feed { cold: 3000 });
    let mut writer = Actor::start("feed", scratch.root(), &[&feed.cold, &5, &u64::MAX]);
    let mut moments = vec![0];
    while moments.len() < 6 && !writer.is_done() {
        let Ok(copy) = fs::read(scratch.checkpoint()) else { continue };
        let backup = Scratch::with_files(&[("durable/ticks/checkpoint.tks".into(), copy)]);
        let cut = Reader::<Checked>::open(&backup.db, NAME)?.cut()?;
        let last = cut.iter().map(|(_, tick)| tick.record.position).max().unwrap_or(0);
        feed.check_prefix(&cut, 5, last);
        moments.push(last);
        moments.dedup();
    }
    assert!(moments.is_sorted() && moments.len() == 6);
    Ok(())
}

#[test]
fn a_sync_writes_what_changed_and_the_base_is_renewed_when_outgrown() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().checkpoint_interval(NEVER).open()?;
    let write_all = |writer: &mut Writer<X>, x| {
        (0..5000).try_for_each(|symbol| writer.write(&symbol.to_string(), 0, &X { x }).map(drop))
    };
    write_all(&mut writer, 0).and_then(|()| writer.close())?;
    let len = || fs::metadata(scratch.checkpoint()).unwrap().len();
    let (base, mut writer) = (len(), scratch.writer().checkpoint_interval(NEVER).open()?);
    writer.sync()?;
    assert_eq!(len(), base, "a new writer carries on with the old file");
    writer.write("7", 0, &X { x: 1 }).and_then(|_| writer.sync())?;
    assert!((base + 1..base + 200).contains(&len()));
    for x in 0..12 {
        write_all(&mut writer, x).and_then(|()| writer.sync())?;
    }
    wait_until(|| len() < 4 * base);
    let contents = scratch.contents();
    writer.close()?;
    scratch.reboot();
    assert_eq!(scratch.contents(), contents);
    Ok(())
}

#[test]
fn a_bookmark_outlives_a_kill_a_reboot_and_an_alteration_but_not_a_reset() -> Result<()> {
    let scratch = Scratch::default();
    let bookmark = |scratch: &Scratch| scratch.writer().open()?.bookmark();
    let mut writer = scratch.writer().open()?;
    for bytes in [&[1; 900][..], b"", b"the last"] {
        writer.set_bookmark(bytes)?;
        assert_eq!(bookmark(&Scratch::with_files(&scratch.files()))?.unwrap(), bytes);
    }
    writer.close()?;
    ticksnap::alter(&scratch.place(), &Alteration::default())?;
    scratch.reboot();
    assert_eq!(bookmark(&scratch)?.unwrap(), b"the last");
    scratch.writer().open()?.reset()?;
    assert_eq!(bookmark(&scratch)?, None);
    Ok(())
}

#[test]
fn the_newer_of_a_live_file_and_a_checkpoint_wins() -> Result<()> {
    for (put_back, is_restored) in
        [(Scratch::live as fn(&Scratch) -> _, true), (Scratch::checkpoint, false)]
    {
        let scratch = Scratch::default();
        scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
        let older = fs::read(put_back(&scratch))?;
        scratch.writer().open()?.write("A", 0, &X { x: 2 })?;
        fs::write(put_back(&scratch), older)?;
        assert_eq!(
            (&*scratch.contents(), scratch.reader().status().restored),
            ("A=2", is_restored)
        );
        scratch.writer().open()?.write("B", 0, &X { x: 3 })?;
        scratch.reboot();
        assert_eq!(scratch.contents(), "A=2 B=3");
    }
    Ok(())
}
