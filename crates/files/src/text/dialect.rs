//! Finding the delimiter and the header of a CSV file.

use std::collections::{HashMap, HashSet};

use super::cells::{NOT_UTF8, quote};
use super::csv::Rows;
use super::evidence::is_number_or_time;
use super::{Habits, limits};
use crate::ReadOptions;
use crate::output::formula;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Rows that are looked at. A title longer than this needs `skip_lines`.
const SAMPLE: usize = 64;

pub(super) struct Dialect {
    pub names: Vec<String>,
    pub habits: Habits,
    /// Where the line after the header begins.
    pub body_start: usize,
}

impl Dialect {
    /// Files that were joined end to end repeat their header.
    #[inline(always)]
    pub fn may_begin_header(&self, row: &[u8]) -> bool {
        let name = self.names[0].as_bytes();
        row.first() == name.first() && row.starts_with(name)
    }
}

struct Row {
    cells: Vec<Vec<u8>>,
    line: usize,
    end: usize,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
    }

    /// Cells up to the last that has something in it.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |last| last + 1)
    }

    fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| is_number_or_time(cell.trim_ascii()))
    }
}

/// One way to split the first rows.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    /// The most common number of cells, and how many rows have it.
    width: usize,
    agreeing: usize,
}

impl Reading {
    fn new(text: &[u8], delimiter: u8, newline: u8) -> Self {
        let (mut reader, mut rows, mut widths) =
            (Rows::new(text, delimiter, newline), Vec::new(), HashMap::<usize, usize>::new());
        while !reader.is_done() && rows.len() < SAMPLE {
            let (line, mut cells) = (reader.line as usize, Vec::new());
            reader.next(|index, cell| cells.extend((index <= limits::COLUMNS).then_some(cell)));
            let row = Row {
                cells: cells.iter().map(|&cell| reader.content(cell).into()).collect(),
                line,
                end: reader.position,
            };
            if row.filled() > 0 {
                *widths.entry(row.cells.len()).or_default() += 1;
                rows.push(row);
            }
        }
        // Lines of a title have one cell, however many of them there are.
        let (width, agreeing) = widths
            .into_iter()
            .max_by_key(|&(width, rows)| (width > 1, rows, width))
            .unwrap_or((1, 0));
        Self { delimiter, rows, width, agreeing }
    }

    /// The first row that is mostly names, for about as many columns as the rows have. Only a title
    /// may come before it, so a whole row of values there means that there is no header.
    fn header(&self) -> Option<&Row> {
        let is_full = |row: &&Row| {
            row.filled() * 2 > self.width || (row.filled() > 1 && row.width() + 1 >= self.width)
        };
        let names_fit = |row: &Row| row.cells.len() + 1 >= self.width && row.width() <= self.width;
        let mut full = self.rows.iter().filter(is_full).peekable();
        let first = *full.peek()?;
        let candidates = full
            .take_while(|row| {
                !(row.has_values() && row.cells.len() == self.width && self.width > 2)
            })
            .take(8);
        let mut names = candidates.filter(|row| !row.has_values()).peekable();
        let first_of_names = names.peek().copied().filter(|row| row.line == first.line);
        names.find(|row| names_fit(row) && row.cells.len() >= self.width).or(first_of_names)
    }
}

/// `text` is the start of a file, in whole lines. The error is a reason.
pub(super) fn detect(text: &[u8], newline: u8, options: &ReadOptions) -> Result<Dialect, String> {
    let start = text.trim_ascii_start();
    if start.is_empty() && options.columns.is_none() {
        return Err("it is empty".into());
    }
    if text[..text.len().min(256)].contains(&0) {
        return Err("it is not text, or is UTF-16 without a byte-order mark (then give --encoding utf-16le)".into());
    }
    if start.starts_with(b"[") && matches!(start[1..].trim_ascii_start().first(), Some(b'{' | b']'))
    {
        return Err("it is one JSON array; JSON Lines has one object on each line, as `jq -c '.[]'` prints them".into());
    }
    let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let readings = delimiters.iter().rev().map(|&delimiter| Reading::new(text, delimiter, newline));
    let habits = |reading: &Reading| Habits { delimiter: reading.delimiter, ..Habits::default() };
    if let Some(names) = &options.columns {
        let best = readings
            .max_by_key(|reading| {
                (reading.width == names.len(), reading.width > 1, reading.agreeing)
            })
            .expect("there is a delimiter");
        return Ok(Dialect {
            names: distinct(names.clone())?,
            habits: habits(&best),
            body_start: 0,
        });
    }
    let score = |reading: &Reading| {
        (
            reading.width > 1 && reading.agreeing * 2 > reading.rows.len().saturating_sub(8),
            reading.header().is_some(),
            reading.width > 1,
            reading.agreeing,
            reading.width,
        )
    };
    let best = readings.max_by_key(score).expect("there is a delimiter");
    let header = best.header().ok_or_else(|| {
        let first = best.rows.first().map_or(String::new(), |row| quote(&row.cells.join(&best.delimiter)));
        format!("it has no header, but begins with {first}; name its columns with --columns a,b,c (and pass over any lines with --skip-lines)")
    })?;
    if header.width() > limits::COLUMNS {
        return Err(format!("it has more than the limit of {} columns", limits::COLUMNS));
    }
    let name = |(index, cell): (usize, &Vec<u8>)| match str::from_utf8(formula::restore(
        cell.trim_ascii(),
    )) {
        Ok("") => Ok(format!("column{}", index + 1)),
        name => name
            .map(String::from)
            .map_err(|_| format!("line {}: the name {} {NOT_UTF8}", header.line + 1, quote(cell))),
    };
    let names = distinct(
        header.cells[..header.width()].iter().enumerate().map(name).collect::<Result<_, _>>()?,
    )?;
    let is_own_output = text.starts_with(b"SYMBOL_NAME,");
    let habits = Habits {
        title_lines: best.rows.iter().take_while(|row| row.line < header.line).count(),
        is_padded: header.cells.iter().any(|cell| cell.trim_ascii().len() < cell.len()),
        exact_quotes: is_own_output,
        is_own_output,
        ..habits(&best)
    };
    Ok(Dialect { names, habits, body_start: header.end })
}

fn distinct(names: Vec<String>) -> Result<Vec<String>, String> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!(
            "two columns are named {name:?}; name them all with --columns, and pass over the header with --skip-lines 1"
        )),
        None if names.is_empty() => Err("it has no columns".into()),
        None => Ok(names),
    }
}
