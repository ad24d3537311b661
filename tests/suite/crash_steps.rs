//! A crash at every step. The real code runs under `ptrace`, one instruction or one system call at
//! a time. A kill would leave the files as they are at that moment, so each new state of the files
//! is copied and checked, both as it is and as if the machine had then rebooted.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use nix::libc;
use nix::sys::ptrace;
use nix::sys::signal::Signal;
use nix::sys::wait::{WaitStatus, waitpid};
use ticksnap::{Event, Reader, Row, Selection, Writer};
use ticksnap_format::layout::header;
use ticksnap_tests::{NAME, Scratch, X};

use crate::child::Actor;
use crate::migration;

type Files = Vec<(PathBuf, Vec<u8>)>;

/// Every state that the files pass through, instruction by instruction. Only the live file changes.
fn instruction_states(scratch: &Scratch, operation: &str) -> Vec<Files> {
    let actor = start(scratch, operation);
    let live = std::fs::File::open(scratch.live()).unwrap();
    let (mut states, mut last, mut buffer) = (Vec::new(), Vec::new(), vec![0; 1 << 17]);
    loop {
        let len = live.read_at(&mut buffer, 0).unwrap();
        assert!(len < buffer.len());
        if buffer[..len] != last {
            last = buffer[..len].to_vec();
            states.push(scratch.files());
        }
        ptrace::step(actor.pid(), None).unwrap();
        if has_finished(&actor) {
            return states;
        }
    }
}

/// Every state that the files pass through between system calls, and the calls.
fn system_call_states(scratch: &Scratch, operation: &str) -> (Vec<Files>, Vec<i64>) {
    let actor = start(scratch, operation);
    let attached =
        Reader::<Row>::at(&scratch.place()).unwrap().filter(|reader| !reader.status().restored);
    let (mut states, mut calls) = (vec![scratch.files()], Vec::new());
    loop {
        ptrace::syscall(actor.pid(), None).unwrap();
        if has_finished(&actor) {
            states.dedup();
            // Each call stops twice, on its way in and on its way out.
            return (states, calls.into_iter().step_by(2).collect());
        }
        states.push(scratch.files());
        if let Some(attached) = &attached {
            let now =
                Reader::<Row>::at(&scratch.place()).unwrap().map(|reader| reader.incarnation());
            assert_eq!(
                attached.status().superseded,
                now != Some(attached.incarnation()),
                "old and new readers disagree"
            );
        }
        let call = std::fs::read_to_string(format!("/proc/{}/syscall", actor.pid())).unwrap();
        calls.push(call.split(' ').next().unwrap().parse().unwrap());
    }
}

fn start(scratch: &Scratch, operation: &str) -> Actor {
    let actor = Actor::start("traced", scratch.root(), &[&operation]);
    assert!(has_finished(&actor));
    actor
}

fn has_finished(actor: &Actor) -> bool {
    match waitpid(actor.pid(), None).unwrap() {
        WaitStatus::Stopped(_, Signal::SIGTRAP) => false,
        WaitStatus::Stopped(_, Signal::SIGSTOP) => true,
        other => panic!("the actor failed: {other:?}"),
    }
}

/// A closed snapshot of A=1 A=2, and of `others` symbols that have no tick.
fn prepared(num_ticks: u64, others: usize) -> Scratch {
    let scratch = Scratch::default();
    let mut writer = scratch.writer().num_ticks(num_ticks).open().unwrap();
    (1..=2).for_each(|x| _ = writer.write("A", 0, &X { x }).unwrap());
    (0..others).for_each(|other| _ = writer.series(&other.to_string()).unwrap());
    writer.close().unwrap();
    scratch
}

/// Checks that the states show each of `contents` in turn, and after a reboot each of `durable`.
/// In every one, a reader needs no repair, and the next writer loses nothing and carries on.
#[track_caller]
fn check(states: &[Files], contents: &[&str], durable: &[&str]) {
    for (reboot, expected) in [(false, contents), (true, durable)] {
        let mut seen = Vec::new();
        for state in states {
            let scratch = Scratch::with_files(state);
            if reboot {
                scratch.reboot();
            }
            let before = scratch.contents();
            let reader = Reader::<X>::at(&scratch.place()).unwrap();
            reader.as_ref().inspect(|reader| _ = ticksnap::verify(reader.place()).unwrap());
            reader.as_ref().inspect(|reader| assert_reads_agree(reader));
            let follower = reader.map(|reader| reader.follow().unwrap());

            let mut writer = scratch.writer().open().unwrap();
            let after = scratch.contents();
            let later =
                &expected[expected.iter().position(|content| *content == before).expect(&before)..];
            assert!(
                later.contains(&&*after) || (before == "absent" && after.is_empty()),
                "{before:?} became {after:?}"
            );
            writer.write("a new symbol", 0, &X { x: 9 }).unwrap();
            assert!(scratch.contents().ends_with("a new symbol=9"));
            ticksnap::verify(writer.place()).unwrap();
            follower.into_iter().for_each(|follower| assert_follows(follower, &scratch));
            seen.push(before);
        }
        seen.dedup();
        assert_eq!(seen, expected, "after a reboot: {reboot}");
    }
}

