//! What some or all of the input says about its columns.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, FieldRef};
use foldhash::HashMap;
use ticksnap::{Field, FieldType, limits};

use super::evidence::{Evidence, Fact, Span, widen};
use super::names::Hint;
use super::options::SaveOptions;
use super::rows::Rows;
use crate::text::cells::{Cells, Habits, Syntax, is_cells};
use crate::text::print::TextColumn;
use crate::types::{declared_field, infer_type, names_of, roomy_string};
use crate::{Problem, Result, Symbols};

/// Rows of a typed column that show whether it holds times, and how they are spelt.
const SAMPLE: usize = 256;

/// What is known of one column.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub field: FieldRef,
    pub hint: Hint,
    /// Of all its cells, or of the first values of a column with a type.
    pub evidence: Evidence,
    /// Of the texts, runs of bytes or lists of a column with a type.
    lengths: Span<usize>,
    /// The longest of its values as text.
    printed: usize,
}

impl Finding {
    fn of(field: &FieldRef, column: &ArrayRef, habits: Habits, is_symbol: bool) -> Result<Self> {
        let mut finding = Self {
            field: field.clone(),
            hint: Hint::of(field.name()),
            evidence: Evidence::default(),
            lengths: None,
            printed: 0,
        };
        if is_symbol {
            finding.hint = Hint::Code;
        } else if finding.is_text() {
            finding.evidence = Evidence::gather(&Cells::of(column, habits)?);
        } else {
            finding.sample(column)?;
            finding.measure(column)?;
        }
        Ok(finding)
    }

    /// Reads on for as long as dates leave their order in doubt.
    fn sample(&mut self, column: &ArrayRef) -> Result<()> {
        let data_type = self.value_type();
        if !(data_type.is_string() || (data_type.is_numeric() && !self.hint.is_quantity())) {
            return Ok(());
        }
        let first = column.nulls().and_then(|nulls| nulls.valid_indices().next()).unwrap_or(0);
        for start in (first..column.len()).step_by(SAMPLE) {
            let part = column.slice(start, SAMPLE.min(column.len() - start));
            self.evidence.merge(Evidence::gather(&Cells::of(&part, Habits::default())?));
            let has = |fact| self.evidence.has(fact);
            let is_open = has(Fact::EitherOrder) || has(Fact::EitherOrderDotted);
            if !is_open || has(Fact::DayFirst) || has(Fact::MonthFirst) {
                break;
            }
        }
        Ok(())
    }

    fn measure(&mut self, column: &ArrayRef) -> Result<()> {
        use DataType::*;
        let column = match column.as_any_dictionary_opt() {
            Some(dictionary) => dictionary.values(),
            None => column,
        };
        let of_valid = |lengths: &mut dyn Iterator<Item = usize>| {
            let mut span = None;
            let valid = lengths.enumerate().filter(|&(row, _)| column.is_valid(row));
            valid.for_each(|(_, len)| widen(&mut span, Some((len, len))));
            span
        };
        self.lengths = match column.data_type() {
            Binary => of_valid(&mut column.as_binary::<i32>().offsets().lengths()),
            LargeBinary => of_valid(&mut column.as_binary::<i64>().offsets().lengths()),
            BinaryView => of_valid(&mut column.as_binary_view().lengths().map(|len| len as usize)),
            List(_) => of_valid(&mut column.as_list::<i32>().offsets().lengths()),
            LargeList(_) => of_valid(&mut column.as_list::<i64>().offsets().lengths()),
            _ => None,
        };
        self.printed = match Symbols::of_text(column) {
            Some(texts) => texts.longest(),
            // No number takes more, with its comma.
            None if self.own_type().is_some() => self.lengths.map_or(0, |(_, most)| 2 + 25 * most),
            None if self.is_printable() => {
                let printed = TextColumn::new(column)?.to_strings(column.len())?;
                printed.offsets().lengths().max().unwrap_or(0)
            }
            None => 0,
        };
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        let (own, new) = (self.field.data_type(), other.field.data_type());
        if own.is_null() || (own.is_integer() && new.is_floating()) {
            self.field = other.field.as_ref().clone().with_name(self.field.name()).into();
        }
        self.evidence.merge(other.evidence);
        widen(&mut self.lengths, other.lengths);
        self.printed = self.printed.max(other.printed);
    }

    pub fn name(&self) -> &str {
        self.field.name()
    }

