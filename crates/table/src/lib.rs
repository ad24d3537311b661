//! Snapshots as Arrow batches, which the command line, Python and the connectors all share: the one
//! way in ([`Ingest`]), the way out ([`Decoder`]), and the views built on them, which are joins,
//! triggered snapshots, ring and blink tables, and variables.

#![forbid(unsafe_code)]

mod decode;
mod error;
mod ingest;
mod join;
mod listing;
mod parallel;
mod ring;
mod roles;
mod run;
mod symbols;
mod text;
mod trigger;
mod types;
mod updates;
mod values;
mod variable;

pub use arrow_array::RecordBatch;
pub use decode::{Decoder, column_of, select};
pub use error::{Action, Error, Misfit, Problem, Result, Wording};
pub use ingest::*;
pub use join::{Join, JoinOptions};
pub use listing::{listing, symbol_list};
pub use parallel::in_parallel;
pub use ring::{Blink, RingTable};
pub use roles::{SymbolSource, find_column};
pub use run::Run;
pub use symbols::Symbols;
pub use text::cells::{Cell, Habits, Syntax, not_utf8, quote};
pub use text::column::parse_value;
pub use text::formula;
pub use text::print::{TextColumn, is_unprintable, printable, write_list};
pub use text::spelling::{DateOrder, DecimalMark, Spelling, TimeFormat, choose, time_zone};
pub use trigger::{Trigger, TriggerOptions, TriggeredSnapshot};
pub use types::{arrow_field, arrow_type, batch_of, declared_field, timestamp_type, type_for};
pub use updates::{Update, Updates};
pub use values::Values;
pub use variable::{Variable, VariableMode};
