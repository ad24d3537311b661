//! How each column of the input becomes a column of a batch.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{DataType, Field as ArrowField, Schema as ArrowSchema, SchemaRef};
use ticksnap::{Field, FieldType, TICK_TIME};
use ticksnap_table::{
    Misfit, Roles, SymbolSource, TimeSource, Values, arrow_field, column_of, find_column,
    infer_field, timestamp_type,
};

use crate::survey::{Finding, Survey};
use crate::table::{Body, Table};
use crate::text::{Cells, Clockwork, Conventions, Evidence, Style, read_column, read_times};
use crate::{Batch, Error, Purpose, ReadOptions, Result};

#[derive(Clone, Debug)]
enum Reading {
    /// From text, or from a typed column by way of text.
    Parsed(Field, Style),
    /// As it is, or exactly converted to a declared type.
    Typed(Option<Field>),
    Time(Style),
}

/// The columns that reading an input will give.
#[derive(Clone, Debug)]
pub struct Plan {
    schema: SchemaRef,
    /// For each column of the schema, the input's columns that make it.
    columns: Vec<(Vec<String>, Reading)>,
    /// The length of the longest value of each.
    pub(crate) longest: Vec<usize>,
    /// Whether a column that it does not know is an error, rather than one that was left out.
    takes_all: bool,
    /// Which columns are the symbol and the time.
    pub roles: Roles,
    /// What was decided that the user might not expect.
    pub notes: Vec<String>,
    /// Whether more of the input could change how the rows so far are read.
    pub(crate) is_guess: bool,
}

impl Plan {
    pub(crate) fn new(survey: &Survey, options: &ReadOptions, purpose: &Purpose) -> Result<Self> {
        let names = survey.names();
        let find = |name: &str, option| find_column(&names, options.new_name(name), option);
        let symbol_field = purpose.symbol_name_field.map(|name| options.new_name(name));
        let symbol = SymbolSource::find(&names, symbol_field, purpose.symbol)?;
        let (time, time_parts) = time_columns(&names, options, purpose, survey.habits.is_dbn)?;
        let declared = options
            .types
            .iter()
            .map(|field| Ok((find(&field.name, "types")?, field)))
            .collect::<Result<Vec<_>>>()?;

        let mut wanted: Vec<usize> = match &options.fields {
            None => (0..names.len()).collect(),
            Some(fields) => {
                fields.iter().map(|name| find(name, "fields")).collect::<Result<_, _>>()?
            }
        };
        let required = symbol
            .column()
            .map(|name| find(name, "symbol_name_field"))
            .transpose()?
            .into_iter()
            .chain(time_parts.first().copied());
        wanted.extend(required.filter(|column| !wanted.contains(column)).collect::<Vec<_>>());
        wanted.retain(|column| !time_parts.iter().skip(1).any(|part| part == column));

        let evidence: Vec<&Evidence> = survey
            .columns
            .iter()
            .filter_map(|(_, finding)| {
                if let Finding::Text(evidence) = finding { Some(&**evidence) } else { None }
            })
            .collect();
        let conventions = Conventions::of(&evidence, survey.habits);
        let mut plan = Self {
            schema: Arc::new(ArrowSchema::empty()),
            columns: Vec::new(),
            longest: Vec::new(),
            takes_all: options.fields.is_none(),
            roles: Roles { symbol, time },
            notes: Vec::from_iter((survey.habits.title_lines > 0).then(|| {
                format!("passed over {} line(s) above the header", survey.habits.title_lines)
            })),
            is_guess: false,
        };
        let mut fields = Vec::new();
        for index in wanted {
            let (name, finding) = &survey.columns[index];
            let declared = declared
                .iter()
                .find(|(column, _)| *column == index)
                .map(|(_, field)| Field { name: name.clone(), ..(*field).clone() });
            let known = purpose.known.and_then(|schema| {
                let stored: Vec<&str> =
                    schema.fields().iter().map(|field| field.name.as_str()).collect();
                find_column(&stored, name, "column")
                    .ok()
                    .map(|found| Field { name: name.clone(), ..schema.fields()[found].clone() })
            });
            if let (Some(declared), Some(known)) = (&declared, &known)
                && declared.ty != known.ty
            {
                return Err(ticksnap::Error::OptionMismatch {
                    option: "the type in --types",
                    given: format!("{name}={}", declared.ty),
                    stored: known.ty.to_string(),
                }
                .into());
            }
            let style = |ty| match finding {
                Finding::Text(evidence) => conventions.style(name, evidence, ty, options),
                Finding::Typed { .. } => Ok(Style::plain(options)),
            };
            let text = FieldType::String(1);
            let (field, reading) = match finding {
                _ if time_parts.first() == Some(&index) => {
                    let mut style = style(options.time_format.as_ref().map(|_| text))?;
                    style.clockwork = Clockwork::new(options, style.clockwork.order, true);
                    (
                        ArrowField::new(
                            plan.roles.time.column().unwrap_or(name),
                            timestamp_type(),
                            true,
                        ),
                        Reading::Time(style),
                    )
                }
                Finding::Text(_) if plan.roles.symbol.column() == Some(name) => (
                    ArrowField::new(name, DataType::Utf8, true),
                    Reading::Parsed(Field::new(name, text, true), Style::plain(options)),
                ),
                Finding::Text(evidence) => {
                    let given = known.or(declared.clone());
                    // A field of JSON that is null in some rows and an object in others.
                    if given.is_none()
                        && evidence.is_empty()
                        && names.iter().any(|other| {
                            other.strip_prefix(name).is_some_and(|rest| rest.starts_with('.'))
                        })
                    {
                        continue;
                    }
                    let mut style = style(given.as_ref().map(|field| field.ty))?;
                    style.notation.leading_zeros = declared.is_some();
                    plan.is_guess |= style.is_guess;
                    let field = given.unwrap_or_else(|| plan.infer(name, evidence, &style, survey));
                    (arrow_field(&field), Reading::Parsed(field, style))
                }
                Finding::Typed { field, .. } => {
                    typed(field.as_ref().clone().with_name(name), declared, options)?
                }
            };
            let sources =
                if matches!(reading, Reading::Time(_)) { time_parts.clone() } else { vec![index] };
            plan.columns
                .push((sources.iter().map(|&column| names[column].into()).collect(), reading));
            plan.longest.push(if let Finding::Typed { longest, .. } = finding {
                *longest
            } else {
                0
            });
            fields.push(field);
        }
        // Rows of JSON leave out what they have no value for.
        for field in purpose
            .known
            .iter()
            .flat_map(|schema| schema.fields())
            .filter(|_| survey.habits.is_sparse)
        {
            if find(&field.name, "column").is_err() {
                plan.columns.push((
                    vec![field.name.clone()],
                    Reading::Parsed(field.clone(), Style::plain(options)),
                ));
                plan.longest.push(0);
                fields.push(arrow_field(field));
            }
        }
        Ok(Self { schema: Arc::new(ArrowSchema::new(fields)), ..plan })
    }

