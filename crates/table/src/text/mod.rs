//! Values as people and programs spell them, read and printed.

pub(crate) mod cells;
pub(crate) mod clock;
pub(crate) mod column;
pub mod formula;
pub(crate) mod moment;
pub(crate) mod number;
pub(crate) mod print;
pub(crate) mod spelling;
