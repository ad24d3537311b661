//! C's arguments as Rust's.
//!
//! A pointer is declared as `Option<&T>` or `Option<Box<T>>` wherever it can be, which C sees as a
//! plain pointer. What is left is strings and arrays, which are all read here.

use std::ffi::{CStr, c_char, c_void};
use std::time::Duration;

use store::{Error, Field, Locator, Place, RawTick, Result, Schema, Selection, Storage};

#[inline(always)]
pub(crate) fn required<T>(argument: Option<T>, name: &'static str) -> Result<T> {
    argument.ok_or_else(|| Error::invalid(name, "it is null"))
}

/// A string that ends with a NUL, or null.
#[repr(transparent)]
pub struct ticksnap_string(*const c_char);

impl ticksnap_string {
    pub(crate) fn get(&self, name: &'static str) -> Result<Option<&str>> {
        // SAFETY: only C makes one of these, and by its contract the pointer is valid.
        let text = (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) });
        text.map(|text| text.to_str().map_err(|_| Error::invalid(name, "it is not UTF-8")))
            .transpose()
    }

    /// Names separated by commas.
    pub(crate) fn list(&self, name: &'static str) -> Result<Option<Vec<String>>> {
        Ok(self.get(name)?.map(|names| {
            names
                .split(',')
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect()
        }))
    }
}

/// # Safety
///
/// Unless it is null, `data` points to `len` items that outlive `'a`.
#[inline(always)]
pub(crate) unsafe fn array<'a, T>(
    data: *const T,
    len: usize,
    name: &'static str,
) -> Result<&'a [T]> {
    if data.is_null() || len > isize::MAX as usize / size_of::<T>() {
        return if len == 0 {
            Ok(&[])
        } else {
            Err(Error::invalid(name, "it is null, or its length is absurd"))
        };
    }
    // SAFETY: as the caller promises.
    Ok(unsafe { std::slice::from_raw_parts(data, len) })
}

/// UTF-8 that need not end with a NUL. `ticksnap_text_of` makes one from a string.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ticksnap_text {
    /// The first byte.
    data: *const c_char,
    /// How many there are.
    len: usize,
}

