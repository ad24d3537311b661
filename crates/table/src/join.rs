//! Pairing the rows of a table with stored ticks: `join_with_snapshot`.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_select::concat::concat;
use arrow_select::take::take;
use foldhash::HashMap;
use ticksnap::{Field, FieldType, Reader, Selection, TICK_TIME, Value};

use crate::ingest::times;
use crate::parallel::{PART, in_parallel};
use crate::types::{arrow_field, batch_of, columns_of, declared_field, repeated_name, type_for};
use crate::{
    Decoder, Error, Problem, Result, Spelling, SymbolSource, Symbols, Values, column_of,
    find_column, select,
};

/// How a table is joined with a snapshot.
#[derive(Clone, Debug, Default)]
pub struct JoinOptions {
    /// The input's column with the bare symbol.
    pub symbol_name_field: Option<String>,
    /// One bare symbol for all rows.
    pub symbol: Option<String>,
    /// Pairs a row only with the ticks of its group. These must be the `group_by` fields.
    pub join_keys: Vec<String>,
    /// Put before the name of each column from the snapshot.
    pub prefix_for_output_ticks: String,
    /// The snapshot's columns to add. The default is its fields and `TICK_TIME`.
    pub snapshot_fields: Option<Vec<String>>,
    /// Keeps rows that have no tick, with these values and otherwise nulls.
    pub default_fields_for_outer_join: Option<Vec<(String, Value<'static>)>>,
    /// Pairs a row with only the last so many ticks of each series.
    pub last: Option<usize>,
    /// The input's column with a time: only ticks not after it count, and `last` defaults to 1.
    pub as_of: Option<String>,
    /// How the times in that column are spelt.
    pub spelling: Spelling,
    /// Whether the database was named outright, which wins over that of a `DB::SYMBOL` in the input.
    pub is_database_given: bool,
}

/// One cut of a snapshot, ready to be joined with any number of batches.
pub struct Join {
    options: JoinOptions,
    /// The columns to add. For an outer join, the last row has the defaults.
    stored: RecordBatch,
    /// By symbol, a range of `series`.
    symbols: HashMap<Box<str>, Range<u32>>,
    series: Vec<Series>,
    /// The time of each row of `stored`. For `as_of`, the rows of a series are sorted by it.
    times: Vec<i64>,
    source: Option<Reader>,
}

struct Series {
    group: Box<[u8]>,
    rows: Range<u32>,
}

impl Join {
    /// Takes the cut. `source` is `None` for a snapshot whose absence is allowed.
    pub fn new(source: Option<&Reader>, mut options: JoinOptions) -> Result<Self> {
        if options.last == Some(0) {
            return Err(Error::invalid("last", "it must be at least 1"));
        }
        options.last = options.last.or(options.as_of.as_ref().map(|_| 1));
        let (mut symbols, mut series, mut times) = (HashMap::default(), Vec::new(), Vec::new());
        let stored = match source {
            None => absent_columns(&options)?,
            Some(source) => {
                options.join_keys = in_stored_order(&options.join_keys, &source.spec().group_by)?;
                let selection = options
                    .symbol
                    .as_ref()
                    .map_or_else(Selection::all, |symbol| Selection::of([symbol]));
                let cut = source.cut_of(
                    &selection,
                    options.last.filter(|_| options.as_of.is_none()).unwrap_or(usize::MAX),
                )?;
                let (count, mut ticks) = (cut.series().count(), Vec::with_capacity(cut.len()));
                symbols.reserve(count);
                series.reserve(count);
                for one in cut.series() {
                    let (start, index) = (ticks.len(), series.len() as u32);
                    ticks.extend(one.raw().map(|tick| (one.symbol(), tick)));
                    if options.as_of.is_some() {
                        ticks[start..].sort_by_key(|(_, tick)| tick.time);
                    }
                    ticksnap::limits::Limit::new(
                        "the number of ticks in a join",
                        u64::from(u32::MAX) - 1,
                    )
                    .check(ticks.len())?;
                    series.push(Series {
                        group: one.key().group.into(),
                        rows: start as u32..ticks.len() as u32,
                    });
                    symbols.entry(one.symbol().into()).or_insert(index..index).end += 1;
                }
                let all = Decoder::new(cut.schema()).batch(ticks)?;
                times = all
                    .column(all.num_columns() - 1)
                    .as_primitive::<TimestampNanosecondType>()
                    .values()
                    .to_vec();
                let fields = all.project(&Vec::from_iter(1..all.num_columns()))?;
                options
                    .snapshot_fields
                    .as_ref()
                    .map_or(Ok(fields.clone()), |names| select(&fields, names, "snapshot_fields"))?
            }
        };
        Ok(Self {
            stored: with_defaults(&stored, &options)?,
            options,
            symbols,
            series,
            times,
            source: source.cloned(),
        })
    }

