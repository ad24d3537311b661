//! Damaged files give errors, never a crash or a hang.

use std::fs;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use ticksnap::Reader;
use ticksnap_format::layout::header;
use ticksnap_tests::{NAME, Scratch, X, assert_fails, hostile, repeats};

#[test]
fn no_content_crashes_a_reader_or_a_writer() {
    let (scratch, samples, mut random) =
        (Scratch::default(), hostile::samples(), fastrand::Rng::with_seed(1));
    let (rounds, mut opened) = (repeats("TICKSNAP_MUTATIONS", 800), 0);
    for _ in 0..rounds {
        let mut words: Vec<u64> = random
            .choice(&samples)
            .unwrap()
            .as_chunks()
            .0
            .iter()
            .map(|word| u64::from_le_bytes(*word))
            .collect();
        let used: Vec<usize> = (0..words.len()).filter(|&index| words[index] != 0).collect();
        for _ in 0..random.usize(1..4) {
            let index = if random.u8(..8) == 0 {
                random.usize(..words.len())
            } else {
                *random.choice(&used).unwrap()
            };
            words[index] = match random.u8(..6) {
                0 => words[index] ^ 1 << random.u8(..64),
                1 => words[index].wrapping_add_signed(random.i64(-64..64)),
                2 => words[*random.choice(&used).unwrap()],
                3 => u64::MAX - random.u64(..4),
                4 => random.u64(..4),
                _ => random.u64(..),
            };
        }
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let len = if random.u8(..20) == 0 { random.usize(..bytes.len()) } else { bytes.len() };
        opened += u64::from(hostile::exercise(&scratch, &bytes[..len]));
    }
    assert!(opened > rounds / 3, "too few files got past the header to show anything");
}

/// Arithmetic is checked in tests, so an overflow would panic.
#[test]
fn no_word_of_all_ones_crashes_a_reader_or_a_writer() {
    let scratch = Scratch::default();
    for sample in hostile::samples() {
        let used = sample.iter().rposition(|&byte| byte != 0).unwrap();
        let unused_chunks = (header::CHUNKS + 8) * 8..header::DESCRIPTION * 8;
        let is_of_this_format = sample[header::VERSION * 8] == 2 && sample[header::KIND * 8] == 1;
        let matters = |start: &usize| !(is_of_this_format && unused_chunks.contains(start));
        for start in (0..used - 8).step_by(8).filter(matters) {
            let mut content = sample.clone();
            content[start..start + 8].fill(0xff);
            hostile::exercise(&scratch, &content);
        }
    }
}

#[test]
fn verify_notices_any_flipped_bit_in_a_checkpoint() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    assert_eq!(
        ticksnap::verify(&scratch.place())?.iter().map(|file| file.ticks).collect::<Vec<_>>(),
        [1, 1]
    );
    fs::remove_file(scratch.live())?;
    let (content, file) = (
        fs::read(scratch.checkpoint())?,
        fs::File::options().write(true).open(scratch.checkpoint())?,
    );
    // The last seal only vouches for what is before it.
    for (offset, &byte) in (0..).zip(&content[..content.len() - 32]) {
        for bit in 0..8 {
            file.write_all_at(&[byte ^ 1 << bit], offset)?;
            assert!(ticksnap::verify(&scratch.place()).is_err(), "byte {offset}, bit {bit}");
        }
        file.write_all_at(&[byte], offset)?;
    }
    Ok(ticksnap::verify(&scratch.place()).map(drop)?)
}

#[test]
fn verify_notices_a_front_slot_that_differs_from_its_ring() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().num_ticks(2).open()?;
    (1..=3).try_for_each(|x| writer.write("A", 77, &X { x }).map(drop))?;
    writer.close()?;
    let (content, newest) = (fs::read(scratch.live())?, [4 * 3, 77, 3].map(u64::to_le_bytes));
    let front = content.as_chunks().0.windows(3).position(|slot| slot == newest).unwrap();
    let file = fs::File::options().write(true).open(scratch.live())?;
    for (word, sound) in (front as u64..).zip(newest) {
        file.write_all_at(&[0; 8], word * 8)?;
        assert_fails(ticksnap::verify(&scratch.place()), &["live.tks is damaged"]);
        file.write_all_at(&sound, word * 8)?;
    }
    Ok(ticksnap::verify(&scratch.place()).map(drop)?)
}

#[test]
fn a_damaged_checkpoint_is_neither_served_nor_overwritten() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 0, &X { x: 1 })?;
    let mut content = fs::read(scratch.checkpoint())?;
    *content.iter_mut().nth_back(40).unwrap() ^= 1;
    fs::write(scratch.checkpoint(), &content)?;
    assert_fails(ticksnap::verify(&scratch.place()), &["checkpoint.tks is damaged"]);
    scratch.reboot();
    assert_fails(Reader::<X>::open(&scratch.db, NAME), &["checksum"]);
    assert_fails(scratch.writer().open(), &["checksum"]);
    assert_eq!(fs::read(scratch.checkpoint())?, content);
    Ok(ticksnap::remove(&scratch.place())?)
}

#[test]
fn no_page_of_zeros_gives_a_wrong_read_or_reaches_the_checkpoint() -> Result<()> {
    for (num_ticks, symbols) in [(1, 400), (100, 9)] {
        let scratch = Scratch::default();
        let mut writer = scratch.writer().num_ticks(num_ticks).open()?;
        (1..900)
            .try_for_each(|x| writer.write(&(x % symbols).to_string(), x, &X { x }).map(drop))?;
        writer.close()?;
        let (sound, files, mut refusals) = (scratch.contents(), scratch.files(), 0);
        for page in 0..fs::metadata(scratch.live())?.len() / 4096 {
            let after = Scratch::with_files(&files);
            fs::File::options()
                .write(true)
                .open(after.live())?
                .write_all_at(&[0; 4096], page * 4096)?;
            let is_sound = ticksnap::verify(&after.place()).is_ok();
            assert!(!is_sound || after.contents() == sound, "page {page}");
            if is_sound {
                after.writer().open()?.write("new", 0, &X { x: 0 })?;
            } else {
                let advice = ["live.tks is damaged", "checkpoint.tks, is sound", "delete"];
                assert_fails(after.writer().open(), &advice);
                refusals += 1;
            }
            fs::remove_file(after.live())?;
            assert_eq!(after.contents().trim_end_matches(" new=0"), sound, "page {page}");
        }
        assert!(refusals > 4);
    }
    Ok(())
}

#[test]
fn a_tick_that_differs_from_the_checkpoint_or_a_file_cut_short_points_to_it() -> Result<()> {
    let scratch = Scratch::default();
    scratch.writer().open()?.write("A", 77, &X { x: 5 })?;
    let (mut content, front) = (fs::read(scratch.live())?, [4, 77, 5].map(u64::to_le_bytes));
    let at = content.as_chunks().0.windows(3).position(|slot| slot == front).unwrap();
    content[(at + 2) * 8] = 6;
    fs::write(scratch.live(), &content)?;
    assert_fails(ticksnap::verify(&scratch.place()), &["differs from its checkpoint", "is sound"]);
    assert_fails(scratch.writer().open(), &["differs from its checkpoint", "is sound"]);
    fs::write(scratch.live(), &content[..content.len() - 4096])?;
    assert_fails(Reader::<X>::open(&scratch.db, NAME), &["cut short", "is sound"]);
    Ok(())
}
