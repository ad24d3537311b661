//! q objects from their bytes.

use super::{MESSAGE_LIMIT, ty};

const NESTING_LIMIT: usize = 16;
const SHORT: &str = "it ends too soon";

type Result<T> = std::result::Result<T, &'static str>;

/// An atom is held as a list of one.
#[derive(Debug)]
pub(super) enum Object<'a> {
    /// A type of fixed width, and the items.
    Vector(i8, &'a [u8]),
    /// Symbols.
    Symbols(Vec<&'a str>),
    /// Objects of any types.
    Mixed(Vec<Object<'a>>),
    /// The names, and the columns.
    Table(Vec<&'a str>, Vec<Object<'a>>),
    /// What a failed call signalled.
    Error(&'a str),
    /// Something that holds no ticks.
    Other,
}

/// The object in a message.
pub(super) fn parse(mut bytes: &[u8]) -> Result<Object<'_>> {
    object(&mut bytes, 0)
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or(SHORT)
}

fn byte(bytes: &mut &[u8]) -> Result<u8> {
    bytes.split_off_first().copied().ok_or(SHORT)
}

fn length(bytes: &mut &[u8]) -> Result<usize> {
    let (length, rest) = bytes.split_first_chunk().ok_or(SHORT)?;
    *bytes = rest;
    Ok(u32::from_le_bytes(*length) as usize)
}

fn symbol<'a>(bytes: &mut &'a [u8]) -> Result<&'a str> {
    let end = bytes.iter().position(|&byte| byte == 0).ok_or(SHORT)?;
    str::from_utf8(&take(bytes, end + 1)?[..end]).map_err(|_| "a symbol is not UTF-8")
}

fn object<'a>(bytes: &mut &'a [u8], depth: usize) -> Result<Object<'a>> {
    if depth > NESTING_LIMIT {
        return Err("it is nested too deeply");
    }
    let (ty, count) = match byte(bytes)? as i8 {
        ty::ERROR => return symbol(bytes).map(Object::Error),
        ty::PRIMITIVE => return byte(bytes).map(|_| Object::Other),
        ty::DICTIONARY => {
            return object(bytes, depth + 1)
                .and_then(|_| object(bytes, depth + 1))
                .map(|_| Object::Other);
        }
        ty::TABLE => {
            // An attribute, and then a dictionary from names to columns.
            let is_dictionary = take(bytes, 2)?[1] as i8 == ty::DICTIONARY;
            return match (object(bytes, depth + 1)?, object(bytes, depth + 1)?) {
                (Object::Symbols(names), Object::Mixed(columns))
                    if is_dictionary && names.len() == columns.len() =>
                {
                    Ok(Object::Table(names, columns))
                }
                _ => Err("a table has no list of columns"),
            };
        }
        atom @ ..0 => (-atom, 1),
        list => (list, byte(bytes).and_then(|_attribute| length(bytes))?),
    };
    match (ty, ty::width(ty)) {
        (_, Some(width)) => take(bytes, count * width).map(|items| Object::Vector(ty, items)),
        (ty::SYMBOL, _) => {
            (0..count).map(|_| symbol(bytes)).collect::<Result<_>>().map(Object::Symbols)
        }
        (ty::MIXED, _) => {
            (0..count).map(|_| object(bytes, depth + 1)).collect::<Result<_>>().map(Object::Mixed)
        }
        _ => Err("it holds a type that no tick can have"),
    }
}

/// The object in a compressed message. Each bit of a flag byte says whether the next item is a byte
/// or a copy. A copy names its source by the XOR of that source's first two bytes.
pub(super) fn decompress(mut bytes: &[u8]) -> Result<Vec<u8>> {
    let size = length(&mut bytes)?
        .checked_sub(8)
        .filter(|&size| size <= MESSAGE_LIMIT)
        .ok_or("its size is over the limit of 1 GiB")?;
    let mut out = Vec::<u8>::new();
    let (mut sources, mut indexed, mut flags) = ([0; 256], 0, 1u16);
    while out.len() < size {
        if flags == 1 {
            flags = u16::from(byte(&mut bytes)?) | 0x100;
        }
        let (is_copy, start) = (flags & 1 == 1, out.len());
        flags >>= 1;
        if is_copy {
            let source: usize = sources[usize::from(byte(&mut bytes)?)];
            for at in source..source + 2 + usize::from(byte(&mut bytes)?) {
                out.push(*out.get(at).ok_or("a copy has no source")?);
            }
        } else {
            out.push(byte(&mut bytes)?);
        }
        // Of a copy, only the first pair becomes a source.
        for at in indexed..start + usize::from(is_copy) {
            sources[usize::from(out[at] ^ out[at + 1])] = at;
        }
        indexed = if is_copy { out.len() } else { start };
    }
    if out.len() == size { Ok(out) } else { Err("it is longer than it says") }
}