    /// Joins a whole table, on every core. The parts of the result are in the input's order.
    pub fn apply_all(&self, batches: &[RecordBatch]) -> Result<Vec<RecordBatch>> {
        in_parallel(batches, PART, |_, part| self.apply(part))
    }

    /// The input's columns and then the snapshot's, in the input's order.
    pub fn apply(&self, input: &RecordBatch) -> Result<RecordBatch> {
        let fields = input.schema_ref().fields().iter().chain(self.stored.schema_ref().fields());
        if let Some(name) = repeated_name(fields.map(|field| field.name())) {
            let reason = format!(
                "two columns would be named {name:?}; set prefix_for_output_ticks, or leave it out of snapshot_fields"
            );
            return Err(Error::invalid("join", reason));
        }
        let (left, right) = self.pair(input)?;
        let (left, right) = (left.map(UInt32Array::from), UInt32Array::from(right));
        let pick = |batch, rows: Option<&UInt32Array>| -> Result<Vec<_>> {
            columns_of(batch)
                .map(|(field, column)| {
                    Ok((field, rows.map_or(Ok(column.clone()), |rows| take(&column, rows, None))?))
                })
                .collect()
        };
        batch_of(
            [pick(input, left.as_ref())?, pick(&self.stored, Some(&right))?].concat(),
            right.len(),
        )
    }

    /// The rows of the input and of `stored` that make each row of the result. The first is `None`
    /// if each row of the input comes once, so that its columns need no copy.
    fn pair(&self, input: &RecordBatch) -> Result<(Option<Vec<u32>>, Vec<u32>)> {
        let names: Vec<&str> =
            input.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
        let column =
            |name: &str, option| find_column(&names, name, option).map(|index| input.column(index));
        let symbols = match SymbolSource::find(
            &names,
            self.options.symbol_name_field.as_deref(),
            self.options.symbol.as_deref(),
        )? {
            SymbolSource::Column(name) => Symbols::new(&name, column(&name, "symbol_name_field")?)?,
            SymbolSource::Fixed(symbol) => Symbols::repeat(&symbol, input.num_rows()),
        };
        let keys = self
            .options
            .join_keys
            .iter()
            .map(|name| Values::new(name, column(name, "join_keys")?))
            .collect::<Result<Vec<_>>>()?;
        let as_of = match &self.options.as_of {
            Some(name) => Some(times(name, column(name, "as_of")?, &self.options.spelling)?),
            None => None,
        };
        let as_of = as_of.as_ref().map(AsArray::as_primitive::<TimestampNanosecondType>);
        let default_row = self
            .options
            .default_fields_for_outer_join
            .as_ref()
            .map(|_| self.stored.num_rows() as u32 - 1);

        // The series of each distinct symbol, after the place of a null. Each row gets its place.
        let (mut found, mut codes) = (vec![Ok(0..0)], vec![0; input.num_rows()]);
        symbols.for_each_code(0..input.num_rows(), |row, code| {
            codes[row] = code.map_or(0, |code| code + 1);
            if codes[row] as usize == found.len() {
                found.push(symbols.get(row).map_or(Ok(0..0), |symbol| self.series_of(symbol)));
            }
        });
        let found = found.into_iter().collect::<Result<Vec<_>>>()?;
        if keys.is_empty() && as_of.is_none() {
            let only_row = |(place, series): (usize, &Range<u32>)| match &self.series
                [series.start as usize..series.end as usize]
            {
                [] => default_row.or((place == 0 && !symbols.has_nulls()).then_some(0)),
                [one] => (one.rows.len() == 1).then_some(one.rows.start),
                _ => None,
            };
            if let Some(rows) = found.iter().enumerate().map(only_row).collect::<Option<Vec<u32>>>()
            {
                codes.iter_mut().for_each(|code| *code = rows[*code as usize]);
                return Ok((None, codes));
            }
        }

        let (mut left, mut right) =
            (Vec::with_capacity(codes.len()), Vec::with_capacity(codes.len()));
        for (row, &code) in codes.iter().enumerate() {
            let group = self.source.as_ref().filter(|_| !keys.is_empty()).map(|source| {
                source
                    .grouping()
                    .pack_values(&keys.iter().map(|key| key.get(row)).collect::<Vec<_>>())
                    .ok()
            });
            let time = as_of.map(|times| times.is_valid(row).then(|| times.value(row)));
            let series = &found[code as usize];
            for series in &self.series[series.start as usize..series.end as usize] {
                if group.as_ref().is_none_or(|group| group.as_deref() == Some(&series.group)) {
                    right.extend(
                        time.map_or(series.rows.clone(), |time| self.rows_as_of(series, time)),
                    );
                }
            }
            right.extend(default_row.filter(|_| right.len() == left.len()));
            left.resize(right.len(), row as u32);
        }
        Ok((Some(left), right))
    }

