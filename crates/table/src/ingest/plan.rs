//! How each column of the input becomes a column with the type of its field.

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::{DataType, Field as ArrowField};
use ticksnap::{Field, FieldType, Number, Schema, TICK_TIME};

use super::convert::{check_room, typed_column};
use super::evidence::{Evidence, Fact};
use super::judge::Judge;
use super::names::Hint;
use super::options::SaveOptions;
use super::rows::Rows;
use super::survey::{Finding, Survey};
use super::tick_time;
use crate::roles::{SymbolSource, find_column};
use crate::text::cells::{Cells, Syntax, is_cells, quote};
use crate::text::column::{Style, read_column, read_joined_times, strings};
use crate::text::spelling::DecimalMark;
use crate::types::{arrow_field, arrow_type, batch_of, names_of, roomy_string};
use crate::{Action, Misfit, Problem, RecordBatch, Result};

/// What the columns are wanted for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Purpose<'a> {
    /// Fields whose types the columns of the same names must have.
    pub known: Option<&'a Schema>,
    /// Whether those are the fields of a snapshot that exists.
    pub is_stored: bool,
    /// Which of them are text only for want of any value.
    pub blank: &'a [String],
    /// Whether rows that nobody has seen yet will have to do with these types.
    pub is_open_ended: bool,
    /// Whether a column with a type is passed on as it is, since it will not be stored.
    pub keeps_types: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Symbol,
    Time,
    /// With the type that the user gave it.
    Declared,
    Field,
    /// Text for want of any value so far. A value is a misfit, so that the plan is made again.
    Undecided,
    /// The same in a snapshot that exists, where only a price is refused.
    StoredBlank,
    Kept,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    /// The input's column, or for a time perhaps two.
    pub sources: Vec<String>,
    pub field: Field,
    pub style: Style,
    pub role: Role,
    /// Whether the rows so far had a decimal mark, or dates, whose reading later rows must keep to.
    pub is_committed: bool,
}

/// How rows are read. Making one is where every question is asked.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(crate) columns: Vec<Column>,
    /// Where the symbol comes from.
    pub symbol: SymbolSource,
    /// Whether a column that it does not know is a fault, rather than one that was left out.
    takes_all: bool,
    is_stored: bool,
    /// Whether more of the input could change how the rows so far are read.
    pub is_provisional: bool,
    /// What was decided that the user might not expect.
    pub notes: Vec<String>,
}

impl Plan {
    /// Fails with [`crate::Error::Ambiguous`] if the input could be read in two ways.
    pub fn new(survey: &Survey, options: &SaveOptions, purpose: Purpose) -> Result<Self> {
        let names = survey.names();
        let symbol = options.symbol_source(&names)?;
        let symbol_at =
            symbol.column().map(|name| find_column(&names, name, "symbol")).transpose()?;
        let time =
            tick_time::columns(survey, options, purpose.known.filter(|_| purpose.is_stored))?;
        let given = given_fields(&names, options, purpose)?;
        let mut wanted: Vec<usize> = match &options.fields {
            None => (0..names.len()).collect(),
            Some(fields) => fields
                .iter()
                .map(|name| options.find(&names, name, "fields"))
                .collect::<Result<_>>()?,
        };
        for required in symbol_at.into_iter().chain(time.first().copied()) {
            wanted.extend((!wanted.contains(&required)).then_some(required));
        }
        wanted.retain(|index| time.get(1) != Some(index));

        let witnesses = wanted.iter().map(|&index| {
            (&survey.columns[index], given[index].as_ref().map(|(field, _)| field.ty))
        });
        let judge = Judge::new(witnesses, survey.habits, &options.spelling);
        let titles = survey.habits.title_lines;
        let mut plan = Self {
            columns: Vec::new(),
            symbol,
            takes_all: options.fields.is_none(),
            is_stored: purpose.is_stored,
            is_provisional: false,
            notes: Vec::from_iter(
                (titles > 0).then(|| format!("passed over {titles} line(s) above the header")),
            ),
        };
        for index in wanted {
            let finding = &survey.columns[index];
            let text = Field::new(finding.name(), roomy_string(0), true);
            let mut column = Column::new(text, Role::Field, options);
            if time.first() == Some(&index) {
                let parts: Vec<&Finding> = time.iter().map(|&part| &survey.columns[part]).collect();
                plan.is_provisional |= column.plan_time(&parts, &judge, options)?;
            } else if symbol_at == Some(index) {
                column.role = Role::Symbol;
            } else if given[index].is_none() && is_only_an_object(finding, &names) {
                continue;
            } else {
                let given = given[index].clone();
                plan.is_provisional |=
                    column.plan_field(finding, given, &judge, survey, purpose)?;
            }
            plan.columns.push(column);
        }
        // Rows of JSON leave out what they have no value for.
        for field in purpose.known.iter().filter(|_| survey.is_sparse()).flat_map(|it| it.fields())
        {
            if find_column(&names, &field.name, "column").is_err() {
                let role = role_of_known(field, purpose);
                plan.columns.push(Column::new(field.clone(), role, options));
            }
        }
        Ok(plan)
    }

