//! Where snapshots are: `locator.yaml`, the folders and locks of a snapshot, and which of its files to trust.

#![forbid(unsafe_code)]

mod attach;
mod database;
mod folder;
mod listing;
mod locator;
mod lock;
mod place;
mod yaml;

pub use attach::Attachment;
pub use database::Database;
pub use folder::{Access, Folder};
pub use listing::Listed;
pub use locator::{DEFAULT_DB, Locator, split_symbol};
pub use lock::{Lock, is_served};
pub use place::{DEFAULT_NAME, Folders, Place, Storage, file};
