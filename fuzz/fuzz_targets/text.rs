//! Reads CSV and JSON Lines, with the types inferred or declared, and writes the rows out again.

#![no_main]

use std::ops::ControlFlow;
use std::sync::LazyLock;

use ticksnap_files::{Input, Output, OutputFormat, Purpose, ReadOptions, Result, Source};
use ticksnap_format::Field;
use ticksnap_tests::Scratch;

static SCRATCH: LazyLock<Scratch> = LazyLock::new(Scratch::default);

const TYPES: [&str; 8] =
    ["i64", "f64", "f32", "decimal[4]", "timestamp", "date", "bytes[2]", "u8[2]"];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The other formats are read by their own libraries.
    if let [choice, text @ ..] = input
        && !matches!(text, [b'P' | b'D' | b'A' | 0x1f | 0x28 | 0x50..=0x5f | 0xff, ..])
    {
        let _ = read(*choice, text);
    }
});

fn read(choice: u8, text: &[u8]) -> Result<()> {
    let path = SCRATCH.root().join("input");
    std::fs::write(&path, text).unwrap();
    let mut options = ReadOptions::default();
    if choice & 8 != 0 {
        options.types.push(Field::parse("a", TYPES[usize::from(choice % 8)])?);
    }
    if choice & 16 != 0 {
        options.filters.push(("b".into(), "1".into()));
    }
    let purpose = Purpose {
        symbol: Some(""),
        time_field: Some(["now", "a", "a,b", "now"][usize::from(choice >> 6)]),
        ..Purpose::default()
    };
    let mut input = Input::open(vec![Source::Path(path)], options)?;
    let plan = input.plan(&purpose, || ControlFlow::Continue(()))?;
    let format = if choice & 32 == 0 { OutputFormat::Csv } else { OutputFormat::JsonLines };
    let print = move |batch: ticksnap_files::Batch| {
        batch.misfits.iter().for_each(|misfit| drop(batch.error(misfit)));
        Output::new(format, Box::new(std::io::sink()), false)?.write(&batch.good_rows()?)
    };
    input.read(&plan, print, |_| Ok(ControlFlow::Continue(()))).map(drop)
}
