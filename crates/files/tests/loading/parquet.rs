//! Parquet files of several row groups, whose overwritten rows a load does not decode.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMillisecondArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use ticksnap::{Database, Place, Reader, Row, Storage};
use ticksnap_files::{LoadOptions, Source, load};

use crate::Quiet;

const ROWS: i64 = 3000;

fn symbol(row: i64) -> String {
    if row == 700 { "rare".into() } else { (row * row % 37).to_string() }
}

fn note(row: i64) -> String {
    "n".repeat(if row == ROWS - 1 { 99 } else { 1 })
}

/// The symbol, number and `x` of every tick, after loading a file whose symbol may be missing in one row.
fn load_and_read(
    compression: Compression,
    with_notes: bool,
    missing: Option<i64>,
) -> Result<Vec<(String, u64, i64)>> {
    let mut columns: Vec<(&str, ArrayRef)> = vec![
        (
            "sym",
            Arc::new(StringArray::from_iter(
                (0..ROWS).map(|row| (Some(row) != missing).then(|| symbol(row))),
            )),
        ),
        ("x", Arc::new(Int64Array::from_iter_values(0..ROWS))),
        ("time", Arc::new(TimestampMillisecondArray::from_iter_values(0..ROWS))),
    ];
    columns.extend(with_notes.then(|| {
        ("note", Arc::new(StringArray::from_iter_values((0..ROWS).map(note))) as ArrayRef)
    }));
    let (batch, folder) = (RecordBatch::try_from_iter(columns)?, tempfile::tempdir()?);
    let (path, properties) = (
        folder.path().join("file"),
        WriterProperties::builder().set_compression(compression).build(),
    );
    let mut writer =
        ArrowWriter::try_new(std::fs::File::create(&path)?, batch.schema(), Some(properties))?;
    (0..ROWS as usize).step_by(500).try_for_each(|start| {
        writer.write(&batch.slice(start, 500)).and_then(|()| writer.flush())
    })?;
    writer.close()?;

    let (database, mut options) =
        (Database::new("TEST", folder.path()).without_checkpoints(), LoadOptions::default());
    options.save.writer.num_ticks = Some(2);
    let loaded = load(
        &Place::new(&database, "s", Storage::MemoryMappedFile)?,
        vec![Source::Path(path)],
        &options,
        &mut Quiet,
    )?;
    assert_eq!([loaded.read, loaded.stored], [ROWS as u64; 2]);
    let cut = Reader::<Row>::open(&database, "s")?.cut()?;
    assert!(
        cut.iter()
            .all(|(_, tick)| tick.record.get("x").ok() == Some((tick.time / 1_000_000).into()))
    );
    Ok(cut
        .iter()
        .map(|(symbol, tick)| (symbol.into(), tick.number, tick.time / 1_000_000))
        .collect())
}

#[test]
fn every_codec_gives_the_last_rows_with_their_numbers() -> Result<()> {
    let mut expected = Vec::new();
    for first in
        (0..ROWS).filter(|&row| (0..row.min(701)).all(|earlier| symbol(earlier) != symbol(row)))
    {
        let ticks: Vec<_> = (0..ROWS)
            .filter(|&row| symbol(row) == symbol(first))
            .zip(1..)
            .map(|(row, number)| (symbol(row), number, row))
            .collect();
        expected.extend_from_slice(&ticks[ticks.len().saturating_sub(2)..]);
    }
    let codecs = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::GZIP(Default::default()),
        Compression::ZSTD(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    for (codec, with_notes) in codecs.into_iter().zip([false, true].into_iter().cycle()) {
        assert_eq!(load_and_read(codec, with_notes, None)?, expected);
    }
    Ok(())
}

#[test]
fn a_bad_row_is_found_although_later_ones_would_overwrite_it() {
    let message = load_and_read(Compression::SNAPPY, false, Some(600)).unwrap_err().to_string();
    assert!(message.contains("row 601") && message.contains("600 rows were stored"), "{message}");
}
