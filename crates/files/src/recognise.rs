//! What a file is, by how it begins.

use std::io;

use crate::options::InputFormat;

/// What may be wrapped around a file's content.
pub(crate) enum Wrapper {
    Gzip,
    Zstd,
    Zip,
}

pub(crate) fn wrapper(start: &[u8]) -> Option<Wrapper> {
    match start {
        [0x1f, 0x8b, ..] => Some(Wrapper::Gzip),
        _ if is_dbz(start) => None,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Wrapper::Zstd),
        [b'P', b'K', 3, 4, ..] => Some(Wrapper::Zip),
        _ => None,
    }
}

/// It keeps its metadata in a frame that zstd skips.
fn is_dbz(start: &[u8]) -> bool {
    matches!(start, [0x50, 0x2a, 0x4d, 0x18, _, _, _, _, b'D', b'B', b'Z', ..])
}

/// JSON counts as CSV here, since it cannot be told until the text has been decoded.
pub(crate) fn format(start: &[u8]) -> io::Result<InputFormat> {
    const UNPACK: &str = "unpack it first";
    const CONVERT: &str = "save it as CSV or Parquet";
    let is_tar = start.get(257..262) == Some(b"ustar");
    let (kind, advice) = match start {
        _ if is_tar => ("a tar archive", UNPACK),
        [b'P', b'A', b'R', b'1', ..] => return Ok(InputFormat::Parquet),
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] | [0xff, 0xff, 0xff, 0xff, ..] => {
            return Ok(InputFormat::Arrow);
        }
        [b'D', b'B', b'N', 1..=8, ..] => return Ok(InputFormat::Dbn),
        _ if is_dbz(start) => ("DBZ, which came before DBN", "convert it with Databento's `dbn`"),
        _ if wrapper(start).is_some() => ("an archive within an archive", UNPACK),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", UNPACK),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', ..] => ("compressed with bzip2", UNPACK),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", UNPACK),
        [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7z archive", UNPACK),
        [b'R', b'a', b'r', b'!', 0x1a, ..] => ("a RAR archive", UNPACK),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", CONVERT),
        [0x89, b'H', b'D', b'F', ..] => ("HDF5", CONVERT),
        [b'O', b'b', b'j', 1, ..] => ("Avro", CONVERT),
        [0x80, 2..=5, ..] => ("a Python pickle", CONVERT),
        [0xd4 | 0x4d, 0xc3 | 0x3c, 0xb2, 0xa1, ..] => ("a packet capture", CONVERT),
        _ if start.starts_with(b"SQLite format") => ("an SQLite database", CONVERT),
        _ if is_markup(start) => ("HTML or XML", CONVERT),
        _ => return Ok(InputFormat::Csv),
    };
    Err(io::Error::other(format!("it is {kind}, which ticksnap does not read; {advice}")))
}

fn is_markup(start: &[u8]) -> bool {
    let begins = |tag: &[u8]| start.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag));
    begins(b"<?xml") || begins(b"<!doctype") || begins(b"<html")
}
