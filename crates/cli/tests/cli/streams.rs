//! Rows that come over time, and what a replacement may cost.

use std::io::Read;

use crate::{Running, Shell, untimed, wait_until};

/// Waits until the snapshot `s` reads as `expected`.
#[track_caller]
fn shows(shell: &Shell, expected: &str) {
    wait_until(|| untimed(&String::from_utf8(shell.run("read s").out).unwrap()) == expected);
}

/// Ends a feed's input, and returns its exit status and what it said.
fn end(mut feed: Running) -> (Option<i32>, String) {
    let mut said = String::new();
    drop(feed.child.stdin.take());
    feed.child.stderr.take().unwrap().read_to_string(&mut said).unwrap();
    (feed.exit_status(), said)
}

#[test]
fn a_field_that_begins_null_or_whole_takes_prices() {
    let shell = Shell::new();
    let mut feed = shell.start("write s --num-ticks 3");
    feed.send("{\"sym\":\"A\",\"bid\":1,\"last\":null,\"x\":2,\"y\":null}\n");
    shows(&shell, "A,1.0,,2,");
    feed.send("{\"sym\":\"A\",\"bid\":1.5,\"last\":3.25,\"x\":2.5,\"y\":0.5,\"z\":\"new\"}\n");
    shows(&shell, "A,1.0,,2.0,, A,1.5,3.25,2.5,0.5,new");
    feed.send("{\"sym\":\"A\",\"x\":\"halt\"}\n");
    let (status, said) = end(feed);
    assert!(status == Some(1) && said.contains("\"halt\" does not fit f64"), "{said}");
    assert_eq!(shell.types(), "f64 f64 f64 f64 string[16]");
}

#[test]
fn a_feed_that_dies_in_the_middle_of_a_line_stores_none_of_it() {
    let shell = Shell::new();
    let mut feed = shell.start("write s");
    feed.send("sym,ask\nA,189.52\nA,18");
    shows(&shell, "A,189.52");
    let (status, said) = end(feed);
    assert!(status == Some(1) && said.contains("line 3, the stream ended in the middle"), "{said}");
    shows(&shell, "A,189.52");
    shell.file("input", "sym,ask\nA,18").ok("write s input");
    shows(&shell, "A,18.0");
}

#[test]
fn a_replacement_with_no_usable_row_changes_nothing() {
    let shell = Shell::new();
    let before = shell.load("sym,type,bid\nA,match,1.5\n", "");
    shell.file("header", "sym,type,bid\n").file("input", "sym,type,bid\nB,match,2.5\n");
    for flags in ["input --where type=Match", "input --types bid=i64 --skip-bad-rows", "header"] {
        shell.run(&format!("write s --replace {flags}")).fails(&["nothing was replaced"]);
    }
    shell
        .pipe("{\"sym\":\"B\"}\n", "write s --replace --where sym=C")
        .fails(&["nothing was replaced"]);
    assert_eq!(shell.ok("read s"), before);

    shell.ok("freeze s close");
    shell.run("write close input --replace").fails(&["frozen"]);
    assert_eq!(shell.ok("read close"), before);
}

#[test]
fn what_a_stream_replaced_is_kept_until_it_ends_cleanly() {
    let shell = Shell::new();
    let before = shell.load("sym,bid\nA,1.5\nA,1.75\n", "");
    let replace_with = |price: &str, ending: &str| {
        let mut feed = shell.start("write s --replace");
        feed.send(&format!("sym,bid\nB,{price}\n"));
        shows(&shell, &format!("B,{price}"));
        feed.send(ending);
        end(feed)
    };
    for price in ["2.5", "3.5"] {
        let (status, said) = replace_with(price, "End of report\n");
        assert!(status == Some(1) && said.contains("`ticksnap revert s`"), "{said}");
    }
    shell.ok("revert s");
    assert_eq!(shell.ok("read s"), before);
    assert_eq!(replace_with("4.5", "").0, Some(0));
    shell.run("revert s").fails(&["nothing to go back to"]);
}
