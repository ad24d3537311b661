//! The file format of ticksnap, and all of the store's `unsafe` code.
//!
//! Programs use the `ticksnap` crate instead. To review this one, start with `protocol/`, the
//! steps that writers and readers agree on, and `layout.rs`, where everything lies in a file.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("ticksnap runs on 64-bit little-endian Linux");

mod archive;
mod beacon;
mod capture;
mod checkpoint;
mod format_1;
mod head;
pub mod layout;
pub mod os;
mod protocol;
mod region;
mod spec;
mod store;
mod sync;

pub use archive::Archive;
pub use beacon::Beacon;
pub use capture::{Capture, Roll, Rows};
pub use checkpoint::{Checkpointer, generation_of};
pub use head::{Head, Kind};
pub use protocol::{Entry, Newest, RawTick, RawTicks};
pub use region::Remedy;
pub use spec::{DedupTies, Spec};
pub use store::*;
pub use ticksnap_schema::*;