    fn infer(&mut self, name: &str, evidence: &Evidence, style: &Style, survey: &Survey) -> Field {
        let ty = evidence.ty(style, survey.habits);
        if let (FieldType::String(_), Some(value), false) =
            (ty, evidence.odd_one_out(), survey.habits.is_own_output)
        {
            self.notes.push(format!("column {name:?} is mostly numbers, but is kept as text because of {value}; --types {name}=f64 would make that a bad row"));
        }
        Field::new(name, ty, true)
    }

    /// Whether no cell has to be parsed or converted, and so none can turn out to be bad.
    pub(crate) fn converts_nothing(&self, type_of: impl Fn(&str) -> Option<DataType>) -> bool {
        self.columns.iter().all(|(sources, reading)| match (reading, &sources[..]) {
            (Reading::Typed(None), _) => true,
            (Reading::Time(style), [only]) => {
                type_of(only).is_some_and(|data_type| is_instant(&data_type, style))
            }
            _ => false,
        })
    }

    /// The schema of its batches.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub(crate) fn batch(&self, mut table: Table) -> Result<Batch> {
        let (names, mut misfits) = (table.names(), Vec::new());
        let mut used = vec![false; names.len()];
        let mut arrays = Vec::new();
        for ((sources, reading), field) in self.columns.iter().zip(self.schema.fields()) {
            let find = |name: &String| match table.habits().is_sparse {
                true => names.iter().position(|known| known == name),
                false => find_column(&names, name, "column").ok(),
            };
            let sources: Option<Vec<usize>> = sources.iter().map(find).collect();
            sources.iter().flatten().for_each(|&column| used[column] = true);
            arrays.push(match sources {
                None if !table.habits().is_sparse && !self.roles.is_field(field.name()) => {
                    return Err(Error::in_file(
                        &table.origin.file,
                        format!("it has no column {:?}, as the first file has", field.name()),
                    ));
                }
                None => new_null_array(field.data_type(), table.rows()),
                Some(sources) => read(&table, &sources, reading, field, &mut misfits)?,
            });
        }
        for column in (0..names.len()).filter(|&column| self.takes_all && !used[column]) {
            let reason = "the earlier rows had no such column; choose the columns with --fields, or add it with `ticksnap alter`";
            let filled = |cells: Cells| {
                cells
                    .iter()
                    .enumerate()
                    .filter(|(_, cell)| !cell.is_empty())
                    .map(|(row, _)| Misfit::of_type(row, names[column], reason))
                    .collect::<Vec<_>>()
            };
            misfits.extend(table.with_cells(column, filled)?);
        }
        // Files may differ in how they lay out the same values.
        let fields =
            self.schema.fields().iter().zip(&arrays).map(|(field, array): (_, &ArrayRef)| {
                field.as_ref().clone().with_data_type(array.data_type().clone())
            });
        let schema = Arc::new(ArrowSchema::new(fields.collect::<Vec<_>>()));
        let rows = RecordBatch::try_new_with_options(
            schema,
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(table.rows())),
        )?;
        let mut batch = Batch {
            rows,
            misfits: std::mem::take(&mut table.misfits),
            filtered: table.filtered,
            origin: table.origin,
        };
        batch.add_misfits(misfits);
        Ok(batch)
    }
}

