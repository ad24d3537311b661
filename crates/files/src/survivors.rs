//! A shortcut for Parquet: decoding only the rows that will still be there when the load ends.
//!
//! The column of symbols says which those are. For the usual file that keeps a few ticks of each
//! symbol, they all lie in the last row groups, and the other columns of the rest are never read.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use ticksnap::Writer;
use ticksnap_table::{Ingest, Preparer, Result, Rows, Saved, Symbols, thin};

use crate::parquet::{Parquet, Part};
use crate::pipeline;

/// The rows of one symbol.
#[derive(Default)]
struct Tally {
    count: u64,
    last_rows: VecDeque<u64>,
}

pub(crate) struct Survivors {
    file: Parquet,
    symbol_column: usize,
    num_ticks: u32,
}

impl Survivors {
    /// `None` unless the rows that would be passed over are sure to be good ones.
    pub fn of(file: Parquet, preparer: &Preparer) -> Option<Self> {
        let (num_ticks, plan) = (preparer.rows_worth_writing()?, preparer.plan());
        let fields = file.schema().fields();
        let is_plain = fields.iter().all(|field| {
            !field.data_type().is_nested() && plan.takes_as_it_is(field.name(), field.data_type())
        });
        if !is_plain || file.needs_checking() {
            return None;
        }
        let full_column = |name| Some(fields.find(name)?.0).filter(|&it| file.has_no_null_in(it));
        let symbol_column = full_column(plan.symbol.column()?)?;
        let has_all_times = plan.time_column().is_none_or(|name| full_column(name).is_some());
        has_all_times.then_some(Self { file, symbol_column, num_ticks })
    }

    /// Fills an unpublished snapshot. `None` means that something was amiss, or that `carry_on`
    /// said to stop. The snapshot must then be discarded; reading every row will say what it was.
    pub fn load(
        self,
        ingest: &mut Ingest,
        writer: &mut Writer,
        mut carry_on: impl FnMut() -> ControlFlow<()>,
    ) -> Option<Saved> {
        let (mut rows, mut left_out) = (Vec::new(), 0);
        for (symbol, tally) in self.tally(&mut carry_on)? {
            let count = tally.count - tally.last_rows.len() as u64;
            writer.skip(&symbol, count).ok()?;
            left_out += count;
            rows.extend(tally.last_rows);
        }
        rows.sort_unstable();
        let (wanted, preparer) = (rows.len() as u64, ingest.preparer().every_row());
        let tasks = self.file.tasks(Part::Rows(rows), Arc::default());
        let outcome = pipeline::run(
            tasks,
            move |rows| preparer.prepare(&rows),
            |batch| match batch {
                Some(batch) if !batch.misfits.is_empty() => Ok(ControlFlow::Break(())),
                Some(batch) => ingest.store(writer, &batch, 0..batch.len()).map(|()| carry_on()),
                None => Ok(carry_on()),
            },
        );
        let all = wanted + left_out;
        let is_whole = outcome.is_ok() && ingest.saved().stored == wanted;
        is_whole.then(|| Saved { read: all, stored: all, ..ingest.saved() })
    }

    /// Each symbol in order of first appearance.
    fn tally(
        &self,
        carry_on: &mut impl FnMut() -> ControlFlow<()>,
    ) -> Option<Vec<(Arc<str>, Tally)>> {
        let num_ticks = self.num_ticks;
        let mut tallies = Vec::<(Arc<str>, Tally)>::new();
        let mut places = HashMap::<Arc<str>, usize>::default();
        let thin_rows = move |rows: Rows| -> Result<_> {
            let symbols = Symbols::of_text(rows.batch.column(0)).filter(|it| !it.has_nulls());
            Ok(symbols.map(|it| (thin(&it, rows.len(), num_ticks), it, rows.origin.first - 1)))
        };
        let outcome = pipeline::run(
            self.file.clone().tasks(Part::Column(self.symbol_column), Arc::default()),
            thin_rows,
            |part| {
                let Some(part) = part else { return Ok(carry_on()) };
                let Some((thinned, symbols, first_row)) = part else {
                    return Ok(ControlFlow::Break(()));
                };
                for (row, left_out) in thinned.rows.into_iter().zip(thinned.left_out) {
                    let symbol = symbols.get(row as usize).unwrap_or_default();
                    let place = places.get(symbol).copied().unwrap_or_else(|| {
                        tallies.push((symbol.into(), Tally::default()));
                        *places.entry(symbol.into()).or_insert(tallies.len() - 1)
                    });
                    let Tally { count, last_rows } = &mut tallies[place].1;
                    *count += 1 + u64::from(left_out.unwrap_or(0));
                    if last_rows.len() == num_ticks as usize {
                        last_rows.pop_front();
                    }
                    last_rows.push_back(first_row + u64::from(row));
                }
                Ok(carry_on())
            },
        );
        matches!(outcome, Ok(ControlFlow::Continue(()))).then_some(tallies)
    }
}