impl ticksnap_text {
    /// Text for C to read, which must not outlive `text`. It is never read back here.
    pub(crate) fn of(text: &str) -> Self {
        Self { data: text.as_ptr().cast(), len: text.len() }
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> Result<&[u8]> {
        let data = required(Some(self.data).filter(|data| !data.is_null()), "symbol")?;
        // SAFETY: by C's contract the pointer is valid.
        unsafe { array(data.cast(), self.len, "symbol") }
    }

    pub(crate) fn symbol(&self) -> Result<&str> {
        store::symbol_of(self.bytes()?)
    }
}

/// The address of a snapshot. Each string may be null, for its default.
#[repr(C)]
pub struct ticksnap_snapshot {
    /// The default is `VALUE`.
    name: ticksnap_string,
    /// The default is `CEP_SNAPSHOT`.
    database: ticksnap_string,
    /// The path of `locator.yaml`. By default it is looked for in the usual places.
    locator: ticksnap_string,
    /// Whether it is in this process's memory rather than in a file.
    in_memory: bool,
}

pub(crate) fn place(snapshot: Option<&ticksnap_snapshot>) -> Result<Place> {
    let snapshot = required(snapshot, "snapshot")?;
    let locator = Locator::load_or_discover(snapshot.locator.get("locator")?)?;
    let (database, _) = locator.resolve(snapshot.database.get("database")?, [], None)?;
    let storage = if snapshot.in_memory { Storage::Memory } else { Storage::MemoryMappedFile };
    Place::new(&database, snapshot.name.get("name")?.unwrap_or(store::DEFAULT_NAME), storage)
}

/// A member of the caller's struct. `TICKSNAP_FIELD` makes one.
#[repr(C)]
pub struct ticksnap_field {
    /// The name of the field.
    name: ticksnap_string,
    /// Such as `f64` or `string[8]`. With a `?` at the end it is nullable, and one byte follows it
    /// in the struct: 0 for null.
    type_name: ticksnap_string,
    /// Its `offsetof`.
    offset: usize,
    /// Its `sizeof`, with or without that byte.
    size: usize,
}

/// The caller's struct, which is checked against the file by names, types and offsets.
/// `TICKSNAP_RECORD_TYPE` makes one, and `ticksnap info NAME --format c` prints all it needs.
#[repr(C)]
pub struct ticksnap_record_type {
    /// Its members, in order.
    fields: *const ticksnap_field,
    /// How many there are.
    field_count: usize,
    /// Its `sizeof`.
    size: usize,
}

pub(crate) fn schema(record_type: Option<&ticksnap_record_type>) -> Result<Schema> {
    let record_type = required(record_type, "record_type")?;
    store::limits::FIELDS.check(record_type.field_count)?;
    let field = |field: &ticksnap_field| {
        let (name, ty) = (
            required(field.name.get("field")?, "field")?,
            required(field.type_name.get("type")?, "type")?,
        );
        let parsed = Field { offset: field.offset, ..Field::parse(name, ty)? };
        if ![parsed.ty.size(), parsed.size()].contains(&field.size) {
            let reason = format!("{name:?} has {} bytes, so it is no {ty}", field.size);
            return Err(Error::invalid("field", reason));
        }
        Ok(parsed)
    };
    // SAFETY: by C's contract the pointer is valid.
    let fields = unsafe { array(record_type.fields, record_type.field_count, "fields") }?;
    Schema::with_offsets(fields.iter().map(field).collect::<Result<_>>()?, record_type.size)
}

/// Which series are read. All zeros, like a null pointer to one, selects everything.
#[repr(C)]
pub struct ticksnap_selection {
    /// Only these bare symbols, unless it is null.
    symbols: *const ticksnap_text,
    /// How many there are.
    symbol_count: usize,
    /// Only symbols that this covers whole, unless it is null: `%` is any run and `_` one character.
    pattern: ticksnap_string,
    /// Only the last so many ticks of each series, unless it is 0.
    last: usize,
}

pub(crate) fn selection(given: Option<&ticksnap_selection>) -> Result<(Selection, usize)> {
    let Some(given) = given else { return Ok((Selection::all(), usize::MAX)) };
    // SAFETY: by C's contract the pointer is valid.
    let symbols = unsafe { array(given.symbols, given.symbol_count, "symbols") }?
        .iter()
        .map(ticksnap_text::symbol)
        .collect::<Result<Vec<_>>>()?;
    let selection = if given.symbols.is_null() { Selection::all() } else { Selection::of(symbols) };
    Ok((
        given.pattern.get("pattern")?.into_iter().fold(selection, Selection::matching),
        if given.last == 0 { usize::MAX } else { given.last },
    ))
}

/// A tick that ticksnap holds for the caller.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ticksnap_row {
    /// Its bare symbol.
    symbol: ticksnap_text,
    /// Its time and its number.
    stamp: ticksnap_stamp,
    /// The caller's struct, aligned to eight bytes.
    record: *const c_void,
}

impl ticksnap_row {
    /// A record is a run of words in a cut, or else a block from `malloc`, so it is aligned.
    pub(crate) fn of(symbol: &str, tick: RawTick) -> Self {
        Self {
            symbol: ticksnap_text::of(symbol),
            stamp: ticksnap_stamp::of(tick),
            record: tick.record.as_ptr().cast(),
        }
    }

    pub(crate) fn none() -> Self {
        Self {
            symbol: ticksnap_text::of(""),
            stamp: ticksnap_stamp { time: 0, number: 0 },
            record: std::ptr::null(),
        }
    }
}

/// What a tick has besides its record.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ticksnap_stamp {
    /// `TICK_TIME`.
    time: i64,
    /// Its place in its series, from 1.
    number: u64,
}

impl ticksnap_stamp {
    #[inline(always)]
    pub(crate) fn of(tick: RawTick) -> Self {
        Self { time: tick.time, number: tick.number }
    }
}

/// A negative number is for ever.
pub(crate) fn timeout(nanoseconds: i64) -> Duration {
    nanoseconds.try_into().map_or(Duration::MAX, Duration::from_nanos)
}
