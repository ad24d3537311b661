//! Data goes to standard output, and everything else to standard error.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use ticksnap_files::printable;

/// The options that the libraries' messages name, and that are flags here.
const OPTIONS: [&str; 15] = [
    "cursor_file",
    "symbol_name_field",
    "time_field",
    "num_ticks",
    "group_by",
    "dedup_field",
    "dedup_ties",
    "journal_ticks",
    "checkpoint_interval",
    "reread_prevention_level",
    "prefix_for_output_ticks",
    "snapshot_fields",
    "default_fields_for_outer_join",
    "join_keys",
    "stamp_cols",
];

pub fn print(data: impl AsRef<[u8]>) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(data.as_ref()).and_then(|()| stdout.flush())?)
}

/// Messages quote the user's data, so they are made safe for a terminal.
pub fn say(message: impl std::fmt::Display) {
    let lines: Vec<String> =
        message.to_string().split('\n').map(|line| printable(line).into()).collect();
    let _ = writeln!(io::stderr(), "{}", lines.join("\n"));
}

pub fn note(message: impl std::fmt::Display) {
    say(format_args!("note: {message}"));
}

/// Shows what the connectors log. Their clients' logs are left out, since those may quote settings.
pub fn take_log() {
    struct Log;
    impl log::Log for Log {
        fn enabled(&self, metadata: &log::Metadata) -> bool {
            metadata.target().starts_with("ticksnap")
        }
        fn log(&self, record: &log::Record) {
            if self.enabled(record.metadata()) {
                say(format_args!(
                    "{:.3} {} {}",
                    jiff::Timestamp::now(),
                    record.level(),
                    record.args()
                ));
            }
        }
        fn flush(&self) {}
    }
    if log::set_logger(&Log).is_ok() {
        log::set_max_level(log::LevelFilter::Info);
    }
}

pub fn fail(error: anyhow::Error) -> ExitCode {
    let local = error.downcast_ref().and_then(|error| {
        if let ticksnap_connect::Error::Local(error) = error { Some(error) } else { None }
    });
    let own = local.or(error.downcast_ref()).and_then(|error| {
        if let ticksnap_files::Error::Output(cause) = error { Some(cause) } else { None }
    });
    if own.or(error.downcast_ref()).is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    say(format_args!("error: {}", with_flags(&format!("{error:#}"))));
    ExitCode::FAILURE
}

/// Spells options as flags, except between quotes, where they would be the user's own words.
fn with_flags(message: &str) -> String {
    let spell = |text: &str| {
        let text = text
            .replace("one with symbol", "one with --symbol")
            .replace("ask to replace it", "give --replace")
            .replace("or symbol,", "or --symbol,")
            .replace("values, merge", "values, give --merge");
        OPTIONS.iter().fold(text, |text, option| {
            text.replace(&format!(" {option}"), &format!(" --{}", option.replace('_', "-")))
        })
    };
    let message = format!(" {message}");
    let parts = message
        .split('"')
        .enumerate()
        .map(|(index, part)| if index % 2 == 0 { spell(part) } else { part.into() });
    parts.collect::<Vec<_>>().join("\"")[1..].into()
}

/// Whether whoever was reading standard output has gone, which a quiet feed would never show.
pub fn is_output_closed() -> bool {
    let stdout = io::stdout();
    poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&Timespec::default()))
        .is_ok_and(|events| events > 0)
}

pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn age(age: Duration) -> String {
    let seconds = age.as_secs_f64();
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];
    match units.into_iter().find(|&(size, _)| seconds >= size) {
        Some((size, unit)) => format!("{:.1} {unit}", seconds / size),
        None => format!("{} ms", age.as_millis()),
    }
}
