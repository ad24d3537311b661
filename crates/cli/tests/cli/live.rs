//! Commands that run beside each other.

use std::io::{BufRead, BufReader, Read, Write};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{Running, Shell, untimed, wait_until};

/// A writer whose first row, `A,1`, is visible.
fn feed(shell: &Shell, flags: &str) -> Running {
    let mut writer = shell.start(&format!("write s {flags}"));
    writer.send("sym,x\nA,1\n");
    wait_until(|| shell.run("read s").out.windows(4).any(|row| row == b"A,1,"));
    writer
}

#[test]
fn rows_of_a_stream_are_visible_as_they_arrive() {
    let shell = Shell::new();
    let mut writer = feed(&shell, "");
    let (mut all, mut new) =
        (shell.start("follow s --count 3"), shell.start("follow s B --new-only --count 1"));
    assert_eq!([all.line(), new.line()], ["SYMBOL_NAME,x,TICK_TIME"; 2]);
    assert!(all.line().starts_with("A,1,"));
    writer.send("A,2\nB,");
    assert!(all.line().starts_with("A,2,"));
    writer.send("3\n");
    assert!(all.line().starts_with("B,3,") && new.line().starts_with("B,3,"));
    assert_eq!([all.exit_status(), new.exit_status()], [Some(0); 2]);
    shell.pipe("sym,x\nA,9\n", "write s").fails(&["already has a writer"]);
}

#[test]
fn a_signal_ends_a_stream_with_a_checkpoint() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let shell = Shell::new();
        let mut writer = feed(&shell, "--checkpoint-interval 1h");
        kill(Pid::from_raw(writer.child.id() as i32), signal).unwrap();
        assert_eq!(writer.exit_status(), Some(0));
        std::fs::remove_file(shell.path("CEP_SNAPSHOT/s/live.tks")).unwrap();
        let restored = shell.run("read s");
        assert!(restored.err.contains("restored from a checkpoint"));
        assert_eq!(untimed(&restored.ok()), "A,1");
        shell.pipe("sym,x\nB,2\n", "write s").ok();
        assert_eq!(shell.run("read s").err, "");
    }
}

#[test]
fn check_fails_for_a_silent_or_dead_writer() {
    let shell = Shell::new();
    let writer = feed(&shell, "");
    shell.ok("check s --max-age 10m");
    wait_until(|| shell.run("check s --max-age 50ms").err.contains("silent"));
    drop(writer);
    shell.run("check s").fails(&["no writer (dead)"]);
}

#[test]
fn a_failing_checkpoint_shows_in_info_and_in_the_exit_status() {
    let shell = Shell::new();
    let mut writer = feed(&shell, "--checkpoint-interval 10ms");
    wait_until(|| std::fs::create_dir(shell.path("CEP_SNAPSHOT/s/checkpoint.next")).is_ok());
    std::fs::remove_file(shell.path("CEP_SNAPSHOT/s/checkpoint.tks")).unwrap();
    writer.send("A,2\n");
    wait_until(|| shell.ok("info s").contains("the last checkpoint failed"));
    shell.run("check s").fails(&["checkpoint failed"]);
    writer.child.stdin = None;
    assert_eq!(writer.exit_status(), Some(1));
}

#[test]
fn follow_goes_on_through_a_replacement_and_ends_with_its_pipe() {
    let shell = Shell::new();
    shell.load("sym,x\nA,1\n", "");
    let mut follower = shell.start("follow s --conflate --format jsonl");
    assert!(follower.line().contains("\"x\":1"));
    shell.load("sym,y\nB,2\n", "");
    assert!(follower.line().contains("\"y\":2"));
    follower.out = None;
    assert_eq!(follower.exit_status(), Some(0));
}

#[test]
fn watch_prints_a_copy_on_each_firing() {
    let shell = Shell::new();
    shell.load("sym,x\nA,1\n", "");
    let timed = shell.ok("watch s --every 10ms --history --count 2");
    assert!(
        timed.starts_with("Timestamp,SYMBOL_NAME,x,TICK_TIME\n") && timed.lines().count() == 3,
        "{timed}"
    );

    shell.pipe("sym,bar\nT,1\n", "write bars").ok();
    let mut watcher = shell.start("watch s --trigger bars --initial --count 2");
    assert!(watcher.line().ends_with(",bar") && watcher.line().ends_with(",1"));
    shell.pipe("sym,bar\nT,2\n", "write bars").ok();
    assert!(watcher.line().ends_with(",2"));
    assert_eq!(watcher.exit_status(), Some(0));
}

#[test]
fn a_replay_waits_for_each_ticks_time() {
    let shell = Shell::new();
    shell.file("day", "sym,x,time\nA,1,2024-01-01T00:00:00Z\nA,2,2024-01-01T00:00:01Z\nA,3,2025-01-01T00:00:00Z\n");
    let _replay = shell.start("write s day --speed 100");
    wait_until(|| shell.run("read s").out.windows(4).any(|row| row == b"A,2,"));
    shell.ok("check s");
    assert_eq!(untimed(&shell.ok("read s")), "A,2");
}

#[test]
fn metrics_are_served_on_the_loopback_address() {
    let shell = Shell::new();
    let _writer = feed(&shell, "");
    let mut server = shell.start("metrics --listen 0");
    let announcement =
        BufReader::new(server.child.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let address = announcement.trim_start_matches("serving http://").trim_end_matches("/metrics");
    assert!(address.starts_with("127.0.0.1:"));
    let _idle = std::net::TcpStream::connect(address).unwrap();
    let (mut client, mut response) =
        (std::net::TcpStream::connect(address).unwrap(), String::new());
    client.write_all(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
    client.read_to_string(&mut response).unwrap();
    assert!(
        response.starts_with("HTTP/1.1 200")
            && response
                .contains("ticksnap_writer_alive{database=\"CEP_SNAPSHOT\",snapshot=\"s\"} 1")
    );
}
