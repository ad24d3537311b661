//! A shortcut for Parquet: decoding only the rows that will still be there when the load ends.
//!
//! The column of symbols says which those are. For the usual file that keeps a few ticks of each
//! symbol, they all lie in the last row groups, and the other columns of the rest are never read.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use foldhash::HashMap;
use ticksnap::Writer;
use ticksnap_table::{Preparer, Saved, Saver, Symbols, thin};

use crate::columnar::{Parquet, Part};
use crate::table::{Body, Table};
use crate::{Input, Plan, Result, pipeline};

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
    pub fn of(input: &Input, plan: &Plan, preparer: &Preparer) -> Option<Self> {
        let (num_ticks, (file, names)) =
            (preparer.rows_worth_writing()?, input.as_plain_parquet()?);
        let column = |name| {
            names
                .iter()
                .position(|known| *known == name)
                .filter(|&column| file.is_flat_and_has_no_null_in(column))
        };
        let symbol_column = column(plan.roles.symbol.column()?)?;
        let has_all_times = plan.roles.time.column().is_none_or(|name| column(name).is_some());
        (has_all_times && plan.converts_nothing(|name| file.data_type(name))).then_some(Self {
            file,
            symbol_column,
            num_ticks,
        })
    }

    /// Fills an unpublished snapshot. `None` means that something was amiss, or that `carry_on`
    /// said to stop. The snapshot must then be discarded; reading every row will say what it was.
    pub fn load(
        self,
        plan: &Plan,
        preparer: Preparer,
        writer: &mut Writer,
        mut carry_on: impl FnMut() -> ControlFlow<()>,
    ) -> Option<Saved> {
        let (mut rows, mut skipped) = (Vec::new(), 0);
        for (symbol, tally) in self.tally(&mut carry_on)? {
            let count = tally.count - tally.last_rows.len() as u64;
            writer.skip(&symbol, count).ok()?;
            skipped += count;
            rows.extend(tally.last_rows);
        }
        rows.sort_unstable();
        let (wanted, plan, preparer, mut saver) =
            (rows.len() as u64, plan.clone(), preparer.every_row(), Saver::new(writer));
        let prepare = move |table| {
            let batch = plan.batch(table)?;
            Ok(Some(preparer.prepare(&batch.rows)?)
                .filter(|prepared| prepared.misfits.is_empty() && batch.misfits.is_empty()))
        };
        let outcome =
            pipeline::run(self.file.tasks(Part::Rows(rows), Arc::default()), prepare, |prepared| {
                match prepared {
                    Some(Some(prepared)) => {
                        Ok(saver.store(&prepared, 0..prepared.rows()).map(|()| carry_on())?)
                    }
                    Some(None) => Ok(ControlFlow::Break(())),
                    None => Ok(carry_on()),
                }
            });
        (outcome.is_ok() && saver.saved().stored == wanted)
            .then(|| Saved { stored: wanted + skipped, ..saver.saved() })
    }

    /// Each symbol in order of first appearance.
    fn tally(
        &self,
        carry_on: &mut impl FnMut() -> ControlFlow<()>,
    ) -> Option<Vec<(Arc<str>, Tally)>> {
        let (num_ticks, mut tallies, mut places) = (
            self.num_ticks,
            Vec::<(Arc<str>, Tally)>::new(),
            HashMap::<Arc<str>, usize>::default(),
        );
        let thin_table = move |table: Table| -> Result<_> {
            let Body::Typed(columns) = &table.body else { return Ok(None) };
            let symbols = Symbols::of_text(&columns[0].1).filter(|symbols| !symbols.has_nulls());
            Ok(symbols.map(|symbols| {
                (thin(&symbols, table.rows(), num_ticks), symbols, table.origin.first - 1)
            }))
        };
        let outcome = pipeline::run(
            self.file.clone().tasks(Part::Column(self.symbol_column), Arc::default()),
            thin_table,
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
