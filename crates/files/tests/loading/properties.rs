//! What must hold for any table.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampNanosecondArray,
};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use parquet::arrow::ArrowWriter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use ticksnap_files::Error;

use crate::dbn::{recording, trade};
use crate::{Tick, deep, loaded, ticks_after};

const OPEN: i64 = 1_711_373_400_000_000_000;

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { rng_seed, cases, failure_persistence: None, ..ProptestConfig::default() }
}

type Column = (String, Vec<String>);

const ROWS: usize = 3;

/// Cells of one spelling, many of which could be read in two ways.
fn cells() -> impl Strategy<Value = Vec<String>> {
    let spellings = [
        "[1-9][0-9]?\\.[0-9]{3}",
        "[1-9][0-9]?,[0-9]{3}",
        "[1-9]\\.[0-9]{2}",
        "[1-9][0-9],[0-9]{2}",
        "[1-9]{1,2}(,[1-9]{1,2}){0,2}",
        "[1-9][0-9]{0,3}",
        "0[0-9]{2}",
        "[1-9]\\.[0-9]{3},[0-9]",
        "0[1-9]/0[1-9]/2024",
        "(1[3-9]/0[1-9]|0[1-9]/1[3-9])/2024",
        "0[1-9]\\.0[1-9]\\.2024",
        " [A-Z]{2}",
        "[A-Z] [A-Z ]",
        " [0-9]{2}",
        "(NA|NAN|-|[a-z]{1,3})",
    ];
    prop::sample::select(spellings.to_vec()).prop_flat_map(|it| prop::collection::vec(it, ROWS))
}

fn csv(columns: &[Column], delimiter: u8) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(columns.iter().map(|(name, _)| name)).unwrap();
    for row in 0..columns[0].1.len() {
        writer.write_record(columns.iter().map(|(_, cells)| &cells[row])).unwrap();
    }
    writer.into_inner().unwrap()
}

/// `None` for a question or a bad row, neither of which stores a wrong value.
fn answer(columns: &[Column], delimiter: u8) -> Option<Vec<Tick>> {
    let mut options = deep();
    options.save.time_field = Some("time".into());
    match loaded(&csv(columns, delimiter), &options) {
        Err(Error::Ambiguous(_) | Error::Stopped { .. }) => None,
        outcome => Some(outcome.unwrap()),
    }
}

fn with_keys(names: &[&str], columns: Vec<Vec<String>>) -> Vec<Column> {
    let keys = [("symbol", "A"), ("time", "2024-03-25")];
    let keys = keys.map(|(name, cell)| (name.to_owned(), vec![cell.to_owned(); ROWS]));
    keys.into_iter().chain(names.iter().map(|&name| name.into()).zip(columns)).collect()
}

type Quote = (String, Option<f64>, Option<i64>, Option<String>, bool);

fn quotes() -> impl Strategy<Value = Vec<Quote>> {
    let price =
        (-99_999..999_999, 0..5).prop_map(|(units, scale)| f64::from(units) / 10f64.powi(scale));
    let quote = (
        "(AAPL|BRK B|NA|007)",
        prop::option::of(price),
        prop::option::of(any::<i64>()),
        prop::option::of("x[a-z,\"é ]{0,9}x"),
        any::<bool>(),
    );
    let first = ("AAPL".into(), Some(0.5), Some(1), Some("x".into()), true);
    prop::collection::vec(quote, 0..12).prop_map(move |rest| [vec![first.clone()], rest].concat())
}

fn batch_of(quotes: &[Quote]) -> RecordBatch {
    let times = (0..quotes.len() as i64).map(|row| OPEN + row * 1_000_001);
    RecordBatch::try_from_iter([
        ("time", Arc::new(TimestampNanosecondArray::from_iter_values(times)) as ArrayRef),
        ("symbol", Arc::new(StringArray::from_iter_values(quotes.iter().map(|it| &it.0)))),
        ("x", Arc::new(Float64Array::from_iter(quotes.iter().map(|it| it.1)))),
        ("y", Arc::new(Int64Array::from_iter(quotes.iter().map(|it| it.2)))),
        ("note", Arc::new(StringArray::from_iter(quotes.iter().map(|it| it.3.clone())))),
        ("firm", Arc::new(BooleanArray::from_iter(quotes.iter().map(|it| Some(it.4))))),
    ])
    .unwrap()
}

fn objects(quotes: &[Quote]) -> Vec<Value> {
    let object = |((symbol, x, y, note, firm), row): (&Quote, i64)| json!({"time": OPEN + row * 1_000_001, "symbol": symbol, "x": x, "y": y, "note": note, "firm": firm});
    quotes.iter().zip(0..).map(object).collect()
}