/// Every way to read shows the same newest ticks.
fn assert_reads_agree(reader: &Reader<X>) {
    let (cut, scan) = (reader.cut().unwrap(), reader.scan().unwrap());
    assert!(cut.iter().eq(scan.iter()));
    let listed = reader.symbols(&Selection::all()).unwrap();
    for symbol in ["A", "a new symbol"] {
        let newest = cut.iter().filter(|tick| tick.0 == symbol).last().map(|tick| tick.1);
        assert_eq!(reader.latest(symbol).unwrap(), newest);
        assert_eq!(reader.last_n(symbol, 9).unwrap().pop(), newest);
        assert_eq!(listed.iter().any(|listed| listed == symbol), newest.is_some());
    }
}

/// A follower from before the recovery ends up with every change, each once.
fn assert_follows(mut follower: ticksnap::Follower<X>, scratch: &Scratch) {
    let mut numbers = std::collections::BTreeMap::<String, u64>::new();
    while let Some(event) = follower.poll().unwrap() {
        match event {
            Event::Cut(cut) => {
                numbers = cut.iter().map(|(symbol, tick)| (symbol.into(), tick.number)).collect()
            }
            Event::Tick { symbol, tick, .. } => {
                assert_eq!(numbers.insert(symbol.into(), tick.number).unwrap_or(0) + 1, tick.number)
            }
            Event::Cleared { symbol, .. } => assert!(numbers.remove(symbol).is_some()),
            Event::Reset => {}
            other => panic!("unexpected {other:?}"),
        }
    }
    assert_eq!(
        numbers,
        scratch
            .reader()
            .cut()
            .unwrap()
            .iter()
            .map(|(symbol, tick)| (symbol.into(), tick.number))
            .collect()
    );
}

#[test]
fn a_write() {
    let lone = instruction_states(&prepared(1, 0), "write");
    assert!(lone.len() >= 8);
    check(&lone, &["A=2", "A=3"], &["A=2"]);
    check(&instruction_states(&prepared(2, 0), "write"), &["A=1 A=2", "A=2 A=3"], &["A=1 A=2"]);
}

#[test]
fn a_clear() {
    check(&instruction_states(&prepared(1, 0), "clear"), &["A=2", ""], &["A=2"]);
    check(&instruction_states(&prepared(2, 0), "clear"), &["A=1 A=2", ""], &["A=1 A=2"]);
}

/// With 42 series the next table is begun, and with 44 it is published. With 48 a chunk is added.
#[test]
fn a_new_series_and_the_growth_that_it_causes() {
    for series in [1, 42, 44, 48] {
        let states = instruction_states(&prepared(1, series - 1), "new series");
        check(&states, &["A=2", "A=2 a new symbol=3"], &["A=2"]);
    }
}

#[test]
fn a_write_that_adds_a_segment_to_its_ring() {
    let scratch = Scratch::default();
    let builder =
        scratch.writer().num_ticks(5).reread_prevention_level(1000).dedup_field(["TICK_TIME"]);
    let mut writer = builder.open().unwrap();
    // The segment after these has 256 slots.
    (0..256).for_each(|_| _ = writer.write("A", 0, &X { x: 2 }).unwrap());
    writer.close().unwrap();
    let (before, after) = ("A=2 A=2 A=2 A=2 A=2", "A=2 A=2 A=2 A=2 A=3");
    let states = instruction_states(&scratch, "write");
    check(&states, &[before, after], &[before]);
    let top = |files: &Files| {
        let (_, live) = files.iter().find(|(path, _)| path.ends_with("live.tks")).unwrap();
        u64::from_le_bytes(live.as_chunks().0[header::TOP])
    };
    assert_eq!(top(&states[states.len() - 1]) - top(&states[0]), 256 * 3);
}

#[test]
fn a_recovery() {
    let crashes = instruction_states(&prepared(2, 0), "new series");
    let needs_recovery = |state: &&Files| {
        let scratch = Scratch::with_files(state);
        let attachment = scratch.attachment();
        let store = attachment.store();
        let unlinked =
            store.series_count() == 2 && store.series_of("a new symbol").unwrap().is_empty();
        unlinked || scratch.is_in_mid_write()
    };
    let crashes: Vec<_> = crashes.iter().filter(needs_recovery).collect();
    let (before, after) = ("A=1 A=2", "A=1 A=2 a new symbol=3");
    let cases =
        [(0, &[before][..]), (crashes.len() - 4, &[before, after]), (crashes.len() - 1, &[after])];
    for (crash, contents) in cases {
        let states = instruction_states(&Scratch::with_files(crashes[crash]), "recover");
        assert!(states.len() > 1);
        check(&states, contents, &[before]);
    }
}

