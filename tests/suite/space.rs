//! Space follows the ticks that are held.

use std::fs;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use ticksnap::{Alteration, Options, Writer};
use ticksnap_tests::{NAME, Scratch, X};

fn taken(scratch: &Scratch) -> u64 {
    fs::metadata(scratch.live()).unwrap().blocks() * 512
}

#[test]
fn a_snapshot_of_one_tick_is_a_few_pages() -> Result<()> {
    let scratch = Scratch::default();
    Writer::builder(&scratch.db, NAME).open()?.write("A", 0, &X { x: 1 })?;
    assert_eq!(scratch.reader().follow()?.reader().cut()?.len(), 1);
    assert!(taken(&scratch) < 100_000, "{}", taken(&scratch));
    Ok(())
}

#[test]
fn a_deep_series_takes_space_only_for_its_ticks_also_after_an_alteration() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    for x in 0..100_000 {
        writer.write(&(x % 100).to_string(), 0, &X { x })?;
    }
    let options = Options { num_ticks: Some(100_000), ..Options::default() };
    writer.alter(&Alteration { options, ..Alteration::default() })?;
    for x in 0..30_000 {
        writer.write(&(x % 10_000).to_string(), 0, &X { x })?;
    }
    assert_eq!(scratch.reader().cut()?.len(), 30_100);
    assert!(taken(&scratch) < 10_000_000, "{}", taken(&scratch));
    Ok(())
}
