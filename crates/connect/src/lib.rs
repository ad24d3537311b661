//! Snapshots beyond one machine. A [`Publisher`] sends a cut and then each tick to a console, Kafka,
//! kdb+ or NATS JetStream; [`mirror`] is the other end. Both report through the `log` crate.

#![forbid(unsafe_code)]

mod console;
mod endpoint;
mod error;
#[cfg(feature = "kafka")]
mod kafka;
mod kdb;
mod message;
mod mirror;
mod nats;
mod publisher;
mod retry;

pub use endpoint::Endpoint;
pub use error::{Error, Result};
#[cfg(fuzzing)]
pub use kdb::exercise;
pub use mirror::{MirrorOptions, mirror};
pub use publisher::{OnLag, PublishOptions, Publisher};

/// How long a wait goes without asking the caller whether to stop.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(100);