    /// The name of the converted column with the time, unless that is the time of writing.
    pub fn time_column(&self) -> Option<&str> {
        let time = self.columns.iter().find(|column| column.role == Role::Time);
        time.map(|column| column.field.name.as_str())
    }

    /// The columns that are stored as fields.
    pub(crate) fn fields(&self) -> impl Iterator<Item = &Field> {
        let is_field = |column: &&Column| !matches!(column.role, Role::Symbol | Role::Time);
        self.columns.iter().filter(is_field).map(|column| &column.field)
    }

    /// Whether no value of a column of this type could turn out to be bad, nulls apart.
    pub fn takes_as_it_is(&self, name: &str, data_type: &DataType) -> bool {
        self.columns.iter().filter(|column| column.sources.iter().any(|it| it == name)).all(
            |column| match (&column.role, data_type) {
                (Role::Symbol, _) => true,
                (Role::Time, DataType::Timestamp(_, zone)) => {
                    column.sources.len() == 1 && (zone.is_some() || column.style.clock.is_utc())
                }
                (Role::Field, _) => column.style.clock.is_utc() && column.field.nullable,
                _ => false,
            },
        )
    }

    /// The rows that are not bad, with their types, and what is wrong with the others.
    pub fn good_rows(&self, rows: &Rows) -> Result<(RecordBatch, Vec<Misfit>)> {
        let (converted, misfits) = self.convert(rows)?;
        let mut is_good = vec![true; rows.len()];
        misfits.iter().for_each(|misfit| is_good[misfit.row] = false);
        Ok((arrow_select::filter::filter_record_batch(&converted, &is_good.into())?, misfits))
    }

    /// The rows with their types, and those that are bad: in order, each once.
    pub(crate) fn convert(&self, rows: &Rows) -> Result<(RecordBatch, Vec<Misfit>)> {
        let (names, is_sparse) = (names_of(&rows.batch), rows.habits.syntax == Syntax::Json);
        let mut is_used = vec![false; names.len()];
        let (mut converted, mut misfits) = (Vec::new(), rows.misfits.clone());
        for column in &self.columns {
            let find = |name: &String| match is_sparse {
                true => names.iter().position(|known| known == name),
                false => find_column(&names, name, "column").ok(),
            };
            let places: Option<Vec<usize>> = column.sources.iter().map(find).collect();
            places.iter().flatten().for_each(|&place| is_used[place] = true);
            let array = match places {
                Some(places) => self.read(column, rows, &places, &mut misfits)?,
                None if is_sparse || !matches!(column.role, Role::Symbol | Role::Time) => {
                    new_null_array(&arrow_type(column.field.ty), rows.len())
                }
                None => {
                    let (place, name) = (rows.origin.place(0), &column.sources[0]);
                    let cause =
                        format!("{place}, there is no column {name:?}, as there was before");
                    return Err(Problem::new(cause).into());
                }
            };
            let field = match column.role {
                Role::Symbol | Role::Time | Role::Kept => {
                    ArrowField::new(&column.field.name, array.data_type().clone(), true)
                }
                _ => arrow_field(&column.field).with_data_type(array.data_type().clone()),
            };
            converted.push((field, array));
        }
        // What a source found wrong with a column that nobody wants does not matter.
        let is_wanted =
            |name: &String| names.iter().zip(&is_used).any(|(it, used)| it == name && *used);
        let mut own = 0..rows.misfits.len();
        misfits.retain(|it| own.next().is_none() || it.column.as_ref().is_none_or(is_wanted));
        for place in (0..names.len()).filter(|&place| self.takes_all && !is_used[place]) {
            let cells = Cells::of(rows.batch.column(place), rows.habits)?;
            let problem = Problem::new("the snapshot has no such field")
                .or_set("fields", "A,B,C", "to choose the columns")
                .or(Action::Alter(names[place].into(), "TYPE".into()), "to add it");
            let filled =
                (0..).zip(cells.iter()).filter(|(_, cell)| !cell.of(&cells.text).is_empty());
            misfits
                .extend(filled.map(|(row, _)| Misfit::of_plan(row, names[place], problem.clone())));
        }
        put_in_order(&mut misfits);
        Ok((batch_of(converted, rows.len())?, misfits))
    }

