//! A table for people. Rows can be added as they come, so columns only ever widen.

use arrow_array::RecordBatch;
use ticksnap_table::{Result, TextColumn, printable};
use unicode_width::UnicodeWidthStr;

#[derive(Default)]
pub(super) struct Widths(Vec<usize>);

impl Widths {
    pub fn write(&mut self, batch: &RecordBatch, header: bool, out: &mut Vec<u8>) -> Result<()> {
        let columns = TextColumn::all(batch)?;
        let names: Vec<String> = batch
            .schema_ref()
            .fields()
            .iter()
            .map(|field| printable(field.name()).into())
            .collect();
        let mut rows: Vec<Vec<String>> = (0..batch.num_rows())
            .map(|row| columns.iter().map(|column| column.display(row)).collect())
            .collect();
        self.0.resize(names.len(), 0);
        for row in rows.iter().chain([&names]) {
            self.0.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        if header {
            rows.splice(..0, [names, self.0.iter().map(|&width| "─".repeat(width)).collect()]);
        }
        for row in rows {
            let cells = row.iter().zip(&columns).zip(&self.0).map(|((cell, column), width)| {
                let padding = " ".repeat(width - cell.width());
                if column.is_numeric() { padding + cell } else { cell.clone() + &padding }
            });
            out.extend_from_slice(cells.collect::<Vec<_>>().join("  ").trim_end().as_bytes());
            out.push(b'\n');
        }
        Ok(())
    }
}