#[test]
fn a_creation() {
    check(&system_call_states(&Scratch::default(), "open").0, &["absent", ""], &["absent", ""]);
}

#[test]
fn a_checkpoint() {
    for (operation, order) in [("checkpoint", "sync"), ("new base", "sync sync rename sync")] {
        let (states, calls) = system_call_states(&prepared(2, 0), operation);
        check(&states, &["A=2 A=3"], &["A=1 A=2", "A=2 A=3"]);
        assert_eq!(durability_calls(&calls), order);
        for mut state in states {
            // Until it has been renamed, any of a new base may be missing.
            let draft = state.iter_mut().find(|(path, _)| path.ends_with("checkpoint.next"));
            draft
                .into_iter()
                .for_each(|(_, content)| content.iter_mut().step_by(50).for_each(|it| *it = 0));
            let scratch = Scratch::with_files(&state);
            scratch.reboot();
            let bookmark = scratch.writer().open().unwrap().bookmark().unwrap();
            assert_eq!(bookmark.is_some(), scratch.contents() == "A=2 A=3");
        }
    }
}

#[test]
fn a_migration() {
    let scratch = Scratch::with_files(&migration::killed("deep"));
    let mut after_a_reboot = Vec::new();
    for state in system_call_states(&scratch, "migrate").0 {
        for reboot in [false, true] {
            let scratch = Scratch::with_files(&state);
            reboot.then(|| scratch.reboot());
            let ticks = migration::ticks(&scratch);
            let writer = Writer::<Row>::builder(&scratch.db, NAME).open().unwrap();
            assert_eq!(writer.bookmark().unwrap().unwrap(), b"after 13");
            assert_eq!(migration::ticks(&scratch), ticks);
            match reboot {
                true => after_a_reboot.push(ticks),
                false => assert_eq!(ticks, migration::expected("deep", 14)),
            }
        }
    }
    after_a_reboot.dedup();
    assert_eq!(after_a_reboot, [13, 14].map(|last| migration::expected("deep", last)));
}

#[test]
fn a_restore() {
    let scratch = prepared(2, 0);
    scratch.reboot();
    let (states, calls) = system_call_states(&scratch, "open");
    check(&states, &["A=1 A=2"], &["A=1 A=2"]);
    assert_eq!(
        durability_calls(&calls),
        "rename sync sync",
        "what a writer builds on is on the disk"
    );
}

#[test]
fn a_reset() {
    let (states, calls) = system_call_states(&prepared(2, 0), "reset");
    check(&states, &["A=2 A=3", ""], &["A=1 A=2", ""]);
    assert_eq!(durability_calls(&calls), "sync rename rename sync");
}

#[test]
fn a_replacement() {
    check(&system_call_states(&prepared(2, 0), "replace").0, &["A=1 A=2", ""], &["A=1 A=2", ""]);
}

#[test]
fn an_alteration() {
    check(
        &system_call_states(&prepared(2, 0), "alter").0,
        &["A=1 A=2", "A=2"],
        &["A=1 A=2", "A=2"],
    );
}

#[test]
fn a_removal() {
    let (states, calls) = system_call_states(&prepared(2, 0), "remove");
    check(&states, &["A=1 A=2", "absent"], &["A=1 A=2", "absent"]);
    assert_eq!(durability_calls(&calls), "sync");
}

/// Copies of files cannot show what had reached the disk, so the order of these calls is checked.
fn durability_calls(calls: &[i64]) -> String {
    let name = |&call: &i64| match call {
        libc::SYS_fsync | libc::SYS_fdatasync => Some("sync"),
        libc::SYS_renameat | libc::SYS_renameat2 => Some("rename"),
        _ => None,
    };
    calls.iter().filter_map(name).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_hot_path_makes_no_system_call_and_allocates_nothing() {
    let (_, mut calls) = system_call_states(&Scratch::default(), "hot path");
    // These are the actor stopping itself. The clock is a call only where the kernel offers no vDSO.
    let harmless = [
        libc::SYS_gettid,
        libc::SYS_getpid,
        libc::SYS_tgkill,
        libc::SYS_tkill,
        libc::SYS_rt_sigprocmask,
        libc::SYS_clock_gettime,
    ];
    calls.retain(|call| !harmless.contains(call));
    assert!(calls.is_empty(), "{calls:?}");
}
