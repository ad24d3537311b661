//! Every field type, through structs and through rows.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use ticksnap::{
    Bool, Bytes, Date, Decimal, Fixed, Nullable, Outcome, Reader, Record, Row, Schema, Str,
    Timestamp, Value, Writer,
};
use ticksnap_tests::{NAME, Scratch, assert_fails};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
struct Everything {
    price: Decimal<4>,
    at: Timestamp,
    levels: [f64; 2],
    huge: u64,
    day: Date,
    ratio: f32,
    small: i16,
    flag: Bool,
    #[tick(name = "Sale Condition")]
    condition: Str<4>,
    r#type: Bytes<2>,
    size: Nullable<u32>,
    bid: Nullable<f64>,
    _padding: [u8; 1],
}

#[test]
fn a_struct_and_a_row_agree_on_every_type() -> Result<()> {
    let scratch = Scratch::default();
    let record = Everything {
        price: "-12.5".parse()?,
        at: Timestamp(-1),
        levels: [1.5, f64::INFINITY],
        huge: u64::MAX,
        day: Date(-3),
        ratio: 1.1,
        small: -7,
        flag: true.into(),
        condition: Str::new("é I")?,
        r#type: Bytes([0, 255]),
        size: Nullable::new(0),
        bid: Nullable::null(),
        _padding: [0],
    };
    Writer::builder(&scratch.db, NAME).open()?.write("A", 1, &record)?;

    let schema = Schema::parse([
        ("price", "decimal[4]"),
        ("at", "timestamp"),
        ("levels", "f64[2]"),
        ("huge", "u64"),
        ("day", "date"),
        ("ratio", "f32"),
        ("small", "i16"),
        ("flag", "bool"),
        ("Sale Condition", "string[4]"),
        ("type", "bytes[2]"),
        ("size", "u32?"),
        ("bid", "f64?"),
    ])?;
    let values = [
        Fixed { units: -125_000, scale: 4 }.into(),
        Timestamp(-1).into(),
        [1.5, f64::INFINITY].into(),
        u64::MAX.into(),
        Date(-3).into(),
        1.1f32.into(),
        (-7).into(),
        true.into(),
        "é I".into(),
        vec![0, 255].into(),
        0.into(),
        Value::Null,
    ];
    assert_eq!(
        Reader::<Row>::open(&scratch.db, NAME)?.latest("A")?.unwrap().record.values()?,
        values
    );

    Writer::builder(&scratch.db, NAME).schema(schema.clone()).open()?.write(
        "B",
        1,
        &Row::new(&schema, values)?,
    )?;
    assert_eq!(Reader::<Everything>::open(&scratch.db, NAME)?.latest("B")?.unwrap().record, record);
    Ok(())
}

#[test]
fn a_value_that_does_not_fit_is_refused_and_changes_nothing() -> Result<()> {
    let refused: [(&str, Value); 14] = [
        ("i8", 128.into()),
        ("u64", (-1).into()),
        ("i64", 0.5.into()),
        ("i64", f64::NAN.into()),
        ("f64", ((1u64 << 53) + 1).into()),
        ("f32", 0.123_456_789.into()),
        ("f32", 1e300.into()),
        ("decimal[2]", 1.005.into()),
        ("string[2]", "éa".into()),
        ("string[4]", "a\0b".into()),
        ("bytes[2]", vec![1].into()),
        ("u8[2]", [1, 256].into()),
        ("timestamp", 5.into()),
        ("f64", Value::Null),
    ];
    for (ty, value) in refused {
        let blank = Row::blank(&Schema::parse([("price", ty)])?);
        let mut row = blank.clone();
        assert_fails(row.set("price", value), &["\"price\"", ty]);
        assert_eq!(row, blank);
    }
    assert!(Str::<2>::new("abc").is_err() && "1.005".parse::<Decimal<2>>().is_err());
    Ok(())
}

#[test]
fn equal_values_make_one_group_and_null_makes_another() -> Result<()> {
    let scratch = Scratch::default();
    let schema = Schema::parse([("level", "f64?")])?;
    let mut writer = Writer::builder(&scratch.db, NAME)
        .schema(schema.clone())
        .group_by(["level"])
        .num_ticks(9)
        .open()?;
    for value in
        [0.0.into(), Value::Null, (-0.0).into(), f64::NAN.into(), (-f64::NAN).into(), Value::Null]
    {
        writer.write("A", 0, &Row::new(&schema, [value])?)?;
    }
    let reader = Reader::<Row>::open(&scratch.db, NAME)?;
    assert_eq!(
        reader.cut()?.series().map(|series| series.ticks().len()).collect::<Vec<_>>(),
        [2, 2, 2]
    );
    assert_eq!(reader.series_in("A", &[Value::Null])?.last_n(9)?.len(), 2);
    Ok(())
}

#[test]
fn null_and_nan_are_lowest_for_dedup() -> Result<()> {
    let scratch = Scratch::default();
    let schema = Schema::parse([("x", "f64?")])?;
    let mut writer =
        Writer::builder(&scratch.db, NAME).schema(schema.clone()).dedup_field(["x"]).open()?;
    let values = [
        Value::Null,
        f64::NAN.into(),
        Value::Null,
        f64::NEG_INFINITY.into(),
        f64::NAN.into(),
        Value::Null,
    ];
    let stored = values.map(|value| {
        writer.write("A", 0, &Row::new(&schema, [value]).unwrap()).unwrap() == Outcome::Stored
    });
    assert_eq!(stored, [true, true, true, true, false, false]);
    Ok(())
}

#[test]
fn records_of_every_size_come_back_whole() -> Result<()> {
    for size in (1..=72).chain([127, 128, 4096]) {
        let scratch = Scratch::default();
        let schema = Schema::parse([("blob", &*format!("bytes[{size}]"))])?;
        let mut writer =
            Writer::builder(&scratch.db, NAME).schema(schema.clone()).journal_ticks(4).open()?;
        let reader = Reader::<Row>::open(&scratch.db, NAME)?;
        let row = Row::new(&schema, [(1..=255).cycle().take(size).collect::<Vec<u8>>().into()])?;
        writer.write("A", 0, &row)?;
        assert_eq!(reader.latest("A")?.unwrap().record, row);
        assert_eq!(reader.cut()?.iter().next().unwrap().1.record, row);
    }
    Ok(())
}

#[test]
fn symbols_are_compared_whole() -> Result<()> {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().open()?;
    let symbols: Vec<String> = (0..40)
        .chain([1022])
        .flat_map(|len| ["", "\0", "B"].map(|end| "A".repeat(len) + end))
        .collect();
    for (x, symbol) in symbols.iter().enumerate() {
        writer.write(symbol, 0, &ticksnap_tests::X { x: x as i64 })?;
    }
    let reader = scratch.reader();
    for (x, symbol) in symbols.iter().enumerate() {
        assert_eq!(reader.latest(symbol)?.unwrap().record.x, x as i64);
    }
    assert_eq!(reader.symbols(&ticksnap::Selection::all())?, symbols);
    assert_eq!(reader.latest(&"A".repeat(5000))?, None);
    Ok(())
}