fn csv_of(objects: &[Value]) -> Vec<u8> {
    let cell = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let column = |name: &str| (name.into(), objects.iter().map(|it| cell(&it[name])).collect());
    csv(&["time", "symbol", "x", "y", "note", "firm"].map(column), b',')
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn zip(content: &[u8]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    writer.start_file("quotes.csv", stored).unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn another_column_changes_no_value(
        columns in prop::collection::vec(cells(), 2),
        added in cells(),
        name in prop::sample::select(vec!["note", "conditions", "ask"]),
        delimiter in prop::sample::select(b",;\t".to_vec()),
    ) {
        let before = answer(&with_keys(&["price", "x"], columns.clone()), delimiter);
        let after = answer(&with_keys(&["price", "x", name], [columns, vec![added]].concat()), delimiter);
        if let (Some(before), Some(mut after)) = (before, after) {
            after.iter_mut().for_each(|tick| drop(tick.remove(name)));
            prop_assert_eq!(before, after);
        }
    }

    #[test]
    fn the_order_of_the_columns_changes_nothing(
        columns in prop::collection::vec(cells(), 3),
        places in Just(vec![0, 1, 2, 3, 4]).prop_shuffle(),
        delimiter in prop::sample::select(b",;\t".to_vec()),
    ) {
        let columns = with_keys(&["price", "x", "conditions"], columns);
        let shuffled: Vec<Column> = places.iter().map(|&place| columns[place].clone()).collect();
        prop_assert_eq!(answer(&columns, delimiter), answer(&shuffled, delimiter));
    }
}

proptest! {
    #![proptest_config(config(48))]

    #[test]
    fn a_table_is_the_same_in_every_format_and_either_way_round(quotes in quotes()) {
        let (batch, mut objects) = (batch_of(&quotes), objects(&quotes));
        let saved = ticks_after(|place, _| {
            ticksnap_table::save(place.database(), "s", std::slice::from_ref(&batch), &deep().save).map(drop)
        });
        let lines: String = objects.iter().map(|object| format!("{object}\n")).collect();
        let mut files = vec![
            csv_of(&objects),
            zip(&csv_of(&objects)),
            lines.into_bytes(),
            serde_json::to_vec_pretty(&objects).unwrap(),
            parquet(&batch),
            [arrow_stream(&batch.slice(0, 1)), arrow_stream(&batch.slice(1, quotes.len() - 1))].concat(),
        ];
        // With one row for each symbol, the order does not show.
        if quotes.len() > 4 {
            objects.reverse();
            files.push(csv_of(&objects));
        }
        for file in files {
            prop_assert_eq!(&loaded(&file, &deep()).unwrap(), saved.as_ref().unwrap());
        }
    }
}

#[test]
fn a_file_cut_at_any_byte_is_refused_or_gives_its_first_rows() {
    let quotes: Vec<Quote> =
        (0..4).map(|row| ("A".into(), Some(189.53), Some(row), None, true)).collect();
    let (batch, text) = (batch_of(&quotes).project(&[0, 1, 2]).unwrap(), csv_of(&objects(&quotes)));
    let mut arrow_file = FileWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    arrow_file.write(&batch).unwrap();
    let trades = [0, 1, 2].map(trade);
    let dbn = recording(&trades.each_ref().map(Into::into), true);
    let zstd = |content: &[u8]| zstd::encode_all(content, 1).unwrap();
    // Each comes with how many of its proper prefixes are whole files with rows.
    let files = [
        (gzip(&text), 0),
        (zstd(&text), 0),
        (zip(&text), 0),
        (serde_json::to_vec(&objects(&quotes)).unwrap(), 0),
        (parquet(&batch), 0),
        (arrow_file.into_inner().unwrap(), 0),
        ([arrow_stream(&batch.slice(0, 2)), arrow_stream(&batch.slice(2, 2))].concat(), 4),
        (gzip(&dbn), 0),
        (zstd(&dbn), 0),
        (dbn, 2),
    ];
    for (index, (file, boundaries)) in files.into_iter().enumerate() {
        let whole = loaded(&file, &deep()).unwrap();
        let prefixes = (1..file.len()).filter_map(|len| loaded(&file[..len], &deep()).ok());
        let prefixes: Vec<Vec<Tick>> = prefixes.filter(|ticks| !ticks.is_empty()).collect();
        assert!(prefixes.iter().all(|ticks| whole.starts_with(ticks)), "file {index}");
        assert_eq!(prefixes.len(), boundaries, "file {index}");
    }
}