    fn read(
        &self,
        column: &Column,
        rows: &Rows,
        places: &[usize],
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        let Column { field, style, role, .. } = column;
        let (source, first_misfit) = (rows.batch.column(places[0]), misfits.len());
        let cells = |place: usize| Cells::of(rows.batch.column(place), rows.habits);
        let is_text = is_cells(source.data_type());
        let array = match (role, places) {
            (Role::Symbol | Role::Kept, _) if !is_text => return Ok(source.clone()),
            (Role::Symbol, _) => return strings(&cells(places[0])?, &field.name, true, misfits),
            (_, &[date, clock]) => {
                let parts = [&cells(date)?, &cells(clock)?];
                read_joined_times(parts, &field.name, style.clock.clone(), misfits)
            }
            _ if is_text => read_column(&cells(places[0])?, field, style, misfits)?,
            _ => typed_column(source, field, style, *role == Role::Declared, misfits)?,
        };
        check_room(&array, field, misfits);
        if is_text && matches!(role, Role::Undecided | Role::StoredBlank) {
            refuse_values(column, &cells(places[0])?, misfits);
        }
        let needs_remedy =
            |misfit: &&mut Misfit| misfit.is_of_plan && misfit.problem.remedies.is_empty();
        for misfit in misfits[first_misfit..].iter_mut().filter(needs_remedy) {
            misfit.problem.remedies.push(self.remedy(column));
        }
        Ok(array)
    }

    fn remedy(&self, column: &Column) -> (Action, &'static str) {
        let (name, ty) = (column.field.name.clone(), "TYPE".into());
        match column.role {
            Role::Time => (Action::Set("time_format", "FORMAT".into()), "to describe the time"),
            _ if self.is_stored => (Action::Alter(name, ty), "to give the field another type"),
            _ => (Action::Declare(name, ty), "to give the field another type"),
        }
    }
}

/// Sorts misfits by their rows, and keeps the first of each row.
pub(crate) fn put_in_order(misfits: &mut Vec<Misfit>) {
    misfits.sort_by_key(|misfit| misfit.row);
    misfits.dedup_by_key(|misfit| misfit.row);
}

/// For each column, its field and role, if its type is not to be inferred.
fn given_fields(
    names: &[&str],
    options: &SaveOptions,
    purpose: Purpose,
) -> Result<Vec<Option<(Field, Role)>>> {
    let mut given = vec![None; names.len()];
    for field in purpose.known.iter().flat_map(|schema| schema.fields()) {
        if let Ok(index) = find_column(names, &field.name, "column") {
            given[index] = Some((field.clone(), role_of_known(field, purpose)));
        }
    }
    for declared in &options.types {
        let index = options.find(names, &declared.name, "types")?;
        let field = match given[index].take() {
            Some((known, _)) if known.ty != declared.ty => {
                let (name, ty) = (&known.name, declared.ty);
                let cause =
                    format!("{name:?} is declared as {ty}, but the snapshot has {}", known.ty);
                let alter = Action::Alter(name.clone(), ty.to_string());
                return Err(Problem::new(cause).or(alter, "first").into());
            }
            Some((known, _)) => known,
            None => Field { name: names[index].into(), ..declared.clone() },
        };
        given[index] = Some((field, Role::Declared));
    }
    Ok(given)
}

fn role_of_known(field: &Field, purpose: Purpose) -> Role {
    if purpose.blank.contains(&field.name) { Role::StoredBlank } else { Role::Field }
}

