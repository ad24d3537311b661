//! The parsers of text that we wrote, beside the libraries that they stand in for, on one core.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, ensure};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde_json::value::RawValue;
use ticksnap_files::{Input, ReadOptions, Source};
use ticksnap_table::SaveOptions;

use crate::report::{Contender, Report, time};

const ROWS: usize = 500_000;
const NAMES: [&str; 5] = ["time", "symbol", "bid", "ask", "size"];

/// The bytes of a column's cells, and where each ends.
type Column = (Vec<u8>, Vec<u32>);

fn push((bytes, ends): &mut Column, cell: &[u8]) {
    bytes.extend_from_slice(cell);
    ends.push(bytes.len() as u32);
}

fn with_ticksnap(path: &Path) -> Result<usize> {
    let source = vec![Source::Path(path.into())];
    let mut input = Input::open(source, &ReadOptions::default(), &SaveOptions::default())?;
    let mut total = 0;
    let count = |rows: Option<usize>| {
        total += rows.unwrap_or(0);
        Ok(ControlFlow::Continue(()))
    };
    let _ = input.read(usize::MAX, |_, rows| Ok(rows.len()), count)?;
    Ok(total)
}

fn with_csv(path: &Path) -> Result<usize> {
    let (mut reader, mut record) = (csv::Reader::from_path(path)?, csv::StringRecord::new());
    let mut columns = NAMES.map(|_| Column::default());
    while reader.read_record(&mut record)? {
        columns.iter_mut().zip(&record).for_each(|(column, cell)| push(column, cell.as_bytes()));
    }
    Ok(columns[0].1.len())
}

fn with_serde_json(path: &Path) -> Result<usize> {
    let mut columns = NAMES.map(|_| Column::default());
    for line in std::fs::read_to_string(path)?.lines() {
        let object: HashMap<&str, &RawValue> = serde_json::from_str(line)?;
        for (column, name) in columns.iter_mut().zip(NAMES) {
            push(column, object[name].get().as_bytes());
        }
    }
    Ok(columns[0].1.len())
}

pub fn run(report: &mut Report) -> Result<()> {
    let works = ["Split CSV into columns, per row", "Split JSON Lines into columns, per row"];
    if !works.iter().any(|work| report.wants(work)) {
        return Ok(());
    }
    let (mut csv, mut json) = (NAMES.join(",") + "\n", String::new());
    for row in 0..ROWS {
        let (time, symbol) = (format!("2024-03-25T13:30:00.{row:09}Z"), format!("S{}", row % 997));
        let (bid, ask) = (row as f64 / 100.0, (row + 2) as f64 / 100.0);
        writeln!(csv, "{time},{symbol},{bid},{ask},{row}")?;
        writeln!(
            json,
            r#"{{"time":"{time}","symbol":"{symbol}","bid":{bid},"ask":{ask},"size":{row}}}"#
        )?;
    }
    let (every_core, mut one_core) = (sched_getaffinity(None)?, CpuSet::new());
    one_core.set(rustix::thread::sched_getcpu());
    sched_setaffinity(None, &one_core)?;
    let file = tempfile::NamedTempFile::new()?;
    let contender = |name, split: fn(&Path) -> Result<usize>| {
        let path = file.path();
        Contender::new(name, move || {
            time(ROWS, || {
                ensure!(split(path)? == ROWS);
                Ok(())
            })
        })
    };
    let peers = [contender("csv crate", with_csv), contender("serde_json", with_serde_json)];
    for ((work, text), peer) in works.into_iter().zip([csv, json]).zip(peers) {
        std::fs::write(file.path(), text)?;
        report.compare(work, vec![contender("ticksnap", with_ticksnap), peer])?;
    }
    Ok(sched_setaffinity(None, &every_core)?)
}
