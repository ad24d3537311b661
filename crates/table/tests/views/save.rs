use std::sync::Arc;

use arrow_array::types::Int8Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int64Array, LargeStringArray, StringViewArray,
};
use ticksnap::{Options, Reader, Row};
use ticksnap_table::{Decoder, Result, SaveOptions, save};

use crate::{assert_fails, batch, integers, milliseconds, rows, scratch, texts};

fn read(database: &ticksnap::Database, name: &str, columns: &str) -> String {
    rows(&Decoder::cut(&Reader::open(database, name).unwrap().cut().unwrap()).unwrap(), columns)
}

#[test]
fn a_bulk_load_equals_writing_every_row() -> Result<()> {
    let (_folder, database) = scratch();
    let symbols: Vec<&str> = (0..200usize)
        .map(|row| ["A", "", "a long symbol", "1234567", "12345678"][row * row % 7 % 5])
        .collect();
    let layouts: [ArrayRef; 4] = [
        texts(&symbols),
        Arc::new(LargeStringArray::from(symbols.clone())),
        Arc::new(StringViewArray::from(symbols.clone())),
        Arc::new(symbols.iter().copied().collect::<DictionaryArray<Int8Type>>()),
    ];
    for (layout, num_ticks) in layouts.into_iter().zip([1, 2, 3, 60]) {
        let values: Vec<i64> = (0..200).collect();
        let table =
            batch([("sym", layout), ("x", integers(&values)), ("time", milliseconds(&values))]);
        let writer = Options {
            num_ticks: Some(num_ticks),
            remove_snapshot_upon_start: Some(true),
            ..Options::default()
        };
        let options = SaveOptions { writer, ..SaveOptions::default() };
        assert_eq!(
            save(&database, "bulk", &[table.slice(0, 150), table.slice(150, 50)], &options)?.stored,
            200
        );
        save(&database, "single", &[table.slice(0, 0)], &options)?;
        save(&database, "single", &[table], &SaveOptions::default())?;

        let ticks = |name| {
            Reader::<Row>::open(&database, name)
                .unwrap()
                .cut()
                .unwrap()
                .iter()
                .map(|tick| format!("{tick:?}"))
                .collect::<Vec<_>>()
        };
        assert_eq!(ticks("bulk"), ticks("single"));
    }
    Ok(())
}

#[test]
fn a_table_with_one_bad_cell_stores_nothing() -> Result<()> {
    let (_folder, database) = scratch();
    let options = SaveOptions::default();
    save(&database, "s", &[batch([("sym", texts(&["A"])), ("x", integers(&[1]))])], &options)?;
    let floats = |values: Vec<f64>| {
        [batch([("sym", texts(&["A", "B"])), ("x", Arc::new(Float64Array::from(values)))])]
    };
    assert_fails(
        save(&database, "s", &floats(vec![2.0, 2.5]), &options),
        "row 1, column \"x\": 2.5 does not fit i64",
    );
    assert_fails(
        save(&database, "s", &[batch([("sym", texts(&["A"])), ("y", integers(&[1]))])], &options),
        "no field \"y\"",
    );
    assert_eq!(read(&database, "s", "SYMBOL_NAME,x"), "A,1");
    save(&database, "s", &floats(vec![2.0, 3.0]), &options)?;
    assert_eq!(read(&database, "s", "SYMBOL_NAME,x"), "A,2 B,3");
    Ok(())
}

#[test]
fn a_forgotten_option_is_an_error_rather_than_a_guess() {
    let (_folder, database) = scratch();
    let attempt = |table| save(&database, "s", &[table], &SaveOptions::default());
    assert_fails(attempt(batch([("id", texts(&["A"]))])), "symbol_name_field");
    assert_fails(attempt(batch([("sym", texts(&["A"])), ("Ticker", texts(&["B"]))])), "each of");
    assert_fails(
        attempt(batch([("sym", texts(&["A"])), ("received", milliseconds(&[0]))])),
        "time_field",
    );
    assert_fails(
        attempt(batch([("sym", texts(&["A"])), ("time", integers(&[5]))])),
        "a number whose unit is unclear",
    );
}

#[test]
fn a_merge_keeps_what_a_row_leaves_out() -> Result<()> {
    let (_folder, database) = scratch();
    let options = SaveOptions { merge: true, ..SaveOptions::default() };
    let bids = Arc::new(Int64Array::from(vec![Some(1), None, None]));
    save(
        &database,
        "s",
        &[batch([("sym", texts(&["A", "A", "B"])), ("bid", bids), ("ask", integers(&[2, 3, 4]))])],
        &options,
    )?;
    save(&database, "s", &[batch([("sym", texts(&["B"])), ("bid", integers(&[5]))])], &options)?;
    assert_eq!(read(&database, "s", "bid,ask"), "1,3 5,4");
    Ok(())
}
