//! Removing, freezing and checking whole snapshots.

use std::path::PathBuf;

use ticksnap_format::{Checkpointer, Error, Kind, Result, Row};
use ticksnap_locator::Place;
use ticksnap_reader::Reader;

use crate::home::Home;

/// Deletes a snapshot for good, even a damaged one. Fails if it has a writer.
pub fn remove(place: &Place) -> Result<()> {
    if !place.has_files()? {
        return Err(place.not_found());
    }
    Home::acquire(place)?.remove()
}

/// Brings back what a replacement from a stream replaced, if that did not end cleanly.
pub fn revert(place: &Place) -> Result<()> {
    if !place.has_files()? {
        return Err(place.not_found());
    }
    Home::acquire(place)?.revert()
}

/// Keeps a cut of `source` as the new snapshot `target`, which never changes. Returns its ticks.
pub fn freeze(source: &Place, target: &Place) -> Result<usize> {
    let reader = Reader::<Row>::at(source)?.ok_or_else(|| source.not_found())?;
    let refuse_if_taken = || match target.trusted_file()? {
        Some(_) => Err(Error::AlreadyExists { snapshot: target.to_string() }),
        None => Ok(()),
    };
    refuse_if_taken()?;
    let home = Home::acquire(target)?;
    refuse_if_taken()?;
    let cut = reader.cut()?;
    home.freeze(reader.spec(), cut.series().count() as u32, |draft| {
        draft.inherit_status(reader.status());
        cut.series().try_for_each(|series| {
            let number = series.raw().next_back().map_or(0, |newest| newest.number);
            draft.add_copy(series.key(), number, 0, series.raw())
        })
    })?;
    home.dismiss_readers()?;
    Ok(cut.len())
}

/// A file that [`verify`] found sound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verified {
    /// Where it is.
    pub path: PathBuf,
    /// Its series.
    pub series: u32,
    /// Its ticks.
    pub ticks: u64,
}

/// Checks the structure of the live file, every bit of the sealed one, and that the two agree.
/// A writer may be running.
pub fn verify(place: &Place) -> Result<Vec<Verified>> {
    let mut files = vec![place.trusted_file()?.ok_or_else(|| place.not_found())?];
    files.extend(place.sealed_file()?.filter(|(_, sealed)| *sealed != files[0].1));
    let verify = |(file, path): (_, PathBuf)| {
        let store = place.open_store(file, path.clone())?;
        let ticks = store.verify()?;
        if let (Kind::Live, Some((file, path))) = (store.kind(), place.sealed_file()?) {
            Checkpointer::compare(&file, &path, &store)?;
        }
        Ok(Verified { path, ticks, series: store.series_count() })
    };
    files.into_iter().map(verify).collect()
}
