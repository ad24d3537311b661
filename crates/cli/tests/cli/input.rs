//! Files as people save them.

use std::io::Write;

use crate::{Shell, untimed};

const CLEAN: &str = "time,symbol,price,size,venue\n2024-03-25T14:30:00.5Z,AAPL,1189.5,100,XNAS\n2024-03-25T14:30:01Z,BRK B,0.25,,Bâle\n";
const READ: &str = "SYMBOL_NAME,price,size,venue,TICK_TIME\nAAPL,1189.5,100,XNAS,2024-03-25T14:30:00.500000000Z\nBRK B,0.25,,Bâle,2024-03-25T14:30:01.000000000Z\n";

#[test]
fn ordinary_files_give_the_same_as_a_clean_one() {
    let shell = Shell::new();
    let european = CLEAN.replace(',', ";").replace("1189.5", "1189,5").replace("0.25", "0,25");
    let quoted: String =
        CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect();
    let texts = [
        CLEAN.into(),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        european.replace("1189,5", "1.189,5"),
        european,
        CLEAN.replace("1189.5", "\"1,189.5\""),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("Trades, as exported\n\nFrom: the desk,,,,\n{CLEAN}"),
        CLEAN.replace('\n', "\n\n,,,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', " , "),
        CLEAN.replace("time,symbol", "Time,SYMBOL"),
        CLEAN.replace('T', " ").replace('Z', ""),
        CLEAN.replace("2024-03-25T", "03/25/2024 "),
        CLEAN.replace(",,", ",NULL,"),
        CLEAN.replacen(
            "2024-03-25T14:30:01Z",
            "time,symbol,price,size,venue\n2024-03-25T15:30:01+01:00",
            1,
        ),
        quoted,
    ];
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    for content in texts.map(String::into_bytes).into_iter().chain([
        utf16,
        gzip.finish().unwrap(),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
    ]) {
        assert_eq!(shell.load(&content, ""), READ, "{}", content.escape_ascii());
    }
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let cases: [(&[u8], &str, &str, &str); 8] = [
        (b"sym,time\nA,01/02/2024\n", "--date-order", "--date-order dmy", "A,2024-02-01T00:00:00"),
        (
            b"sym,time\nA,93000\n",
            "--time-format",
            "--time-format epoch-ms",
            "A,1970-01-01T00:01:33",
        ),
        (
            b"sym,time\nA,09:30:00\n",
            "--date",
            "--date 2024-07-01 --timezone America/New_York",
            "A,2024-07-01T13:30:00",
        ),
        (b"sym,x\nA,\"1,234\"\n", "--decimal", "--decimal comma", "A,1.234,"),
        (b"sym,x\nA,caf\xe9\n", "--encoding", "--encoding windows-1252", "A,café,"),
        (b"A,1.5\nB,2.5\n", "--columns", "--columns sym,x", "A,1.5,"),
        (b"id,x\nA,1\n", "--symbol-name-field", "--symbol-name-field ID", "A,1,"),
        (b"sym,seen\nA,2024-01-02\n", "--time-field", "--time-field now", "A,2024-01-02,"),
    ];
    for (content, flag, flags, row) in cases {
        let shell = Shell::new();
        shell.file("input", content).run("write s input").fails(&[flag]);
        assert_eq!(shell.ok("list").lines().count(), 1, "nothing is left behind");
        assert!(shell.load(content, flags).contains(row), "{flags}");
    }
    let shell = Shell::new();
    for (time, problem) in [("2024-11-03 01:30", "comes twice"), ("2024-03-10 02:30", "is skipped")]
    {
        shell
            .pipe(format!("sym,time\nA,{time}\n"), "write s --timezone America/New_York")
            .fails(&[problem, "--timezone", "line 2"]);
    }
    assert!(shell.load("sym,time\nA,2024-11-03 01:30\n", "--timezone -05").contains("06:30"));
}

#[test]
fn inferred_types_lose_nothing() {
    let shell = Shell::new();
    let rows = "A,9007199254740993,18446744073709551615,007,0.12345678901234567890,true,2024-01-02,\"[1.5,2.0]\",NA";
    let read = shell.load(format!("sym,a,b,c,d,e,f,g,h\n{rows}\n"), "--time-field now");
    assert_eq!(shell.types(), "i64 u64 string[16] decimal[20] bool date f64[2] string[16]");
    assert_eq!(untimed(&read), rows.replace("007,", "\"007\",").replace("NA", "\"NA\""));
    shell.load("sym,a\n0700,9007199254740993\n0700,0.5\n", "");
    assert_eq!(
        (shell.types(), untimed(&shell.ok("read s"))),
        ("decimal[1]".into(), "0700,9007199254740993.0 0700,0.5".into())
    );
}

#[test]
fn a_late_surprise_widens_a_new_snapshot_and_stops_an_append() {
    let shell = Shell::new();
    let content = format!(
        "sym,size,note,code\n{}B,0.5,{},007\n",
        "A,1,x,7\n".repeat(100_000),
        "y".repeat(40)
    );
    assert!(shell.load(&content, "").contains(&format!("B,0.5,{},\"007\"", "y".repeat(40))));
    assert_eq!(shell.types(), "f64 string[128] string[16]");

    shell.pipe("sym,size,note,code\nA,1,x,7\n", "write t").ok();
    shell.pipe(&content, "write t").fails(&[
        "standard input, line 100002",
        "\"size\"",
        "\"0.5\"",
        "ticksnap alter NAME --types size=TYPE",
        "100000 rows were stored",
    ]);
    shell.ok("alter t --types size=f64");
    shell.pipe("sym,size,note,code\nB,0.5,y,7\n", "write t").ok();
    assert_eq!(untimed(&shell.ok("read t")), "A,1.0,x,7 B,0.5,y,7");
}

#[test]
fn a_bad_row_stops_the_load_or_is_counted() {
    let shell = Shell::new();
    shell.file("input", "sym,note,x\nA,\"two\nlines\",1\nB,b,oops\nC,c\n,d,4\nE,e,5\n");
    shell.run("write s input --types x=i8").fails(&[
        "input, line 4",
        "column \"x\"",
        "\"oops\"",
        "1 rows were stored",
    ]);
    assert_eq!(shell.ok("symbols s"), "SYMBOL_NAME\nCEP_SNAPSHOT::A\n");
    let skipping = shell.run("write s input --skip-bad-rows");
    for part in [
        "line 5, it has 2 cells",
        "line 6, column \"sym\"",
        "5 rows read, 2 stored, 0 dropped, 3 skipped, 2 series",
    ] {
        assert!(skipping.err.contains(part), "{}", skipping.err);
    }
}

#[test]
fn replace_keeps_the_old_snapshot_if_the_input_is_unusable() {
    let shell = Shell::new();
    shell.load(CLEAN, "");
    shell.file("bad", format!("{CLEAN}not a time,A,1,1,X\n")).file("empty", "");
    for file in ["bad", "empty", "missing"] {
        shell.run(&format!("write s {file} --replace")).fails(&[file]);
    }
    shell
        .pipe(format!("{CLEAN}not a time,A,1,1,X\n"), "write s --replace")
        .fails(&["the snapshot is as it was"]);
    assert_eq!(shell.ok("read s"), READ);
}

#[test]
fn a_header_alone_is_no_error_and_settles_no_type() {
    let shell = Shell::new();
    assert_eq!(
        shell.load("time,symbol,price,size,venue\n", ""),
        "SYMBOL_NAME,price,size,venue,TICK_TIME\n"
    );
    shell.pipe(CLEAN, "write s").ok();
    assert_eq!(shell.ok("read s"), READ);
    assert!(shell.ok("info s --format json").contains("\"num_ticks\":9"));
}

#[test]
fn json_lines_may_be_nested_mixed_and_sparse() {
    let shell = Shell::new();
    let lines = r#"{"e":"hello","channels":[{"a":[1]}]}
{"e":"trade","data":{"s":"BTC","p":"0.50","q":1},"T":1711377000000}

{"T":1711377001000,"e":"trade","data":{"p":"2","s":"É\u00e9\"","late":true}}
"#;
    let read = shell.load(
        lines,
        "--where e=trade --rename data.p=price --symbol-name-field data.s --time-field T",
    );
    assert_eq!(read.lines().next(), Some("SYMBOL_NAME,e,price,data.q,data.late,TICK_TIME"));
    assert_eq!(untimed(&read), "BTC,trade,0.5,1, \"Éé\"\"\",trade,2.0,,true");
    shell
        .pipe("{\"sym\":\"A\"}\n{\"sym\":\"B\",}\n", "write t")
        .fails(&["line 2", "not a JSON object"]);
    assert_eq!(
        untimed(&shell.load("# captured today\n{\"sym\":\"A\",\"x\":\"(1.5)\"}\n", "")),
        "A,-1.5"
    );
}

#[test]
fn two_levels_of_columns_are_one_header() {
    let shell = Shell::new();
    let one = "Price,Close,Volume\nTicker,KITE,KITE\nDate,,\n2024-03-25,1.5,100\n";
    let two = "Price,Close,Close\nTicker,KITE,MOTH\nDate,,\n2024-03-25,1.5,100\n";
    for (content, names) in [(one, "Close,Volume"), (two, "KITE,MOTH")] {
        assert_eq!(
            shell.load(content, "--symbol A --time-field Date"),
            format!("SYMBOL_NAME,{names},TICK_TIME\nA,1.5,100,2024-03-25T00:00:00.000000000Z\n")
        );
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let tar = [&[b'a'; 257][..], b"ustar", &[0; 250]].concat();
    let cases: [(&[u8], &str); 4] = [
        (&tar, "a tar archive"),
        (b"\x50\x2a\x4d\x18\x10\0\0\0DBZ\x01", "DBZ"),
        (b"1711373400 {\"sym\":\"A\",\"x\":1}\n", "before their JSON"),
        (b"<!DOCTYPE html>\n<p>Too many requests", "HTML"),
    ];
    for (content, kind) in cases {
        Shell::new().pipe(content, "write s").fails(&[kind]);
    }
}

#[test]
fn limits_are_refused_by_name() {
    let shell = Shell::new();
    shell
        .pipe(format!("{{\"sym\":\"A\",\"a\":{}", "[".repeat(100_000)), "write s")
        .fails(&["limit of 64 levels"]);
    shell
        .file("long", format!("sym,x\nA,\"{}", "x\n".repeat(9 << 20)))
        .run("write s long")
        .fails(&["line 2 is longer than the limit"]);
    shell
        .pipe(Vec::from_iter((0..5000).map(|index| format!("c{index}"))).join(","), "write s")
        .fails(&["limit of 4096 columns"]);
}

#[test]
fn the_flags_shape_the_rows() {
    let shell = Shell::new();
    let content = "ignored\n2024-03-25|093000004|A|1.5|x\n2024-03-25|093000005|A|2.5|y\n";
    let flags = "--skip-lines 1 --columns d,t,s,p,junk --time-field d,t --time-format '%F %H%M%S%f' --symbol-name-field s --fields p --types p=decimal[2]";
    assert_eq!(
        shell.load(content, flags),
        "SYMBOL_NAME,p,TICK_TIME\nA,1.50,2024-03-25T09:30:00.004000000Z\nA,2.50,2024-03-25T09:30:00.005000000Z\n"
    );
    assert!(
        shell
            .load(
                "time,x\n34200.000000001,1\n",
                "--symbol '' --time-format seconds-of-day --date 2024-03-25"
            )
            .contains("\"\",1,2024-03-25T09:30:00.000000001Z")
    );
    assert_eq!(untimed(&shell.load("sym,bid,ask\nA,1,\nA,,2\n", "--merge")), "A,1, A,1,2");
    assert_eq!(
        untimed(&shell.load("sym,n\nA,2\nA,1\nA,2\n", "--dedup-field N --dedup-ties first")),
        "A,2"
    );

    assert!(
        shell
            .pipe(CLEAN, "write dry --dry-run")
            .ok()
            .contains("price                  f64, nullable")
    );
    shell.run("read dry").fails(&["no snapshot"]);
    shell.file("one", "sym,x\nA,1\n").file("two", "X;SYM\n2.5;B\n").ok("write both one two");
    assert_eq!(untimed(&shell.ok("read both")), "A,1.0 B,2.5");
}