/// A field of JSON that is null in some rows and an object in others.
fn is_only_an_object(finding: &Finding, names: &[&str]) -> bool {
    let is_inner =
        |other: &&str| other.strip_prefix(finding.name()).is_some_and(|it| it.starts_with('.'));
    finding.is_text() && finding.evidence.lengths.is_none() && names.iter().any(is_inner)
}

/// A column that is text only for want of a value must not take prices as text.
fn refuse_values(column: &Column, cells: &Cells, misfits: &mut Vec<Misfit>) {
    let Field { name, ty, .. } = &column.field;
    if column.role == Role::StoredBlank {
        let evidence = Evidence::gather(cells);
        let is_price = |mark| {
            evidence.digits(mark).has_fraction
                && 2 * evidence.numbers(mark) > evidence.count(Fact::Value)
        };
        if evidence.has(Fact::Text)
            || !(is_price(DecimalMark::Point) || is_price(DecimalMark::Comma))
        {
            return;
        }
    }
    for (row, cell) in cells.iter().enumerate() {
        let Some(content) = cells.value(cell) else { continue };
        let problem =
            Problem::new("would be stored as text, since the field has had no value to go by")
                .or(Action::Alter(name.clone(), "f64".into()), "if it holds prices")
                .or_declare(name, ty, "if it is text");
        misfits.push(Misfit::of_plan(row, name, problem.about(quote(content))));
    }
}

impl Column {
    fn new(field: Field, role: Role, options: &SaveOptions) -> Self {
        let (sources, style) = (vec![field.name.clone()], Style::plain(&options.spelling));
        Self { sources, field, style, role, is_committed: false }
    }

    /// Says whether the reading is provisional.
    fn plan_time(
        &mut self,
        parts: &[&Finding],
        judge: &Judge,
        options: &SaveOptions,
    ) -> Result<bool> {
        let (clock, is_provisional) = tick_time::clock(parts, judge, options)?;
        let name = if let [only] = parts { only.name() } else { TICK_TIME };
        self.field = Field::new(name, FieldType::Timestamp, true);
        self.sources = parts.iter().map(|part| part.name().into()).collect();
        self.is_committed = clock.order.is_some() || clock.packed_width.is_some();
        self.style.clock = clock;
        self.role = Role::Time;
        Ok(is_provisional)
    }

    /// Says whether the reading is provisional.
    fn plan_field(
        &mut self,
        finding: &Finding,
        given: Option<(Field, Role)>,
        judge: &Judge,
        survey: &Survey,
        purpose: Purpose,
    ) -> Result<bool> {
        let given_type = given.as_ref().map(|(field, _)| field.ty);
        let is_parsed = finding.is_text()
            || (finding.value_type().is_string()
                && given.as_ref().is_some_and(|(field, role)| {
                    *role == Role::Declared
                        || matches!(field.ty, FieldType::Timestamp | FieldType::Date)
                }));
        let mut is_provisional = false;
        if is_parsed {
            let verdict = judge.verdict(finding, given_type)?;
            let has_marks = finding.evidence.numbers(verdict.style.notation.mark)
                > finding.evidence.count(Fact::Unmarked);
            self.is_committed = has_marks || verdict.style.clock.order.is_some();
            is_provisional = verdict.is_provisional;
            self.field.ty = verdict.ty;
            self.style = verdict.style;
        }
        let is_price = finding.hint == Hint::Price && survey.has_rows();
        let float = FieldType::Number(Number::F64);
        match given {
            Some((field, role)) => {
                self.style.notation.takes_codes |= role == Role::Declared;
                (self.field, self.role) = (field, role);
            }
            None if purpose.keeps_types && !finding.is_text() => self.role = Role::Kept,
            None if finding.is_blank() && is_price => self.field.ty = float,
            None if finding.is_blank() => self.role = Role::Undecided,
            None if !finding.is_text() => self.field = finding.typed_field()?,
            // A price that has been whole so far will not stay so.
            None if purpose.is_open_ended
                && is_price
                && self.field.ty == FieldType::Number(Number::I64)
                && finding.evidence.range.is_none_or(|(low, high)| high.max(-low) < 1e15) =>
            {
                self.field.ty = float;
            }
            None => {}
        }
        Ok(is_provisional)
    }
}
