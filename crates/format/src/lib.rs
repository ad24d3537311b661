//! The file format of ticksnap, and all of the store's `unsafe` code.
//!
//! Programs use the `ticksnap` crate instead. To review this one, start with `protocol.rs`, the
//! steps that writers and readers agree on, and `layout.rs`, where everything lies in a file.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("ticksnap runs on 64-bit little-endian Linux");

mod beacon;
mod error;
pub mod layout;
pub mod limits;
pub mod os;
mod protocol;
mod region;
mod schema;
mod spec;
mod store;
mod sync;

pub use beacon::Beacon;
pub use error::{Error, Result, suggest};
pub use protocol::Entry;
pub use schema::*;
pub use spec::{DedupTies, SYMBOL_NAME, Spec, TICK_TIME};
pub use store::*;
