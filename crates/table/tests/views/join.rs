use arrow_array::RecordBatch;
use ticksnap_table::{Join, JoinOptions, Result};

use crate::{Source, assert_fails, batch, integers, milliseconds, names, rows, texts};

fn fixed(symbol: &str) -> JoinOptions {
    JoinOptions { symbol: Some(symbol.into()), ..JoinOptions::default() }
}

fn join(source: &Source, input: &RecordBatch, options: JoinOptions) -> Result<RecordBatch> {
    Join::new(Some(&source.reader), options)?.apply(input)
}

fn join_two_with_two(options: JoinOptions) -> RecordBatch {
    let mut source = Source::new(&["X", "Y"], |builder| builder.num_ticks(5));
    source.write("", &[1, 4]).write("", &[2, 5]);
    join(&source, &batch([("A", integers(&[1, 2]))]), options).unwrap()
}

fn three_symbols() -> Source {
    let mut source = Source::new(&["X"], |builder| builder.num_ticks(5));
    source.write("AAA", &[1]).write("BBB", &[2]).write("CCC", &[3]).write("AAA", &[4]);
    source
}

#[test]
fn case_13_each_row_meets_every_tick() {
    let joined = join_two_with_two(fixed(""));
    assert_eq!(names(&joined), "A,X,Y,TICK_TIME");
    assert_eq!(rows(&joined, "A,X,Y,TICK_TIME"), "1,1,4,0 1,2,5,1 2,1,4,0 2,2,5,1");
}

#[test]
fn case_14_a_prefix_goes_before_every_added_column() {
    assert_eq!(
        names(&join_two_with_two(JoinOptions {
            prefix_for_output_ticks: "T.".into(),
            ..fixed("")
        })),
        "A,T.X,T.Y,T.TICK_TIME"
    );
}

#[test]
fn case_15_snapshot_fields_choose_the_columns() {
    let joined =
        join_two_with_two(JoinOptions { snapshot_fields: Some(vec!["Y".into()]), ..fixed("") });
    assert_eq!((names(&joined), rows(&joined, "A,Y")), ("A,Y".into(), "1,4 1,5 2,4 2,5".into()));
}

#[test]
fn case_16_an_absent_snapshot_gives_nothing_or_the_defaults() -> Result<()> {
    let input = batch([("A", integers(&[1, 2]))]);
    assert_eq!(Join::new(None, fixed(""))?.apply(&input)?.num_rows(), 0);
    let options = JoinOptions {
        default_fields_for_outer_join: Some(vec![("X".into(), 1.into())]),
        ..fixed("")
    };
    assert_eq!(rows(&Join::new(None, options)?.apply(&input)?, "A,X"), "1,1 2,1");
    Ok(())
}

#[test]
fn case_17_a_fixed_symbol_serves_every_row() -> Result<()> {
    let joined = join(&three_symbols(), &batch([("A", integers(&[1, 2]))]), fixed("AAA"))?;
    assert_eq!(rows(&joined, "A,X,TICK_TIME"), "1,1,0 1,4,3 2,1,0 2,4,3");
    Ok(())
}

#[test]
fn case_18_the_symbol_may_come_from_a_column() -> Result<()> {
    let input = batch([("A", integers(&[1, 2])), ("SYM", texts(&["AAA", "CCC"]))]);
    let options = JoinOptions { symbol_name_field: Some("SYM".into()), ..JoinOptions::default() };
    assert_eq!(
        rows(&join(&three_symbols(), &input, options)?, "A,SYM,X"),
        "1,AAA,1 1,AAA,4 2,CCC,3"
    );
    Ok(())
}

#[test]
fn rows_without_a_tick_are_dropped_unless_the_join_is_outer() -> Result<()> {
    let (source, input) = (three_symbols(), batch([("sym", texts(&["ZZZ", "AAA", "BBB"]))]));
    let last = JoinOptions { last: Some(1), ..JoinOptions::default() };
    assert_eq!(rows(&join(&source, &input, last.clone())?, "sym,X"), "AAA,4 BBB,2");
    for (last, expected) in
        [(Some(1), "ZZZ,-1, AAA,4,3 BBB,2,1"), (None, "ZZZ,-1, AAA,1,0 AAA,4,3 BBB,2,1")]
    {
        let outer = JoinOptions {
            default_fields_for_outer_join: Some(vec![("X".into(), (-1).into())]),
            last,
            ..JoinOptions::default()
        };
        assert_eq!(rows(&join(&source, &input, outer)?, "sym,X,TICK_TIME"), expected);
    }
    Ok(())
}

#[test]
fn as_of_takes_the_newest_tick_that_is_not_later() -> Result<()> {
    let mut source = three_symbols();
    source.ticks = 2;
    source.write("AAA", &[5]);
    let input = batch([("at", milliseconds(&[-1, 0, 1, 2, 9]))]);
    assert_eq!(
        rows(
            &join(&source, &input, JoinOptions { as_of: Some("at".into()), ..fixed("AAA") })?,
            "at,X"
        ),
        "0,1 1,1 2,5 9,4"
    );
    Ok(())
}

#[test]
fn join_keys_choose_the_group() -> Result<()> {
    let mut source = Source::new(&["venue", "X"], |builder| builder.group_by(["venue"]));
    source.write("A", &[1, 10]).write("A", &[2, 20]);
    let input = batch([("venue", integers(&[2, 3, 1]))]);
    let keyed = |key: &str| JoinOptions { join_keys: vec![key.into()], ..fixed("A") };
    assert_fails(join(&source, &input, keyed("X")), "group_by");
    assert_fails(join(&source, &input, keyed("venue")), "prefix_for_output_ticks");
    let options = JoinOptions { snapshot_fields: Some(vec!["X".into()]), ..keyed("venue") };
    assert_eq!(rows(&join(&source, &input, options)?, "venue,X"), "2,20 1,10");
    Ok(())
}

#[test]
fn a_whole_join_sees_one_cut() -> Result<()> {
    let mut source = three_symbols();
    let join = Join::new(Some(&source.reader), fixed("BBB"))?;
    source.write("BBB", &[9]);
    assert_eq!(rows(&join.apply(&batch([("A", integers(&[1]))]))?, "X"), "2");
    Ok(())
}
