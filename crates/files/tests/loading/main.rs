//! Loading files through the library.

mod dbn;
mod parquet;
mod properties;

use std::ops::ControlFlow;

use ticksnap::{Database, Place, Reader, Storage};
use ticksnap_files::{JsonRows, LoadOptions, Observer, Progress, Result, Source, load};
use ticksnap_table::Decoder;

type Tick = serde_json::Map<String, serde_json::Value>;

struct Quiet;

impl Observer for Quiet {
    fn progress(&mut self, _: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    fn note(&mut self, _: &str) {}
}

/// Options that keep every tick of a small file.
fn deep() -> LoadOptions {
    let mut options = LoadOptions::default();
    options.save.writer.num_ticks = Some(64);
    options.save.writer.journal_ticks = Some(2);
    options
}

/// The ticks that `fill` leaves in a new snapshot.
fn ticks_after(fill: impl FnOnce(&Place, &std::path::Path) -> Result<()>) -> Result<Vec<Tick>> {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::new("TEST", folder.path()).without_checkpoints();
    let place = Place::new(&database, "s", Storage::MemoryMappedFile)?;
    fill(&place, folder.path())?;
    let Some(reader) = Reader::at(&place)? else { return Ok(Vec::new()) };
    let batch = Decoder::cut(&reader.cut()?)?;
    let rows = JsonRows::new(&batch)?;
    let tick = |row| {
        let mut text = Vec::new();
        rows.write(row, &mut text);
        serde_json::from_slice(&text).unwrap()
    };
    Ok((0..batch.num_rows()).map(tick).collect())
}

fn loaded(content: &[u8], options: &LoadOptions) -> Result<Vec<Tick>> {
    ticks_after(|place, folder| {
        std::fs::write(folder.join("input"), content).unwrap();
        load(place, vec![Source::Path(folder.join("input"))], options, &mut Quiet).map(drop)
    })
}