/// The time's source, and the one or more columns that it is made from.
fn time_columns(
    names: &[&str],
    options: &ReadOptions,
    purpose: &Purpose,
    is_dbn: bool,
) -> Result<(TimeSource, Vec<usize>)> {
    let find = |name: &str| find_column(names, options.new_name(name.trim()), "time_field");
    let given =
        purpose.time_field.or(is_dbn.then_some("ts_event")).map(|name| options.new_name(name));
    if let Some(parts) = given.filter(|given| given.contains(',') && find(given).is_err()) {
        return Ok((
            TimeSource::Column(TICK_TIME.into()),
            parts.split(',').map(find).collect::<Result<_, _>>()?,
        ));
    }
    let time = TimeSource::find(names, given)?;
    if time == TimeSource::NowByDefault && (options.time_format.is_some() || options.date.is_some())
    {
        return Err(Error::invalid(
            "time_field",
            "--time-format and --date describe a column; name it with time_field",
        ));
    }
    let parts = Vec::from_iter(
        time.column().map(|name| find_column(names, name, "time_field")).transpose()?,
    );
    Ok((time, parts))
}

fn typed(
    field: ArrowField,
    declared: Option<Field>,
    options: &ReadOptions,
) -> Result<(ArrowField, Reading)> {
    let is_local =
        matches!(field.data_type(), DataType::Timestamp(_, None)) && options.timezone.is_some();
    let is_text = |ty| matches!(ty, FieldType::String(_));
    let own = infer_field(&field, 0).ok().map(|own| own.ty);
    Ok(
        match declared
            .or_else(|| is_local.then(|| Field::new(field.name(), FieldType::Timestamp, true)))
        {
            None => (field.with_nullable(true), Reading::Typed(None)),
            Some(declared) if is_local || own.is_none_or(is_text) || is_text(declared.ty) => {
                (arrow_field(&declared), Reading::Parsed(declared, Style::plain(options)))
            }
            Some(declared) => (arrow_field(&declared), Reading::Typed(Some(declared))),
        },
    )
}

fn read(
    table: &Table,
    sources: &[usize],
    reading: &Reading,
    output: &ArrowField,
    misfits: &mut Vec<Misfit>,
) -> Result<ArrayRef> {
    let typed =
        if let Body::Typed(columns) = &table.body { Some(&columns[sources[0]].1) } else { None };
    match (reading, typed, sources) {
        (Reading::Parsed(field, style), ..) => {
            table.with_cells(sources[0], |cells| read_column(cells, field, style, misfits))?
        }
        (Reading::Typed(_), None, _) => Err(Error::in_file(
            &table.origin.file,
            "it is text, but the first file has types; load them one after another",
        )),
        (Reading::Typed(None), Some(column), _) => Ok(column.clone()),
        (Reading::Typed(Some(field)), Some(column), _) => {
            let (values, probe, mut record) = (
                Values::new(&field.name, column)?,
                Field::new("", field.ty, true),
                vec![0; field.ty.size() + 1],
            );
            let checked = |row| match probe.set(&mut record, &values.get(row)) {
                Ok(()) => values.get(row),
                Err(_) => {
                    misfits.push(Misfit::of_type(
                        row,
                        &field.name,
                        format!("{} does not fit {} exactly", values.get(row), field.ty),
                    ));
                    ticksnap::Value::Null
                }
            };
            Ok(column_of(field, (0..column.len()).map(checked))?)
        }
        (Reading::Time(style), Some(column), [_]) if is_instant(column.data_type(), style) => {
            Ok(column.clone())
        }
        (Reading::Time(style), _, [only]) => {
            table.with_cells(*only, |cells| read_times(&[cells], output.name(), style, misfits))?
        }
        (Reading::Time(style), _, [date, time]) => table.with_cells(*date, |date| {
            table.with_cells(*time, |time| read_times(&[date, time], output.name(), style, misfits))
        })??,
        (Reading::Time(_), ..) => {
            Err(Error::invalid("time_field", "it names one column, or two: a date and a time"))
        }
    }
}

/// Whether a column's times need no zone from the user.
fn is_instant(data_type: &DataType, style: &Style) -> bool {
    matches!(data_type, DataType::Timestamp(_, zone) if zone.is_some() || style.clockwork.is_utc())
}
