//! Finding the delimiter and the header of a CSV file.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field as ArrowField};
use ticksnap_table::{Habits, Mark, Problem, Syntax, formula, is_number_or_time, not_utf8, quote};

use super::limits;
use super::scanner::Scanner;
use crate::options::ReadOptions;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Rows that are looked at. A title longer than this needs `skip_lines`.
const SAMPLE: usize = 64;

pub(super) struct Dialect {
    pub names: Vec<String>,
    /// Whether each name has spaces around it.
    padded: Vec<bool>,
    pub delimiter: u8,
    pub habits: Habits,
    /// Where the line after the header begins.
    pub body_start: usize,
}

impl Dialect {
    fn new(names: Vec<String>, delimiter: u8) -> Result<Self, Problem> {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(unnamed(format!("two columns are named {name:?}")));
        }
        if names.is_empty() {
            return Err(Problem::new("it has no columns"));
        }
        let habits = Habits { syntax: Syntax::Csv(delimiter), ..Habits::default() };
        Ok(Self { padded: vec![false; names.len()], names, delimiter, habits, body_start: 0 })
    }

    /// The field of each column, with no type yet.
    pub fn fields(&self) -> impl Iterator<Item = ArrowField> {
        self.names.iter().zip(&self.padded).map(|(name, &is_padded)| {
            let field = ArrowField::new(name, DataType::Null, true);
            if is_padded { Mark::Padded.put_on(field) } else { field }
        })
    }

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
            (Scanner::new(text, delimiter, newline), Vec::new(), HashMap::<usize, usize>::new());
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

    /// The rows of a header as pandas writes one for two levels of columns, as yfinance has: each
    /// level, and then the name of the index alone.
    fn levels(&self, header: &Row) -> Option<[&Row; 3]> {
        let mut rows = self.rows.iter().skip_while(|row| row.line < header.line);
        let rows = [rows.next()?, rows.next()?, rows.next()?];
        let [_, second, index] = rows;
        let is_index = index.width() == 1 && index.cells.len() == self.width && !index.has_values();
        let is_level = second.width() == self.width
            && !second.cells.iter().any(|it| it.contains(&b'.') && is_number_or_time(it));
        (is_index && is_level && self.width > 1).then_some(rows)
    }
}

/// A level that is the same for every column says nothing.
fn join_levels([first, second, index]: [&Row; 3]) -> Vec<Vec<u8>> {
    let varies = |row: &Row| row.cells[1..row.width()].iter().any(|cell| *cell != row.cells[1]);
    let levels = match (varies(first), varies(second)) {
        (true, true) => vec![first, second],
        (false, false) if first.cells[0] == b"Ticker" => vec![second],
        (false, true) => vec![second],
        (_, false) => vec![first],
    };
    let name = |column: usize| {
        levels.iter().map(|row| &row.cells[column][..]).collect::<Vec<_>>().join(&b'.')
    };
    [index.cells[0].clone()].into_iter().chain((1..first.width()).map(name)).collect()
}

fn unnamed(cause: String) -> Problem {
    Problem::new(cause).or_set("columns", "A,B,C", "to name the columns").or_set(
        "skip_lines",
        "N",
        "as well, to pass over lines at the start",
    )
}

fn refuse_other_text(text: &[u8], newline: u8) -> Result<(), Problem> {
    if text[..text.len().min(256)].contains(&0) {
        let problem = Problem::new("it is not text");
        return Err(problem.or_set(
            "encoding",
            "utf-16le",
            "if it is UTF-16 without a byte-order mark",
        ));
    }
    let first = text.trim_ascii_start().split(|&byte| byte == newline).next().unwrap_or_default();
    let object = memchr::memmem::find(first, b"{\"").filter(|&at| at > 0 && first[at - 1] != b'"');
    if object.is_some() && first.trim_ascii_end().ends_with(b"}") {
        return Err(Problem::new(
            "its lines have something before their JSON, such as a time; cut that off, as `sed 's/^[^{]*//'` does",
        ));
    }
    Ok(())
}

/// `text` is the start of a file, in whole lines.
pub(super) fn detect(text: &[u8], newline: u8, options: &ReadOptions) -> Result<Dialect, Problem> {
    if text.trim_ascii_start().is_empty() && options.columns.is_none() {
        return Err(Problem::new("it is empty"));
    }
    refuse_other_text(text, newline)?;
    let delimiters = options.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let readings = delimiters.iter().rev().map(|&delimiter| Reading::new(text, delimiter, newline));
    if let Some(names) = &options.columns {
        let score = |it: &Reading| (it.width == names.len(), it.width > 1, it.agreeing);
        let best = readings.max_by_key(score).expect("there is a delimiter");
        return Dialect::new(names.clone(), best.delimiter);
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
        let first = best.rows.first().map(|row| row.cells.join(&best.delimiter));
        unnamed(format!("it has no header, but begins with {}", quote(&first.unwrap_or_default())))
    })?;
    if header.width() > limits::COLUMNS {
        return Err(Problem::new(format!(
            "it has more than the limit of {} columns",
            limits::COLUMNS
        )));
    }
    let (cells, last) = match best.levels(header) {
        Some(levels) => (join_levels(levels), levels[2]),
        None => (header.cells[..header.width()].to_vec(), header),
    };
    let name = |(index, cell): (usize, &Vec<u8>)| match str::from_utf8(formula::restore(
        cell.trim_ascii(),
    )) {
        Ok("") => Ok(format!("column{}", index + 1)),
        Ok(name) => Ok(name.into()),
        Err(_) => Err(not_utf8(cell).about(format!("line {}: the name", header.line + 1))),
    };
    let names = cells.iter().enumerate().map(name).collect::<Result<_, _>>()?;
    let mut dialect = Dialect::new(names, best.delimiter)?;
    dialect.padded = cells.iter().map(|cell| cell.trim_ascii().len() < cell.len()).collect();
    dialect.habits.title_lines = best.rows.iter().take_while(|row| row.line < header.line).count();
    dialect.habits.is_own_output = text.starts_with(b"SYMBOL_NAME,");
    dialect.body_start = last.end;
    Ok(dialect)
}
