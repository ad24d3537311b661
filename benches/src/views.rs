//! Triggered snapshots, ring tables, variables and joins, per row, beside a plain copy.

use std::time::Duration;

use anyhow::{Result, ensure};
use ticksnap::{Reader, Selection};
use ticksnap_table::{
    Blink, Decoder, Join, JoinOptions, RingTable, Trigger, TriggerOptions, TriggeredSnapshot,
    Variable, VariableMode,
};

use crate::one_core::write_passes;
use crate::report::{Contender, Report, plain_copy, time};
use crate::stores::ours::{ByHandle, Snapshot};
use crate::stores::{Store, Writes};
use crate::workload::{Tick, options};

const SYMBOLS: usize = 10_000;

/// Brings a view up to date, and counts its rows.
type Refresh = Box<dyn FnMut() -> Result<usize>>;

pub fn run(report: &mut Report) -> Result<()> {
    let snapshot = Snapshot::new(&options(SYMBOLS))?;
    let (source, handles) =
        (Reader::open(snapshot.reader.place().database(), "quotes")?, ByHandle(&snapshot));
    let Writes(mut writer, keys) = handles.writer()?;
    let plain = TriggerOptions::default;
    let views: [(_, &dyn Fn() -> Result<Refresh>); _] = [
        ("trigger", &|| trigger(&source, plain())),
        ("trigger, incremental", &|| {
            trigger(&source, TriggerOptions { incremental: true, ..plain() })
        }),
        ("trigger, history", &|| trigger(&source, TriggerOptions { history: true, ..plain() })),
        ("ring", &|| ring(&source)),
        ("blink", &|| blink(&source)),
        ("upsert", &|| upsert(&source)),
        ("join", &|| join(&source, None)),
        ("join as of", &|| join(&source, Some("TICK_TIME"))),
    ];
    for (name, view) in views {
        let mut refresh = view()?;
        let ours = Contender::new("ticksnap", || {
            const PASSES: usize = 20;
            let mut total = 0.0;
            for _ in 0..PASSES {
                write_passes(&mut writer, &keys, 1)?;
                total += time(SYMBOLS, || {
                    ensure!(refresh()? == SYMBOLS);
                    Ok(())
                })?;
            }
            Ok(total / PASSES as f64)
        });
        let copy = plain_copy(SYMBOLS, size_of::<Tick>());
        report.compare(&format!("View: {name}, per row"), vec![ours, copy])?;
    }
    Ok(())
}

fn trigger(source: &Reader, options: TriggerOptions) -> Result<Refresh> {
    let mut view = TriggeredSnapshot::new(source, Trigger::Manual, options)?;
    Ok(Box::new(move || Ok(view.fire().and_then(|()| view.take())?.num_rows())))
}

fn ring(source: &Reader) -> Result<Refresh> {
    let mut ring = RingTable::new(source, Selection::all(), SYMBOLS, false)?;
    Ok(Box::new(move || Ok(ring.table()?.num_rows())))
}

fn blink(source: &Reader) -> Result<Refresh> {
    let mut blink = Blink::new(source, Selection::all())?;
    Ok(Box::new(move || Ok(blink.wait(Duration::ZERO)?.num_rows())))
}

fn upsert(source: &Reader) -> Result<Refresh> {
    let variable = Variable::create("bench", VariableMode::Upsert, &["SYMBOL_NAME".into()])?;
    let batch = Decoder::cut(&source.cut()?)?;
    Ok(Box::new(move || {
        variable.write(&batch)?;
        Ok(variable.table()?.map_or(0, |table| table.num_rows()))
    }))
}

fn join(source: &Reader, as_of: Option<&str>) -> Result<Refresh> {
    let options = JoinOptions {
        as_of: as_of.map(Into::into),
        prefix_for_output_ticks: "quote_".into(),
        default_fields_for_outer_join: Some(Vec::new()),
        ..JoinOptions::default()
    };
    let (source, input) = (source.clone(), Decoder::cut(&source.cut()?)?);
    Ok(Box::new(move || Ok(Join::new(Some(&source), options.clone())?.apply(&input)?.num_rows())))
}
