//! The time of a tick, and the order of the rows.

use crate::{Shell, untimed};

fn times(read: &str) -> Vec<&str> {
    read.lines().skip(1).map(|line| &line.rsplit_once(',').unwrap().1[..23]).collect()
}

#[test]
fn whatever_looks_like_a_time_is_offered() {
    let cases = [
        ("sym,date\nA,20240325 09:30:00 US/Eastern", "date"),
        ("sym,quotedate\nA,3/25/24", "quotedate"),
        ("sym,x\nA,25-Mar-24", "x"),
        ("sym,x\nA,Mon Mar 25 09:30:00 2024", "x"),
        ("sym,x\nA,20240325", "x"),
        ("sym,T\nA,1711373400000", "T"),
        ("sym,created_at\nA,1711373400.5", "created_at"),
        ("sym,d,t\nA,2024-03-25,09:30:00", "d,t"),
        ("sym,Date,Time\nA,03/25/2024,09:30", "Date,Time"),
        ("sym,Date,Time\nA,20240325,93000", "Date,Time"),
    ];
    for (content, offered) in cases {
        Shell::new().pipe(content, "write s").fails(&[&format!("--time-field {offered} ")]);
    }
    let shell = Shell::new();
    shell.pipe("sym,x,ts_event\nA,1,5", "write s --fields x").fails(&["--time-field ts_event"]);
    shell.pipe("sym,volume,order_id\nA,1711373400,1711373400000", "write s").ok();
}

#[test]
fn a_time_is_read_as_it_was_described() {
    let cases: [(&str, &str, &[&str]); 8] = [
        ("time\n03.04.2024 10:00", "--date-order mdy", &["2024-03-04T10:00:00.000"]),
        ("time\n03-04-2024", "--date-order dmy", &["2024-04-03T00:00:00.000"]),
        (
            "time\n03.04.2024\n03.25.2024",
            "",
            &["2024-03-04T00:00:00.000", "2024-03-25T00:00:00.000"],
        ),
        (
            "d,t\n3252024,5\n3252024,130",
            "--time-field d,t --time-format '%m%d%Y %H%M'",
            &["2024-03-25T00:05:00.000", "2024-03-25T01:30:00.000"],
        ),
        (
            "time\n13000004\n143000005",
            "--date 2024-03-25 --time-format %H%M%S%f",
            &["2024-03-25T01:30:00.004", "2024-03-25T14:30:00.005"],
        ),
        (
            "time\n13000004",
            "--date 2024-03-25 --time-format %H%M%S%3f",
            &["2024-03-25T01:30:00.004"],
        ),
        (
            "d,t\n20240325,93000\n20240325,143000",
            "--time-field d,t",
            &["2024-03-25T09:30:00.000", "2024-03-25T14:30:00.000"],
        ),
        (
            "d,t\n2024-03-25,34200.5",
            "--time-field d,t --time-format seconds-of-day",
            &["2024-03-25T09:30:00.500"],
        ),
    ];
    let shell = Shell::new();
    for (content, flags, expected) in cases {
        let with_x: String = content.lines().map(|line| format!("{line},x\n")).collect();
        assert_eq!(times(&shell.load(with_x, &format!("--symbol A {flags}"))), expected);
    }
    let flags = "write t --symbol A --date 2024-03-25 --time-format %H%M%S%f";
    shell.pipe("time,x\n13000004,1\n", flags).fails(&["leading zeros", "%H%M%S%3f"]);
}

#[test]
fn the_last_date_is_a_date() {
    let shell = Shell::new();
    let read = shell.load("sym,expiry\nA,9999-12-31\nA,0001-01-01\n", "--time-field now");
    assert_eq!(untimed(&read), "A,9999-12-31 A,0001-01-01");
    assert_eq!((shell.load(&read, ""), shell.types()), (read, "date".into()));
}

fn history(days: impl Iterator<Item = i64> + Clone) -> String {
    let row = |symbol, day: i64| format!("{symbol},{},{day}.5\n", 1_000_000_000 + day * 3600);
    let rows = days.flat_map(|day| ["A", "B"].map(|symbol| row(symbol, day)));
    "sym,time,close\n".to_owned() + &rows.collect::<String>()
}

#[test]
fn a_file_that_runs_newest_first_is_stored_from_its_end() {
    let shell = Shell::new();
    for days in [2, 60_000] {
        shell.load(history(0..days), "");
        let expected = shell.ok("read s A");
        shell.load(history((0..days).rev()), "");
        assert_eq!(shell.ok("read s A"), expected);
        shell
            .pipe(history((0..days).rev()), "write s --replace --num-ticks 9 --order newest-first")
            .ok();
        assert_eq!(shell.ok("read s A"), expected);
    }
    shell
        .file("old", history((0..2).rev()))
        .file("new", history(2..4))
        .ok("write t old new --num-ticks 9");
    shell.file("newer", history((4..6).rev())).ok("write t newer");
    assert_eq!(untimed(&shell.ok("read t A")), "A,0.5 A,1.5 A,2.5 A,3.5 A,4.5 A,5.5");
    shell.ok("write u old --order oldest-first");
    assert_eq!(untimed(&shell.ok("read u A")), "A,0.5");
}

#[test]
fn a_pipe_that_runs_newest_first_is_stopped() {
    let shell = Shell::new();
    shell.pipe(history((0..3).rev()), "write s").fails(&["--order newest-first"]);
    shell.run("read s").fails(&["no snapshot"]);
    shell.pipe(history([0, 2, 1, 3].into_iter()), "write s").ok();
}
