//! Vendors' files against a plain reading of them, value for value. They are not in the repository:
//! `TICKSNAP_DATA` names their folder.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::Shell;

type Row = BTreeMap<String, String>;

fn data(file: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("TICKSNAP_DATA").expect("TICKSNAP_DATA must name the folder"))
        .join(file)
}

fn delimited(file: &str, delimiter: u8, names: Option<&str>) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(names.is_none())
        .from_path(data(file))
        .unwrap();
    let names: Vec<String> = names.map_or_else(
        || reader.headers().unwrap().iter().map(Into::into).collect(),
        |names| names.split(',').map(Into::into).collect(),
    );
    reader
        .records()
        .map(|record| names.iter().cloned().zip(record.unwrap().iter().map(Into::into)).collect())
        .collect()
}

fn is_same(stored: &Value, text: &str) -> bool {
    match stored {
        Value::Null => text.is_empty(),
        Value::Number(number) if number.is_f64() => {
            number.as_f64() == text.replace(',', ".").parse().ok()
        }
        Value::Number(number) => number.to_string() == text,
        Value::String(string) => {
            string == text
                || Date::strptime("%m/%d/%Y", text).is_ok_and(|date| date.to_string() == *string)
        }
        _ => false,
    }
}

/// Loads `file` at several depths. `split` takes the symbol and the time out of a row.
fn check(
    file: &str,
    flags: &str,
    group_by: Option<&str>,
    mut rows: Vec<Row>,
    split: impl Fn(&mut Row) -> (String, Timestamp),
) {
    let keys: Vec<(String, Timestamp)> = rows.iter_mut().map(split).collect();
    for (num_ticks, group_by) in [(1, None), (3, group_by), (5000, None)] {
        // Symbols in order of first appearance, and the groups of each likewise.
        let (mut firsts, mut series) = (BTreeMap::new(), BTreeMap::<_, Vec<usize>>::new());
        for (index, (row, (symbol, _))) in rows.iter().zip(&keys).enumerate() {
            let ranks = [None, group_by.map(|field| &row[field])]
                .map(|group| *firsts.entry((symbol, group)).or_insert(index));
            series.entry(ranks).or_default().push(index);
        }
        if series.len() * num_ticks > 2_000_000 {
            continue;
        }
        let expected: Vec<usize> = series
            .values()
            .flat_map(|rows| &rows[rows.len().saturating_sub(num_ticks)..])
            .copied()
            .collect();

        let (shell, grouping) =
            (Shell::new(), group_by.map_or(String::new(), |field| format!("--group-by '{field}'")));
        shell.ok(&format!(
            "write s '{}' --num-ticks {num_ticks} {grouping} {flags}",
            data(file).display()
        ));
        let read = shell.ok("read s --format jsonl");
        assert_eq!(read.lines().count(), expected.len());
        for (line, index) in read.lines().zip(expected) {
            let mut stored: BTreeMap<String, Value> = serde_json::from_str(line).unwrap();
            let [symbol, time] = ["SYMBOL_NAME", "TICK_TIME"]
                .map(|name| stored.remove(name).unwrap().as_str().unwrap().to_owned());
            assert_eq!((symbol, time.parse().unwrap()), keys[index]);
            assert!(
                stored.keys().eq(rows[index].keys())
                    && stored.iter().all(|(name, value)| is_same(value, &rows[index][name])),
                "{line} is not {:?}",
                rows[index]
            );
        }
    }
}

fn take(row: &mut Row, name: &str) -> String {
    row.remove(name).unwrap()
}

fn local(time: DateTime, zone: &str) -> Timestamp {
    TimeZone::get(zone).unwrap().to_timestamp(time).unwrap()
}

fn packed_clock(text: &str) -> Time {
    format!("{}:{}:{}.{}", &text[..2], &text[2..4], &text[4..6], &text[6..]).parse().unwrap()
}

#[test]
#[ignore = "needs the vendors' files"]
fn questdb() {
    let file = "questdb_nasdaq_ticks_20230905.csv";
    check(
        file,
        "--symbol-name-field id",
        Some("marketHours"),
        delimited(file, b',', None),
        |row| (take(row, "id"), take(row, "timestamp").parse().unwrap()),
    );
}

#[test]
#[ignore = "needs the vendors' files"]
fn cme() {
    let file = "cme_es_options_quotes_20240404.csv";
    check(file, "--time-field ts_recv", Some("bid_px"), delimited(file, b',', None), |row| {
        (take(row, "symbol"), take(row, "ts_recv").parse().unwrap())
    });
}

