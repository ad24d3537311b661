//! What a text file may not exceed.

/// Bytes in a line, or in a row whose quotes span several.
pub const LINE: usize = 16 << 20;
/// Columns, or distinct fields of JSON.
pub const COLUMNS: usize = 4096;
/// Levels of JSON objects and arrays.
pub const NESTING: usize = 64;
