//! The C interface beside typed Rust. `benches/run` builds `interface.c`, and names it in TICKSNAP_C_BENCH.

use std::fs::File;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::one_core::{MANY, reads, writes};
use crate::report::{Contender, Report, plain_copy};
use crate::stores::Store;
use crate::stores::ours::{ByHandle, ByName, Snapshot};
use crate::workload::{Scratch, Tick, shuffled, tickers};

pub fn run(report: &mut Report) -> Result<()> {
    let Some(program) = std::env::var_os("TICKSNAP_C_BENCH") else { return Ok(()) };
    let (scratch, symbols) = (Scratch::new()?, tickers(10_000));
    let [locator, list] = ["locator.yaml", "symbols"].map(|name| scratch.disk.path().join(name));
    let live = scratch.tmpfs.path().display();
    std::fs::write(
        &locator,
        format!("databases: {{CEP_SNAPSHOT: {{SAVE_SNAPSHOT_DIR: {live}, CHECKPOINT_DIR: kept}}}}"),
    )?;
    let round = |verb, way, symbols: &[&str]| {
        std::fs::write(&list, symbols.join("\n"))?;
        let output = Command::new(&program)
            .arg(&locator)
            .args([verb, way])
            .stdin(File::open(&list)?)
            .output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.parse()?)
    };
    // As in Rust, the file's order is not the order of the visits.
    let in_order: Vec<&str> = symbols.iter().map(String::as_str).collect();
    round(
        "read",
        "handle",
        &shuffled(symbols.len()).iter().map(|&index| in_order[index]).collect::<Vec<_>>(),
    )?;
    let snapshot = Snapshot::new(&symbols)?;
    let (handles, names) = (ByHandle(&snapshot), ByName(&snapshot));
    let mut compare = |verb, way, rust| {
        let c = Contender::new("C", || round(verb, way, &in_order));
        report.compare(&format!("C: {verb} by {way}, 10,000 symbols"), vec![c, rust])
    };
    compare("write", "handle", writes("typed Rust", handles.writer()?, MANY))?;
    compare("write", "name", writes("typed Rust", names.writer()?, MANY))?;
    compare("read", "handle", reads("typed Rust", handles.reader()?, MANY))?;
    compare("read", "name", reads("typed Rust", names.reader()?, MANY))?;
    for operation in ["update", "last N", "groups", "cut", "scan", "follow"] {
        let c = Contender::new("C", || round(operation, "handle", &in_order));
        let copy = plain_copy(symbols.len(), size_of::<Tick>());
        report.compare(&format!("C: {operation}, per tick"), vec![c, copy])?;
    }
    Ok(())
}
