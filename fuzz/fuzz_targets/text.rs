//! Reads CSV and JSON, with the types inferred or declared, and writes the rows out again.

#![no_main]

use std::ops::ControlFlow;
use std::sync::LazyLock;

use ticksnap::Field;
use ticksnap_files::{Input, Output, OutputFormat, ReadOptions, Result, Source};
use ticksnap_table::{Plan, Purpose, SaveOptions};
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
    let mut options = SaveOptions {
        symbol: Some("A".into()),
        time_field: [Some("now"), Some("a"), Some("a,b"), None][usize::from(choice >> 6)]
            .map(Into::into),
        ..SaveOptions::default()
    };
    if choice & 8 != 0 {
        options.types.push(Field::parse("a", TYPES[usize::from(choice % 8)])?);
    }
    if choice & 16 != 0 {
        options.filters.push(("b".into(), "1".into()));
    }
    let mut input = Input::open(vec![Source::Path(path)], &ReadOptions::default(), &options)?;
    input.survey_all(&mut |_| ControlFlow::Continue(()))?;
    let plan = Plan::new(input.survey(), &options, Purpose::default())?;
    let format = if choice & 32 == 0 { OutputFormat::Csv } else { OutputFormat::JsonLines };
    let print = move |_, rows| {
        let (good, _) = plan.good_rows(&rows)?;
        Output::new(format, None, Box::new(std::io::sink()), false)?.write(&good)
    };
    input.read(usize::MAX, print, |_| Ok(ControlFlow::Continue(()))).map(drop)
}
