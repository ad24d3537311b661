//! Data goes to standard output, and everything else to standard error.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use ticksnap_table::{Action, printable};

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
    let of_table = match error.downcast_ref() {
        Some(ticksnap_connect::Error::Local(error)) => Some(error),
        _ => error.downcast_ref(),
    };
    let of_output = match of_table {
        Some(ticksnap_table::Error::Output(cause)) => Some(cause),
        _ => error.downcast_ref(),
    };
    if of_output.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let message = match of_table {
        None | Some(ticksnap_table::Error::Store(_)) => with_flags(&format!("{error:#}")),
        Some(error) => error.worded(&|action| Some(as_command(action))),
    };
    say(format_args!("error: {message}"));
    ExitCode::FAILURE
}

fn as_command(action: &Action) -> String {
    let types = |field, ty: &str| for_shell(&format!("{field}={}", ty.trim_end_matches('?')));
    match action {
        Action::Set(option, value) if value.is_empty() => {
            format!("give --{}", option.replace('_', "-"))
        }
        Action::Set(option, value) => {
            format!("give --{} {}", option.replace('_', "-"), for_shell(value))
        }
        Action::Declare(column, ty) => format!("give --types {}", types(column, ty)),
        Action::Alter(field, ty) => {
            format!("run `ticksnap alter NAME --types {}`", types(field, ty))
        }
        Action::Revert(name) => format!("run `ticksnap revert {}`", for_shell(name)),
    }
}

/// One word that stays text if it is pasted into a shell.
fn for_shell(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-+=,.:/%".contains(&byte);
    if word.bytes().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Spells options as flags, except between quotes, where they would be the user's own words.
fn with_flags(message: &str) -> String {
    let spell = |text: &str| {
        OPTIONS.iter().fold(text.to_owned(), |text, option| {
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
