//! Snapshots as Arrow batches, which the command line, Python and the connectors all share, and the
//! views built on them: joins, triggered snapshots, ring and blink tables, and variables.

#![forbid(unsafe_code)]

mod decode;
mod encode;
mod error;
mod join;
mod listing;
mod parallel;
mod ring;
mod roles;
mod run;
mod save;
mod symbols;
mod thin;
mod trigger;
mod types;
mod updates;
mod values;
mod variable;

pub use arrow_array::RecordBatch;
pub use decode::{Decoder, column_of, select};
pub use error::{Error, Misfit, Result};
pub use join::{Join, JoinOptions};
pub use listing::{listing, symbol_list};
pub use parallel::in_parallel;
pub use ring::{Blink, RingTable};
pub use roles::{Roles, SymbolSource, TimeSource, find_column};
pub use run::Run;
pub use save::{Prepared, Preparer, SaveOptions, Saved, Saver, save};
pub use symbols::Symbols;
pub use thin::{Thinned, thin};
pub use trigger::{Trigger, TriggerOptions, TriggeredSnapshot};
pub use types::{
    arrow_field, arrow_type, declared_field, flatten, infer_field, longest_value, roomy_string,
    timestamp_type, type_for,
};
pub use updates::{Update, Updates};
pub use values::{Values, epoch_nanoseconds};
pub use variable::{Variable, VariableMode};
