//! What `read` writes.

use crate::{Shell, untimed};

const AWKWARD: &str = r#"{"sym":"007","i":-9223372036854775808,"f":1e-300,"d":"1.50","t":"=HYPERLINK(\"x\")","b":true,"a":[1.5,2],"day":"1969-12-31","time":"1969-12-31T23:59:59.999999999Z"}
{"sym":" pad, \"q\"\n","i":null,"f":"NaN","d":"-0.05","t":"","b":false,"a":null,"day":null,"time":"2261-01-01T00:00:00Z"}
{"sym":"","i":0,"f":-0.0,"d":null,"t":"'+SUM(1)","b":null,"a":[0,-1e21],"day":"2024-02-29","time":"2024-01-01T00:00:00Z"}
{"sym":"NA","i":1,"f":"-inf","d":"3","t":"12","b":null,"a":[1,2],"day":null,"time":"2024-01-01T00:00:00Z"}
"#;

#[test]
fn what_read_writes_write_takes_back() {
    let shell = Shell::new();
    shell.load(AWKWARD, "--types d=decimal[2]");
    let (original, types) = (shell.ok("read s --format jsonl"), shell.types());
    shell.ok("freeze s original");
    for format in ["csv", "jsonl", "parquet", "arrow"] {
        shell
            .pipe(shell.run(&format!("read original --format {format}")).out, "write s --replace")
            .ok();
        assert_eq!(
            (shell.ok("read s --format jsonl"), shell.types()),
            (original.clone(), types.clone()),
            "{format}"
        );
        shell.ok(&format!("read original --output copy.{format}"));
        shell.ok(&format!("write s copy.{format}"));
        assert_eq!(shell.ok("read s --format jsonl"), original, "{format}");
    }
}

#[test]
fn parquet_and_arrow_keep_exact_types() {
    let shell = Shell::new();
    let read =
        shell.load("sym,a,b,c,d\nA,1.1,0x00ff,x,7\n", "--types a=f32,b=bytes[2],c=string[3],d=u8!");
    assert_eq!(untimed(&read), "A,1.1,0x00ff,x,7");
    for format in ["parquet", "arrow"] {
        shell.pipe(shell.run(&format!("read s --format {format}")).out, "write t --replace").ok();
        assert_eq!(
            shell.ok("info t --format rust").replace("struct T", "struct S"),
            shell.ok("info s --format rust")
        );
        assert_eq!(shell.ok("read t"), read);
    }
}

#[test]
fn a_spreadsheet_runs_nothing_and_ordinary_text_stays_exact() {
    let shell = Shell::new();
    let read = shell.load("sym,t\nA,=cmd|' /C calc'!A0\nA,@SUM(1)\nA,@O I\nA,=USD\nA,-x\n", "");
    assert_eq!(untimed(&read), "A,'=cmd|' /C calc'!A0 A,'@SUM(1) A,@O I A,=USD A,-x");
}

#[test]
fn no_control_character_gets_into_text_for_people() {
    let shell = Shell::new();
    shell.load("sym,\x1b[2Jname\n\x1b]0;x\x07,\u{9b}31m\n", "");
    let error = shell.pipe("sym,time\nA,\x1b[31m\n", "write t").err;
    for text in [
        "read s --format table",
        "read s --format jsonl",
        "info s",
        "info s --format json",
        "info s --format c",
    ]
    .map(|line| shell.ok(line))
    .into_iter()
    .chain([error])
    {
        assert!(
            !text.contains(|character: char| character.is_control() && character != '\n'),
            "{text:?}"
        );
    }
}

#[test]
fn a_failed_read_leaves_an_existing_file_alone() {
    let shell = Shell::new();
    shell.load("sym,x\nA,1\n", "");
    shell
        .file("out.csv", "precious")
        .run("read s --fields y --output out.csv")
        .fails(&["no column \"y\""]);
    assert_eq!(std::fs::read_to_string(shell.path("out.csv")).unwrap(), "precious");
}

#[test]
fn the_name_of_the_output_is_obeyed_or_refused() {
    let shell = Shell::new();
    let read = shell.load("sym,time,x\nA,2024-03-25,1.5\n", "");
    for (name, start) in [("a.csv.gz", b"\x1f\x8b"), ("a.jsonl.zst", b"\x28\xb5"), ("a.pq", b"PA")]
    {
        shell.ok(&format!("read s --output {name}"));
        assert!(std::fs::read(shell.path(name)).unwrap().starts_with(start), "{name}");
        shell.ok(&format!(
            "write t {name} --replace --where TICK_TIME=2024-03-25T00:00:00.000000000Z"
        ));
        assert_eq!(shell.ok("read t"), read);
    }
    for name in ["a.xlsx", "a.csv.bz2", "a.tsv"] {
        shell.run(&format!("read s --output {name}")).fails(&["cannot write"]);
        assert!(!shell.path(name).exists());
    }
}