    /// Whether it is cells, which have no type yet.
    pub fn is_text(&self) -> bool {
        is_cells(self.field.data_type())
    }

    /// Whether nothing has been seen that could give it a type.
    pub fn is_blank(&self) -> bool {
        self.field.data_type().is_null() || (self.is_text() && !self.evidence.has(Fact::Value))
    }

    pub fn value_type(&self) -> &DataType {
        match self.field.data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        }
    }

    /// The type that holds its values as they are.
    fn own_type(&self) -> Option<FieldType> {
        match self.lengths {
            Some((least, most)) if least == most && most > 0 => infer_type(self.value_type(), most),
            Some(_) => None,
            None => infer_type(self.value_type(), self.printed),
        }
    }

    /// What no field can hold, but a text file would have held as text.
    fn is_printable(&self) -> bool {
        use DataType::*;
        let data_type = self.value_type();
        data_type.is_binary()
            || matches!(data_type, List(_) | LargeList(_) | FixedSizeList(..))
            || matches!(data_type, Time32(_) | Time64(_))
    }

    /// The field for a column with a type: the one that it declares if that is long enough, and
    /// otherwise one that is nullable and roomy.
    pub fn typed_field(&self) -> Result<Field> {
        let fits = |declared: &Field| self.printed <= declared.ty.size();
        if let Some(declared) = declared_field(&self.field).filter(fits) {
            return Ok(declared);
        }
        let ty = self.own_type().or(self.is_printable().then(|| roomy_string(self.printed)));
        let ty =
            ty.ok_or_else(|| {
                let (name, data_type) = (self.name(), self.value_type());
                Problem::new(format!("column {name:?} is {data_type}, which no field can hold"))
                    .or_set("fields", "A,B,C", "to leave it out")
            })?;
        Ok(Field::new(self.name(), ty, true))
    }
}

/// The columns of an input, and what its rows so far say of each.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// In order of first appearance.
    pub(crate) columns: Vec<Finding>,
    pub(crate) habits: Habits,
    rows: u64,
}

impl Survey {
    /// Looks at rows that have been [`Rows::refined`].
    pub fn of(rows: &Rows, options: &SaveOptions) -> Result<Self> {
        let symbol = options.symbol_source(&names_of(&rows.batch)).ok();
        let mut columns = Vec::new();
        for (field, column) in rows.batch.schema_ref().fields().iter().zip(rows.batch.columns()) {
            let is_symbol = symbol.as_ref().and_then(|it| it.column()) == Some(field.name());
            let finding = Finding::of(field, column, rows.habits, is_symbol)?;
            // A field of JSON that only the unwanted rows had is no column.
            let is_absent = rows.habits.syntax == Syntax::Json
                && rows.filtered > 0
                && (rows.is_empty() || (finding.evidence.lengths.is_none() && !is_symbol));
            columns.extend((!is_absent).then_some(finding));
        }
        Ok(Self { columns, habits: rows.habits, rows: (rows.len() - rows.misfits.len()) as u64 })
    }

    /// Adds what later rows say.
    pub fn merge(&mut self, other: Self) -> Result<()> {
        if self.columns.is_empty() {
            self.habits = other.habits;
        }
        self.rows += other.rows;
        // Files may differ in the letter case of their headers; fields of JSON are told apart by it.
        let key = |finding: &Finding| match other.habits.syntax {
            Syntax::Json => finding.name().to_owned(),
            _ => finding.name().to_lowercase(),
        };
        let known: HashMap<String, usize> = self.columns.iter().map(key).zip(0..).collect();
        for (position, finding) in other.columns.into_iter().enumerate() {
            let place = match self.columns.get(position) {
                Some(own) if own.name() == finding.name() => Some(position),
                _ => known.get(&key(&finding)).copied(),
            };
            match place {
                Some(place) => self.columns[place].merge(finding),
                None => self.columns.push(finding),
            }
        }
        Ok(limits::FIELDS.check(self.columns.len().saturating_sub(2))?)
    }

    /// Whether it has seen a row that could be split into cells.
    pub fn has_rows(&self) -> bool {
        self.rows > 0
    }

    /// Whether it has seen any column.
    pub fn has_columns(&self) -> bool {
        !self.columns.is_empty()
    }

    /// Whether a row may lack any column, as in JSON.
    pub fn is_sparse(&self) -> bool {
        self.habits.syntax == Syntax::Json
    }

    /// The names of the columns.
    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(Finding::name).collect()
    }
}
