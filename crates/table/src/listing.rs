//! Lists of snapshots and of symbols, as tables.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use ticksnap::{Listed, SYMBOL_NAME};

use crate::Result;

/// `SNAPSHOT_NAME`, `STORAGE_TYPE` and `DB_NAME`.
pub fn listing(snapshots: &[Listed]) -> Result<RecordBatch> {
    let column = |text: fn(&Listed) -> String| {
        Arc::new(StringArray::from_iter_values(snapshots.iter().map(text))) as ArrayRef
    };
    Ok(RecordBatch::try_from_iter([
        ("SNAPSHOT_NAME", column(|row| row.snapshot_name.clone())),
        ("STORAGE_TYPE", column(|row| row.storage_type.to_string())),
        ("DB_NAME", column(|row| row.db_name.clone())),
    ])?)
}

/// `SYMBOL_NAME` alone.
pub fn symbol_list(symbols: &[String]) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([(
        SYMBOL_NAME,
        Arc::new(StringArray::from_iter_values(symbols)) as ArrayRef,
    )])?)
}
