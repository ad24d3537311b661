//! Commands that end by themselves.

use crate::{Shell, untimed};

const QUOTES: &str = "sym,venue,bid,time\nAAPL,X,1,2024-01-01T00:00:01Z\nMSFT,X,2,2024-01-01T00:00:02Z\nAAPL,Y,3,2024-01-01T00:00:03Z\nAAPL,X,4,2100-01-01T00:00:00Z\n";

#[test]
fn read_selects_symbols_ticks_and_fields() {
    let shell = Shell::new();
    assert_eq!(
        untimed(&shell.load(QUOTES, "--group-by venue")),
        "AAPL,X,1 AAPL,X,4 AAPL,Y,3 MSFT,X,2"
    );
    let cases = [
        ("MSFT unknown", "MSFT,X,2"),
        ("--pattern A% --last 1 --scan", "AAPL,X,4 AAPL,Y,3"),
        ("--max-age 1d --fields bid", "AAPL,4"),
        ("CEP_SNAPSHOT::MSFT --default-db OTHER", "MSFT,X,2"),
    ];
    for (flags, expected) in cases {
        assert_eq!(untimed(&shell.ok(&format!("read s {flags}"))), expected);
    }
    assert_eq!(shell.ok("read nothing --allow-snapshot-absence"), "SYMBOL_NAME,TICK_TIME\n");
}

#[test]
fn list_and_symbols_name_their_databases() {
    let shell = Shell::new();
    shell.load(QUOTES, "");
    shell.pipe("x\n1\n", "write --symbol OTHER::IBM").ok();
    assert_eq!(
        shell.ok("list"),
        "SNAPSHOT_NAME,STORAGE_TYPE,DB_NAME\ns,MEMORY_MAPPED_FILE,CEP_SNAPSHOT\nVALUE,MEMORY_MAPPED_FILE,OTHER\n"
    );
    assert_eq!(shell.ok("symbols --database OTHER"), "SYMBOL_NAME\nOTHER::IBM\n");
    assert_eq!(
        shell.ok("symbols s --pattern A% --discard-on-match"),
        "SYMBOL_NAME\nCEP_SNAPSHOT::MSFT\n"
    );
}

#[test]
fn failures_and_usage_errors_have_their_own_statuses() {
    let shell = Shell::new();
    shell.load(QUOTES, "");
    shell.run("read s --database OTHR").fails(&["locator.yaml", "did you mean \"OTHER\""]);
    shell.pipe(QUOTES, "write s --num-ticks 2").fails(&["--num-ticks is 2", "has 9"]);
    shell.pipe(QUOTES, "write t --symbol-name-field id").fails(&["no column \"id\""]);
    shell.pipe(QUOTES, "write ../t").fails(&["slash"]);
    for line in [
        "read s --last 0",
        "watch s",
        "watch s --every 1s --history --initial",
        "write s --snapshot-storage tape",
        "nonsense",
    ] {
        assert_eq!(shell.run(line).status, Some(2), "{line}");
    }
}

#[test]
fn join_adds_ticks_to_a_file() {
    let shell = Shell::new();
    shell.load(QUOTES, "");
    let input = "symbol,at\nAAPL,2024-01-01 00:00:02\nIBM,2024-01-01 00:00:02\n";
    let join = |flags: &str| shell.pipe(input, &format!("join s --fields symbol {flags}"));
    assert_eq!(untimed(&join("--last 1").ok()), "AAPL,X,4");
    assert_eq!(untimed(&join("--as-of at").ok()), "AAPL,2024-01-01T00:00:02.000000000Z,X,1");
    assert_eq!(join("--last 1 --snapshot-fields bid --prefix-for-output-ticks q. --default-fields-for-outer-join bid=0").ok(), "symbol,q.bid\nAAPL,4\nIBM,0\n");
    shell.pipe("sym,bid\nAAPL,1\n", "join s").fails(&["--prefix-for-output-ticks"]);
}

#[test]
fn a_snapshot_can_be_altered_frozen_verified_and_removed() {
    let shell = Shell::new();
    shell.load(QUOTES, "");
    shell.ok("freeze s close --to-database OTHER");
    shell.ok("alter s --num-ticks 1 --drop-fields venue --rename bid=price --types note=string[4] --drop-before 2025-01-01");
    assert_eq!(
        shell.ok("read s"),
        "SYMBOL_NAME,price,note,TICK_TIME\nAAPL,4,,2100-01-01T00:00:00.000000000Z\n"
    );
    assert_eq!(shell.ok("read close --database OTHER").lines().count(), 5);
    shell.ok("verify s");
    shell.file("CEP_SNAPSHOT/s/checkpoint.tks", "x").run("verify s").fails(&["checkpoint.tks"]);
    shell.ok("remove s");
    shell.run("remove s").fails(&["no snapshot"]);
}

#[test]
fn metrics_escape_their_labels() {
    let shell = Shell::new();
    shell.pipe(QUOTES, "write 'a\"b\nc'").ok();
    assert!(
        shell
            .ok("metrics")
            .contains("\nticksnap_series{database=\"CEP_SNAPSHOT\",snapshot=\"a\\\"b\\nc\"} 2\n")
    );
}

#[test]
fn the_demo_ends_by_itself_and_cleans_up() {
    let shell = Shell::new();
    let story = shell.ok("demo");
    assert!(
        story.contains("the writer is dead")
            && story.contains("the writer is closed")
            && story.contains(" 0 torn"),
        "{story}"
    );
    assert_eq!(std::fs::read_dir(shell.path("")).unwrap().count(), 1, "only the locator is left");
}

#[test]
fn numbers_that_restart_pass_dedup_only_when_asked() {
    let shell = Shell::new();
    shell.load("sym,n\nA,5\n", "--dedup-field n");
    shell.pipe("sym,n\nA,1\n", "write s").ok();
    assert_eq!(untimed(&shell.ok("read s")), "A,5");
    shell.pipe("sym,n\nA,2\nA,1\n", "write s --reset-dedup").ok();
    assert_eq!(untimed(&shell.ok("read s")), "A,5 A,2");
}

#[test]
fn a_replacement_says_which_options_it_forgets() {
    let shell = Shell::new();
    shell.load(QUOTES, "--group-by venue");
    let said = shell.pipe(QUOTES, "write s --replace").err;
    assert!(said.contains("had --num-ticks 9") && said.contains("had --group-by venue"), "{said}");
}
