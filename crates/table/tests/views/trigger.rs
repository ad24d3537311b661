use std::time::Duration;

use ticksnap_table::{Result, Trigger, TriggerOptions, TriggeredSnapshot};

use crate::{Source, assert_fails, names, rows};

/// A source of A=1 and B=2, and a trigger that has no row yet.
fn sources() -> (Source, Source) {
    let mut source = Source::new(&["X"], |builder| builder);
    source.write("A", &[1]).write("B", &[2]);
    (source, Source::new(&["T", "U"], |builder| builder))
}

fn view(source: &Source, trigger: &Source, options: TriggerOptions) -> Result<TriggeredSnapshot> {
    TriggeredSnapshot::new(&source.reader, Trigger::Snapshot(trigger.reader.clone()), options)
}

fn polled(view: &mut TriggeredSnapshot, columns: &str) -> String {
    view.wait(Duration::ZERO).unwrap();
    rows(&view.table().unwrap(), columns)
}

#[test]
fn case_19_a_plain_copy_changes_only_when_the_trigger_fires() -> Result<()> {
    let (mut source, mut trigger) = sources();
    trigger.write("", &[5, 0]);
    let mut view = view(&source, &trigger, TriggerOptions::default())?;
    assert_eq!(
        (names(&view.table()?), polled(&mut view, "X")),
        ("SYMBOL_NAME,X,TICK_TIME,T,U".into(), String::new())
    );
    trigger.write("", &[10, 0]).write("", &[11, 0]);
    assert_eq!(polled(&mut view, "X,T"), "1,11 2,11");
    source.write("A", &[3]);
    assert_eq!(polled(&mut view, "X,T"), "1,11 2,11");
    trigger.write("", &[12, 0]);
    assert_eq!(polled(&mut view, "X,T"), "3,12 2,12");
    Ok(())
}

#[test]
fn case_20_stamp_cols_pick_and_rename() -> Result<()> {
    let (source, mut trigger) = sources();
    let stamped = |columns: &[&str]| TriggerOptions {
        stamp_cols: Some(columns.iter().map(|&name| name.into()).collect()),
        ..TriggerOptions::default()
    };
    assert_fails(view(&source, &trigger, stamped(&["X=T"])), "two columns would be named \"X\"");
    assert_fails(
        view(&source, &source, TriggerOptions::default()),
        "two columns would be named \"X\"",
    );
    assert_fails(view(&source, &trigger, stamped(&["V"])), "no column \"V\"");
    let mut view = view(&source, &trigger, stamped(&["S=T", "at=TICK_TIME"]))?;
    trigger.write("", &[10, 0]);
    assert_eq!(
        (polled(&mut view, "S,at"), names(&view.table()?)),
        ("10,0 10,0".into(), "SYMBOL_NAME,X,TICK_TIME,S,at".into())
    );
    Ok(())
}

#[test]
fn case_21_initial_fills_at_once() -> Result<()> {
    let (source, mut trigger) = sources();
    let initial = TriggerOptions { initial: true, ..TriggerOptions::default() };
    assert_eq!(rows(&view(&source, &trigger, initial.clone())?.table()?, "X,T"), "1, 2,");
    trigger.write("P", &[9, 0]).write("Q", &[8, 0]).write("P", &[7, 0]);
    assert_eq!(rows(&view(&source, &trigger, initial)?.table()?, "X,T"), "1,7 2,7");
    Ok(())
}

#[test]
fn case_22_incremental_restamps_only_what_was_written() -> Result<()> {
    let (mut source, mut trigger) = sources();
    let mut view =
        view(&source, &trigger, TriggerOptions { incremental: true, ..TriggerOptions::default() })?;
    trigger.write("", &[10, 0]);
    assert_eq!(polled(&mut view, "X,T"), "1,10 2,10");
    source.write("B", &[2]).write("C", &[3]);
    trigger.write("", &[11, 0]);
    assert_eq!(polled(&mut view, "X,T"), "1,10 2,11 3,11");
    source.writer.reset()?;
    source.write("A", &[1]);
    trigger.write("", &[12, 0]);
    assert_eq!(polled(&mut view, "X,T"), "1,12");
    Ok(())
}

#[test]
fn case_23_history_keeps_a_copy_for_each_trigger_row() -> Result<()> {
    let (mut source, mut trigger) = sources();
    let history = TriggerOptions { history: true, ..TriggerOptions::default() };
    assert_fails(
        view(&source, &trigger, TriggerOptions { initial: true, ..history.clone() }),
        "history",
    );
    assert_fails(
        view(&source, &trigger, TriggerOptions { incremental: true, ..history.clone() }),
        "history",
    );
    let mut view = view(&source, &trigger, history)?;
    trigger.write("", &[10, 0]).write("", &[11, 0]);
    assert_eq!(polled(&mut view, "T,X"), "10,1 10,2 11,1 11,2");
    source.write("A", &[3]);
    trigger.write("", &[12, 0]);
    assert_eq!(polled(&mut view, "T,X"), "10,1 10,2 11,1 11,2 12,3 12,2");
    assert_eq!(names(&view.take()?), "T,U,SYMBOL_NAME,X,TICK_TIME");
    assert_eq!(view.table()?.num_rows(), 0);

    (0..20).for_each(|_| _ = trigger.write("", &[0, 0]));
    assert_fails(view.wait(Duration::ZERO), "20 ticks were missed");
    Ok(())
}

#[test]
fn case_24_a_static_copy_never_changes() -> Result<()> {
    let (mut source, _) = sources();
    let options =
        TriggerOptions { initial: true, stamp_cols: Some(Vec::new()), ..TriggerOptions::default() };
    let mut view = TriggeredSnapshot::new(&source.reader, Trigger::Manual, options)?;
    source.write("A", &[3]);
    assert_eq!(
        (polled(&mut view, "X"), names(&view.table()?)),
        ("1 2".into(), "SYMBOL_NAME,X,TICK_TIME".into())
    );
    view.fire()?;
    assert_eq!(polled(&mut view, "X"), "3 2");
    Ok(())
}

#[test]
fn a_timer_stamps_with_the_time() -> Result<()> {
    let (source, _) = sources();
    let mut view = TriggeredSnapshot::new(
        &source.reader,
        Trigger::Every(Duration::from_millis(10)),
        TriggerOptions::default(),
    )?;
    assert!(view.wait(Duration::MAX)?);
    let stamps = view.table()?.column_by_name("Timestamp").unwrap().clone();
    assert_eq!((stamps.len(), stamps.null_count()), (2, 0));
    Ok(())
}
