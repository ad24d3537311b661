//! Where snapshots are: `locator.yaml`, the folders of a snapshot, and which of its files to trust.

#![forbid(unsafe_code)]

mod attach;
mod database;
mod listing;
mod locator;
mod place;
mod yaml;

pub use attach::Attachment;
pub use database::Database;
pub use listing::Listed;
pub use locator::{DEFAULT_DB, Locator, split_symbol};
pub use place::{DEFAULT_NAME, Folders, Place, Storage, file};
