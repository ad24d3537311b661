pub mod admin;
pub mod follow;
pub mod health;
pub mod info;
pub mod join;
pub mod metrics;
pub mod read;
mod structs;
pub mod write;