    /// A symbol may have its database before it, as a list of a snapshot's symbols does.
    fn series_of(&self, symbol: &str) -> Result<Range<u32>> {
        let (database, bare) = ticksnap::split_symbol(symbol);
        let (None, Some(series)) = (self.symbols.get(symbol), self.symbols.get(bare)) else {
            return Ok(self.symbols.get(symbol).cloned().unwrap_or_default());
        };
        let own = self.source.as_ref().map(|source| source.place().database_name());
        match database.filter(|&it| !self.options.is_database_given && Some(it) != own.as_deref()) {
            None => Ok(series.clone()),
            Some(other) => {
                let own = own.unwrap_or_default();
                let cause = format!("the symbol {symbol:?} is not of {own}, as the snapshot is");
                Err(Problem::new(cause)
                    .or_set("database", other, "to join with the snapshot there")
                    .or_set("database", own, "to join with this one")
                    .into())
            }
        }
    }

    fn rows_as_of(&self, series: &Series, time: Option<i64>) -> Range<u32> {
        let count = self.times[series.rows.start as usize..series.rows.end as usize]
            .partition_point(|&tick| Some(tick) <= time);
        let end = series.rows.start + count as u32;
        end - count.min(self.options.last.unwrap_or(1)) as u32..end
    }
}

fn in_stored_order(join_keys: &[String], group_by: &[String]) -> Result<Vec<String>> {
    let is_given = |field: &String| join_keys.iter().any(|key| key.eq_ignore_ascii_case(field));
    match join_keys {
        [] => Ok(Vec::new()),
        _ if join_keys.len() == group_by.len() && group_by.iter().all(is_given) => {
            Ok(group_by.into())
        }
        _ => Err(Error::invalid(
            "join_keys",
            format!(
                "they are {join_keys:?}, but must be the snapshot's group_by fields, {group_by:?}"
            ),
        )),
    }
}

/// With no snapshot, the only columns that are known are those that have defaults.
fn absent_columns(options: &JoinOptions) -> Result<RecordBatch> {
    let column = |(name, value): &(String, Value)| {
        let ty = type_for(std::slice::from_ref(value));
        let field = Field::new(name, ty, true);
        Ok((arrow_field(&field), column_of(&field, [])?))
    };
    batch_of(
        options
            .default_fields_for_outer_join
            .iter()
            .flatten()
            .map(column)
            .collect::<Result<Vec<_>>>()?,
        0,
    )
}

/// Adds the row of defaults, and the prefix.
fn with_defaults(stored: &RecordBatch, options: &JoinOptions) -> Result<RecordBatch> {
    let names: Vec<&str> =
        stored.schema_ref().fields().iter().map(|field| field.name().as_str()).collect();
    let mut defaults = vec![Value::Null; names.len()];
    for (name, value) in options.default_fields_for_outer_join.iter().flatten() {
        defaults[find_column(&names, name, "default_fields_for_outer_join")?] = value.clone();
    }
    let extend = |((arrow, column), default): ((arrow_schema::Field, _), _)| {
        let field = declared_field(&arrow)
            .unwrap_or_else(|| Field::new(TICK_TIME, FieldType::Timestamp, true));
        let column: arrow_array::ArrayRef = column;
        let column = concat(&[&column, &column_of(&field, [default])?])?;
        Ok((
            arrow_field(&Field::new(
                format!("{}{}", options.prefix_for_output_ticks, field.name),
                field.ty,
                true,
            )),
            column,
        ))
    };
    let (columns, rows) = (columns_of(stored).zip(defaults).map(extend), stored.num_rows());
    let all = batch_of(columns.collect::<Result<Vec<_>>>()?, rows + 1)?;
    // An inner join never takes the last row, and its nulls would give every column a bitmap.
    Ok(if options.default_fields_for_outer_join.is_some() { all } else { all.slice(0, rows) })
}
