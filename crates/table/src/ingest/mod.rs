//! The one way in. Every source yields [`Rows`]; a [`Survey`] gathers what they say of their columns;
//! a [`Plan`] settles each column or asks; and an [`Ingest`] keeps the plan and stores the rows.

mod bad_rows;
mod batch;
mod convert;
mod encode;
mod evidence;
mod judge;
mod keeper;
mod names;
mod options;
mod order;
mod plan;
mod rows;
mod save;
mod saver;
mod survey;
mod thin;
mod tick_time;

pub use bad_rows::BadRows;
pub use batch::{Batch, Preparer};
pub use convert::time_of;
pub(crate) use convert::times;
pub use evidence::{could_be_mistaken, is_number_or_time};
pub use keeper::{Arrival, Ingest, Prepared, Stored};
pub use options::{RowOrder, SaveOptions};
pub use order::Steps;
pub use plan::{Plan, Purpose};
pub use rows::{Mark, Origin, Rows};
pub use save::{append, save};
pub use saver::{Saved, Saver};
pub use survey::Survey;
pub use thin::{Thinned, thin};
