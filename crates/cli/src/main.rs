//! The `ticksnap` command.

#![forbid(unsafe_code)]

mod arguments;
mod commands;
mod console;
mod demo;
mod interrupt;
mod target;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use commands::{admin, follow, health, info, join, metrics, publish, read, write};
use target::Databases;

/// A load frees and allocates megabytes many times a second. glibc would fault them in each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The last N market-data ticks per symbol, in memory-mapped files that any process can read.
#[derive(Parser)]
#[command(
    name = "ticksnap",
    version,
    after_help = "Start with `ticksnap demo`. `ticksnap help COMMAND` has an example of each."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    databases: Databases,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Write(Box<write::Write>),
    Read(read::Read),
    List(read::List),
    Symbols(read::Symbols),
    Info(info::Info),
    Check(health::Check),
    Metrics(metrics::Metrics),
    Follow(follow::Follow),
    Watch(follow::Watch),
    Join(Box<join::Join>),
    Publish(publish::Publish),
    Top(top::Top),
    Verify(admin::Verify),
    Freeze(admin::Freeze),
    Alter(Box<admin::Alter>),
    Revert(admin::Revert),
    Remove(admin::Remove),
    /// Print a script that completes commands and options in a shell
    #[command(
        after_help = "Example:\n  ticksnap completions bash > ~/.local/share/bash-completion/completions/ticksnap"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    let Cli { command, databases } = Cli::parse();
    console::take_log();
    let result = match command {
        Command::Demo(demo) => demo.run(),
        Command::Write(write) => write.run(&databases),
        Command::Read(read) => read.run(&databases),
        Command::List(list) => list.run(&databases),
        Command::Symbols(symbols) => symbols.run(&databases),
        Command::Info(info) => info.run(&databases),
        Command::Check(check) => check.run(&databases),
        Command::Metrics(metrics) => metrics.run(&databases),
        Command::Follow(follow) => follow.run(&databases),
        Command::Watch(watch) => watch.run(&databases),
        Command::Join(join) => join.run(&databases),
        Command::Publish(publish) => publish.run(&databases),
        Command::Top(top) => top.run(&databases),
        Command::Verify(verify) => verify.run(&databases),
        Command::Freeze(freeze) => freeze.run(&databases),
        Command::Alter(alter) => alter.run(&databases),
        Command::Revert(revert) => revert.run(&databases),
        Command::Remove(remove) => remove.run(&databases),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "ticksnap", &mut script);
            console::print(script)
        }
    };
    result.map_or_else(console::fail, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_that_parses() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<&str> = help
                .lines()
                .filter_map(|line| line.rsplit_once("ticksnap "))
                .map(|(_, example)| example)
                .collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = example
                    .split(' ')
                    .take_while(|word| !word.starts_with(['>', '|']))
                    .map(|word| word.trim_matches('\''));
                assert!(
                    Cli::try_parse_from(["ticksnap"].into_iter().chain(words)).is_ok(),
                    "{example}"
                );
            }
        }
    }
}
