//! DBN, as Databento's own library writes it.

use dbn::encode::{DbnEncoder, EncodeRecord, EncodeRecordRef};
use dbn::{
    BboMsg, MetadataBuilder, RecordHeader, RecordRef, SType, Schema, StatMsg, SymbolMappingMsg,
    TradeMsg, rtype,
};
use serde_json::json;

use crate::{deep, loaded};

const OPEN: u64 = 1_711_373_400_000_000_000;

pub fn trade(index: u32) -> TradeMsg {
    TradeMsg {
        hd: RecordHeader::new::<TradeMsg>(rtype::MBP_0, 1, 7, OPEN),
        price: 5_000_250_000_000 + i64::from(index) * 1_000_000_000,
        size: 1,
        ts_recv: OPEN + u64::from(index),
        sequence: i32::MAX as u32 + index,
        ..TradeMsg::default()
    }
}

/// A recording in which instrument 7 is ESM4, unless it is not `mapped`.
pub fn recording(records: &[RecordRef], mapped: bool) -> Vec<u8> {
    let metadata = MetadataBuilder::new().dataset("GLBX.MDP3").schema(None::<Schema>).start(OPEN);
    let metadata = metadata.stype_in(None).stype_out(SType::InstrumentId).build();
    let mut bytes = Vec::new();
    let mut encoder = DbnEncoder::new(&mut bytes, &metadata).unwrap();
    if mapped {
        let raw = SType::RawSymbol;
        let mapping = SymbolMappingMsg::new(7, OPEN, raw, "ESM4", raw, "ESM4", 0, u64::MAX);
        encoder.encode_record(&mapping.unwrap()).unwrap();
    }
    records.iter().for_each(|&record| encoder.encode_record_ref(record).unwrap());
    bytes
}

#[test]
fn only_a_field_s_own_marker_is_null() {
    let ticks = loaded(&recording(&[(&trade(0)).into()], true), &deep()).unwrap();
    let values = ["SYMBOL_NAME", "price", "sequence"].map(|name| ticks[0][name].clone());
    assert_eq!(values, [json!("ESM4"), json!(5000.25), json!(i32::MAX)]);

    let hd = RecordHeader::new::<StatMsg>(rtype::STATISTICS, 1, 7, OPEN);
    let undefined = StatMsg { hd, ts_recv: OPEN, ..StatMsg::default() };
    let ticks = loaded(&recording(&[(&undefined).into()], true), &deep()).unwrap();
    assert!(["price", "quantity", "ts_ref"].iter().all(|name| ticks[0][*name].is_null()));
}

#[test]
fn the_time_is_that_of_receipt() {
    let mut quote = BboMsg::default_for_schema(Schema::Bbo1M);
    (quote.hd.instrument_id, quote.hd.ts_event, quote.ts_recv) = (7, u64::MAX, OPEN + 5);
    let ticks = loaded(&recording(&[(&quote).into()], true), &deep()).unwrap();
    assert_eq!(ticks[0]["TICK_TIME"], "2024-03-25T13:30:00.000000005Z");
}

#[test]
fn a_price_that_no_float_holds_keeps_its_digits() {
    let dear = TradeMsg { price: 123_456_789_123_456_789, ..trade(0) };
    let mut options = deep();
    options.save.types.push(ticksnap::Field::parse("price", "string[20]").unwrap());
    let ticks = loaded(&recording(&[(&dear).into()], true), &options).unwrap();
    assert_eq!(ticks[0]["price"], "123456789.123456789");
}

#[test]
fn what_needs_a_choice_offers_it() {
    let error = loaded(&recording(&[(&trade(0)).into()], false), &deep()).unwrap_err();
    assert!(error.to_string().contains("symbol_name_field to \"instrument_id\""), "{error}");

    let mut quote = BboMsg::default_for_schema(Schema::Bbo1S);
    (quote.hd.instrument_id, quote.ts_recv) = (7, OPEN);
    let mixed = recording(&[(&quote).into(), (&trade(0)).into(), (&quote).into()], true);
    let (error, mut options) = (loaded(&mixed, &deep()).unwrap_err(), deep());
    assert!(error.to_string().contains("rtype=0"), "{error}");
    options.save.filters.push(("rtype".into(), "0".into()));
    assert_eq!(loaded(&mixed, &options).unwrap().len(), 1);
}

#[test]
fn files_that_were_joined_load_whole() {
    let [first, second] = [0, 1].map(|index| recording(&[(&trade(index)).into()], true));
    assert_eq!(loaded(&[first, second].concat(), &deep()).unwrap().len(), 2);
}
