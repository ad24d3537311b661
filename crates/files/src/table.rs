//! A piece of a file whose columns have names but, if it is text, no types yet.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_schema::{DataType, FieldRef};
use ticksnap_table::{Misfit, Symbols, find_column};

use crate::text::{Cell, Cells, Habits};
use crate::{ReadOptions, Result};

/// Work for one thread: it yields consecutive tables.
pub(crate) type Task = Box<dyn Iterator<Item = Result<Table>> + Send>;
pub(crate) type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

pub(crate) struct Table {
    pub names: Vec<String>,
    pub body: Body,
    pub origin: Origin,
    /// Rows that could not be split into cells. Each has its place, with empty cells.
    pub misfits: Vec<Misfit>,
    /// Rows that a filter has dropped.
    pub filtered: u64,
}

pub(crate) enum Body {
    Text { text: Vec<u8>, columns: Vec<Vec<Cell>>, habits: Habits },
    Typed(Vec<(FieldRef, ArrayRef)>),
}

/// Where each row came from.
#[derive(Clone, Debug)]
pub(crate) struct Origin {
    pub file: Arc<str>,
    /// `line`, or for a file that has none, `row`.
    pub unit: &'static str,
    pub first: u64,
    /// For each row, its distance from `first`.
    pub offsets: Vec<u32>,
}

impl Origin {
    pub fn place(&self, row: usize) -> String {
        format!("{}, {} {}", self.file, self.unit, self.line(row))
    }

    pub fn line(&self, row: usize) -> u64 {
        self.first + u64::from(self.offsets[row])
    }
}

impl Table {
    pub fn rows(&self) -> usize {
        self.origin.offsets.len()
    }

    pub fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    pub fn habits(&self) -> Habits {
        match &self.body {
            Body::Text { habits, .. } => *habits,
            Body::Typed(_) => Habits::default(),
        }
    }

    /// Calls `read` on a column as text, to which a typed one is converted.
    pub fn with_cells<T>(&self, column: usize, read: impl FnOnce(Cells) -> T) -> Result<T> {
        match &self.body {
            Body::Text { text, columns, habits } => {
                Ok(read(Cells { text, cells: &columns[column], habits: *habits }))
            }
            Body::Typed(columns) => {
                let strings = arrow_cast::cast(&columns[column].1, &DataType::Utf8)?;
                let (strings, mut text) = (Symbols::of_text(&strings), Vec::new());
                let cell = |row| {
                    strings
                        .as_ref()
                        .and_then(|strings| strings.get(row))
                        .map_or(Cell::EMPTY, |cell| Cell::append(&mut text, cell.as_bytes()))
                };
                let cells: Vec<Cell> = (0..self.rows()).map(cell).collect();
                Ok(read(Cells {
                    text: &text,
                    cells: &cells,
                    habits: Habits { exact_quotes: true, ..Habits::default() },
                }))
            }
        }
    }

    /// Renames its columns, and drops the rows that the filters do not want.
    pub fn refine(mut self, options: &ReadOptions) -> Result<Self> {
        let sparse = self.habits().is_sparse;
        let find = |table: &Self, name, option| match find_column(&table.names(), name, option) {
            Err(_) if sparse => Ok(None),
            found => found.map(Some),
        };
        let renamed = options
            .rename
            .iter()
            .map(|(from, to)| Ok((find(&self, from, "rename")?, to)))
            .collect::<Result<Vec<_>>>()?;
        renamed.into_iter().for_each(|(column, to)| {
            column.into_iter().for_each(|column| self.names[column].clone_from(to))
        });
        if options.filters.is_empty() {
            return Ok(self);
        }
        let mut keep = vec![true; self.rows()];
        for (name, _) in &options.filters {
            let wanted: Vec<&[u8]> = options
                .filters
                .iter()
                .filter(|(other, _)| other == name)
                .map(|(_, value)| value.as_bytes())
                .collect();
            match find(&self, options.new_name(name), "where")? {
                None => keep.iter_mut().for_each(|keep| *keep &= wanted.contains(&&b""[..])),
                Some(column) => self.with_cells(column, |cells| {
                    keep.iter_mut().zip(cells.iter()).for_each(|(keep, cell)| {
                        *keep &= wanted.contains(&cell) || wanted.contains(&cell.trim_ascii())
                    });
                })?,
            }
        }
        self.retain(keep)
    }

    fn retain(mut self, mut keep: Vec<bool>) -> Result<Self> {
        fn retain<T>(items: &mut Vec<T>, keep: &[bool]) {
            let mut keep = keep.iter();
            items.retain(|_| keep.next() == Some(&true));
        }
        // Nobody can say whether a malformed row was wanted.
        let (mut from, mut kept) = (0, 0);
        for misfit in &mut self.misfits {
            keep[misfit.row] = true;
            kept += keep[from..misfit.row].iter().filter(|&&keep| keep).count();
            from = std::mem::replace(&mut misfit.row, kept);
        }
        retain(&mut self.origin.offsets, &keep);
        self.filtered += (keep.len() - self.rows()) as u64;
        match &mut self.body {
            Body::Text { columns, .. } => columns.iter_mut().for_each(|cells| retain(cells, &keep)),
            Body::Typed(columns) => {
                let keep = BooleanArray::from(keep);
                for (_, column) in columns {
                    *column = arrow_select::filter::filter(column, &keep)?;
                }
            }
        }
        Ok(self)
    }
}

impl ReadOptions {
    /// What the column `name` is called after renaming.
    pub fn new_name<'a>(&'a self, name: &'a str) -> &'a str {
        let is_new = self.rename.iter().any(|(_, to)| to == name);
        self.rename.iter().find(|(from, _)| from == name && !is_new).map_or(name, |(_, to)| to)
    }
}
