use std::time::Duration;

use ticksnap::Selection;
use ticksnap_table::{Blink, Result, RingTable};

use crate::{Source, assert_fails, rows};

fn write(source: &mut Source, values: impl IntoIterator<Item = i64>) {
    values.into_iter().for_each(|x| _ = source.write(["A", "B"][x as usize % 2], &[x]));
}

fn ring(source: &Source, capacity: usize, initialize: bool) -> Result<RingTable> {
    RingTable::new(&source.reader, Selection::all(), capacity, initialize)
}

#[test]
fn case_25_a_ring_keeps_the_last_rows_of_any_symbols() -> Result<()> {
    let mut source = Source::new(&["X"], |builder| builder);
    let mut ring = ring(&source, 3, true)?;
    for x in 1..=6 {
        write(&mut source, [x]);
        assert!(ring.wait(Duration::ZERO)?);
    }
    assert_eq!(rows(&ring.table()?, "X"), "4 5 6");
    Ok(())
}

#[test]
fn case_26_a_ring_begins_with_a_cut_unless_told_not_to() -> Result<()> {
    let mut source = Source::new(&["X"], |builder| builder.num_ticks(5));
    write(&mut source, 1..=3);
    let (mut initialized, mut empty) = (ring(&source, 5, true)?, ring(&source, 5, false)?);
    write(&mut source, [4]);
    assert_eq!([rows(&initialized.table()?, "X"), rows(&empty.table()?, "X")], ["1 2 3 4", "4"]);
    Ok(())
}

#[test]
fn case_27_a_ring_of_nothing_is_an_error() {
    assert_fails(ring(&Source::new(&["X"], |builder| builder), 0, true), "capacity");
}

#[test]
fn case_28_each_blink_has_only_what_is_new() -> Result<()> {
    let mut source = Source::new(&["X"], |builder| builder);
    write(&mut source, [0]);
    let mut blink = Blink::new(&source.reader, Selection::all())?;
    for (values, expected) in [(1..4, "1 2 3"), (4..4, ""), (4..5, "4")] {
        write(&mut source, values);
        assert_eq!(rows(&blink.wait(Duration::ZERO)?, "X"), expected);
    }
    Ok(())
}

#[test]
fn a_lap_is_never_hidden() -> Result<()> {
    let mut source = Source::new(&["X"], |builder| builder);
    let (mut ring, mut blink) =
        (ring(&source, 5, true)?, Blink::new(&source.reader, Selection::all())?);
    write(&mut source, [1]);
    ring.wait(Duration::ZERO)?;
    write(&mut source, 2..=40);
    assert_eq!((rows(&ring.table()?, "X"), ring.missed()), ("39 40".into(), 39));
    assert_fails(blink.wait(Duration::ZERO), "40 ticks were missed");
    write(&mut source, [41]);
    assert_eq!(rows(&blink.wait(Duration::ZERO)?, "X"), "41");
    Ok(())
}