#[test]
#[ignore = "needs the vendors' files"]
fn cboe() {
    let file = "cboe_spx_chain_occ_20190425.csv";
    for (symbol, group_by) in [("optionroot", "type"), ("underlying", "expiration")] {
        check(
            file,
            &format!("--symbol-name-field {symbol} --time-field quotedate"),
            Some(group_by),
            delimited(file, b',', None),
            |row| {
                (
                    take(row, symbol),
                    local(
                        Date::strptime("%m/%d/%Y", take(row, "quotedate")).unwrap().into(),
                        "UTC",
                    ),
                )
            },
        );
    }
}

#[test]
#[ignore = "needs the vendors' files"]
fn b3() {
    let file = "b3_trades_decimal_comma_20250829.txt";
    let flags = "--symbol-name-field CodigoInstrumento --time-field DataNegocio,HoraFechamento --time-format '%F %H%M%S%f' --timezone America/Sao_Paulo";
    check(file, flags, Some("CodigoParticipanteComprador"), delimited(file, b';', None), |row| {
        let time = take(row, "DataNegocio")
            .parse::<Date>()
            .unwrap()
            .to_datetime(packed_clock(&take(row, "HoraFechamento")));
        (take(row, "CodigoInstrumento"), local(time, "America/Sao_Paulo"))
    });
}

#[test]
#[ignore = "needs the vendors' files"]
fn lobster() {
    let (file, names) = ("lobster_msft_messages_20120621.csv", "time,type,order,size,price,side");
    let flags = format!(
        "--columns {names} --symbol MSFT --time-format seconds-of-day --date 2012-06-21 --timezone America/New_York"
    );
    check(file, &flags, Some("side"), delimited(file, b',', Some(names)), |row| {
        (
            "MSFT".into(),
            local("2012-06-21".parse().unwrap(), "America/New_York")
                + format!("PT{}S", take(row, "time")).parse::<SignedDuration>().unwrap(),
        )
    });
}

#[test]
#[ignore = "needs the vendors' files"]
fn nyse_taq() {
    let (file, flags) = (
        "nyse_taq_trades_20250701.psv",
        "--time-format %H%M%S%f --date 2025-07-01 --timezone America/New_York",
    );
    check(file, flags, Some("Exchange"), delimited(file, b'|', None), |row| {
        (
            take(row, "Symbol"),
            local(
                Date::constant(2025, 7, 1).to_datetime(packed_clock(&take(row, "Time"))),
                "America/New_York",
            ),
        )
    });
}

#[test]
#[ignore = "needs the vendors' files"]
fn coinbase() {
    let file = "coinbase_ws_20210417.jsonl";
    let as_text = |(name, value): (String, Value)| {
        (name, value.as_str().map_or(value.to_string(), Into::into))
    };
    let messages: Vec<Row> = std::fs::read_to_string(data(file))
        .unwrap()
        .lines()
        .map(|line| {
            serde_json::from_str::<BTreeMap<_, _>>(line).unwrap().into_iter().map(as_text).collect()
        })
        .collect();
    for kind in ["match", "ticker", "l2update"] {
        let rows = messages.iter().filter(|row| row["type"] == kind).cloned().collect();
        check(
            file,
            &format!("--where type={kind} --symbol-name-field product_id"),
            Some("type"),
            rows,
            |row| (take(row, "product_id"), take(row, "time").parse().unwrap()),
        );
    }
}

#[test]
#[ignore = "needs the vendors' files"]
fn databento() {
    let file = "databento_opra_trades.dbn.zst";
    let bytes = zstd::decode_all(std::fs::File::open(data(file)).unwrap()).unwrap();
    let number =
        |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte));
    let (metadata, records) = bytes.split_at(8 + number(&bytes[4..8]) as usize);
    let symbol = metadata
        .split(|&byte| byte == 0)
        .filter_map(|text| str::from_utf8(text).ok())
        .find(|text| text.contains("  "))
        .unwrap();
    let trade = |record: &[u8]| {
        let integers = [
            ("rtype", 1..2),
            ("publisher_id", 2..4),
            ("instrument_id", 4..8),
            ("ts_recv", 32..40),
            ("size", 24..28),
            ("flags", 30..31),
            ("depth", 31..32),
            ("ts_in_delta", 40..44),
            ("sequence", 44..48),
        ];
        let others = [
            ("price", (number(&record[16..24]) as f64 / 1e9).to_string()),
            ("action", char::from(record[28]).into()),
            ("side", char::from(record[29]).into()),
            (
                "ts_event",
                format!(
                    "{:.9}",
                    Timestamp::from_nanosecond(number(&record[8..16]).into()).unwrap()
                ),
            ),
        ];
        integers
            .map(|(name, at)| (name, number(&record[at]).to_string()))
            .into_iter()
            .chain(others)
            .map(|(name, value)| (name.into(), value))
            .collect()
    };
    check(file, "", Some("side"), records.chunks(48).map(trade).collect(), |row| {
        (symbol.into(), Timestamp::from_nanosecond(take(row, "ts_recv").parse().unwrap()).unwrap())
    });
}
