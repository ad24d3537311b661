//! Rows that have been read, and which of them are bad.

use std::ops::Range;

use arrow_array::RecordBatch;
use ticksnap_table::Misfit;

use crate::table::Origin;
use crate::{Error, Result};

/// Rows of the input, with their types.
pub struct Batch {
    /// The rows. Cells that could not be read are null.
    pub rows: RecordBatch,
    /// The rows that cannot be used, in order, each once.
    pub misfits: Vec<Misfit>,
    /// Rows that a filter dropped.
    pub filtered: u64,
    pub(crate) origin: Origin,
}

impl Batch {
    /// The good rows among its first `rows`, in runs. Each comes with the bad row that ends it.
    pub fn runs(&self, rows: usize) -> impl Iterator<Item = (Range<usize>, Option<&Misfit>)> {
        let starts = [0].into_iter().chain(self.misfits.iter().map(|misfit| misfit.row + 1));
        let ends = self.misfits.iter().map(Some).chain([None]);
        starts.zip(ends).map(move |(start, end)| (start..end.map_or(rows, |end| end.row), end))
    }

    /// The error for one of its rows.
    pub fn error(&self, misfit: &Misfit) -> Error {
        Error::Row { place: self.origin.place(misfit.row), reason: misfit.to_string() }
    }

    /// The rows that are not misfits.
    pub fn good_rows(&self) -> Result<RecordBatch> {
        let mut is_good = vec![true; self.rows.num_rows()];
        self.misfits.iter().for_each(|misfit| is_good[misfit.row] = false);
        Ok(arrow_select::filter::filter_record_batch(&self.rows, &is_good.into())?)
    }

    /// The line that a row came from, or in a file without lines its place, from 1.
    pub fn line(&self, row: usize) -> u64 {
        self.origin.line(row)
    }

    /// Adds rows that turned out not to fit.
    pub fn add_misfits(&mut self, more: Vec<Misfit>) {
        self.misfits.extend(more);
        self.misfits.sort_by_key(|misfit| misfit.row);
        self.misfits.dedup_by_key(|misfit| misfit.row);
    }
}
