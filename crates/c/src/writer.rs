//! Writing.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use store::{DedupTies, Feed, Options, Outcome, Record, Result, Row, SeriesId, Writer};

use crate::arguments::*;
use crate::padding::Padding;
use crate::status::*;

/// Appends to a snapshot.
pub struct ticksnap_writer {
    writer: Writer,
    padding: Padding,
}

/// A writer's handle to a series. It needs no freeing, and is good until the snapshot is reset.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ticksnap_series_id {
    /// For ticksnap alone.
    incarnation: u64,
    /// For ticksnap alone.
    id: u32,
}

/// The options of docs/options.md. Zero or null takes the stored value, or else the default.
#[repr(C)]
pub struct ticksnap_writer_options {
    /// Ticks kept per series.
    num_ticks: u64,
    /// Names of fields, separated by commas.
    group_by: ticksnap_string,
    /// Spare versions per series.
    reread_prevention_level: u64,
    /// A size hint.
    expected_symbols_per_time_series: u64,
    /// A size hint.
    expected_groups_per_symbol: u64,
    /// Names of fields, separated by commas.
    dedup_field: ticksnap_string,
    /// `last` or `first`.
    dedup_ties: ticksnap_string,
    /// How far a follower may lag.
    journal_ticks: u64,
    /// How much a power cut may cost.
    checkpoint_interval_ms: u64,
    /// How long to stand by for another writer to go, in nanoseconds. Below zero is for ever.
    wait: i64,
    /// Above zero starts empty, and below zero appends. Zero empties memory and appends to a file.
    remove_snapshot_upon_start: i32,
    /// Lets a snapshot in memory outlive its writer.
    keep_snapshot_after_query: bool,
    /// Lets other threads open writers of their own, for other series.
    allow_concurrent_writers: bool,
}

impl ticksnap_writer_options {
    fn get(&self) -> Result<Options> {
        let unless_zero = |number: u64| (number != 0).then_some(number);
        Ok(Options {
            num_ticks: unless_zero(self.num_ticks),
            group_by: self.group_by.list("group_by")?,
            reread_prevention_level: unless_zero(self.reread_prevention_level),
            expected_symbols_per_time_series: unless_zero(self.expected_symbols_per_time_series),
            expected_groups_per_symbol: unless_zero(self.expected_groups_per_symbol),
            dedup_field: self.dedup_field.list("dedup_field")?,
            dedup_ties: self
                .dedup_ties
                .get("dedup_ties")?
                .map(str::parse::<DedupTies>)
                .transpose()?,
            journal_ticks: unless_zero(self.journal_ticks),
            checkpoint_interval: unless_zero(self.checkpoint_interval_ms)
                .map(std::time::Duration::from_millis),
            remove_snapshot_upon_start: (self.remove_snapshot_upon_start != 0)
                .then_some(self.remove_snapshot_upon_start > 0),
            keep_snapshot_after_query: self.keep_snapshot_after_query,
            allow_concurrent_writers: self.allow_concurrent_writers,
            ..Options::default()
        })
    }
}

/// Opens a snapshot for writing, creating or restoring it if need be. `options` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_open(
    snapshot: Option<&ticksnap_snapshot>,
    record_type: Option<&ticksnap_record_type>,
    options: Option<&ticksnap_writer_options>,
    writer: Option<&mut MaybeUninit<Option<Box<ticksnap_writer>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (writer, place) = (required(writer, "writer")?.write(None), place(snapshot)?);
        let given = options.map_or(Ok(Options::default()), ticksnap_writer_options::get)?;
        let builder = Writer::builder(place.database(), place.name())
            .options(given)
            .schema(schema(record_type)?)
            .snapshot_storage(place.storage());
        let opened = builder.open_wait(timeout(options.map_or(0, |options| options.wait)))?;
        let padding = Padding::of(opened.schema());
        *writer = Some(Box::new(ticksnap_writer { writer: opened, padding }));
        Ok(())
    })
}

/// Makes a last checkpoint and frees the writer, even if that fails. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_close(writer: Option<Box<ticksnap_writer>>) -> ticksnap_status {
    guard_ok(|| writer.map_or(Ok(()), |writer| writer.writer.close()))
}

#[inline(always)]
fn status_of(outcome: Outcome) -> ticksnap_status {
    if outcome == Outcome::Stored { TICKSNAP_OK } else { TICKSNAP_DROPPED }
}

/// Appends a tick to the series of `symbol` and of the record's group. `size` is the struct's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_write(
    writer: Option<&mut ticksnap_writer>,
    symbol: ticksnap_text,
    time: i64,
    record: *const c_void,
    size: usize,
) -> ticksnap_status {
    guard(|| {
        let ticksnap_writer { writer, padding } = required(writer, "writer")?;
        // SAFETY: by C's contract the pointer is valid.
        let record = padding.cleared(unsafe { array(record.cast(), size, "record") }?);
        writer.write_bytes(symbol.bytes()?, time, record).map(status_of)
    })
}

/// Appends a tick to a series that was looked up before.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_write_to(
    writer: Option<&mut ticksnap_writer>,
    series: ticksnap_series_id,
    time: i64,
    record: *const c_void,
    size: usize,
) -> ticksnap_status {
    guard(|| {
        let ticksnap_writer { writer, padding } = required(writer, "writer")?;
        // SAFETY: by C's contract the pointer is valid.
        let record = padding.cleared(unsafe { array(record.cast(), size, "record") }?);
        writer
            .write_bytes_to(SeriesId::from_parts(series.incarnation, series.id), time, record)
            .map(status_of)
    })
}

/// Appends a copy of the newest tick, as `change` leaves it. `change` must not use the writer.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_update(
    writer: Option<&mut ticksnap_writer>,
    series: ticksnap_series_id,
    time: i64,
    change: Option<extern "C" fn(record: *mut c_void, context: *mut c_void)>,
    context: *mut c_void,
) -> ticksnap_status {
    guard(|| {
        let (change, series) =
            (required(change, "change")?, SeriesId::from_parts(series.incarnation, series.id));
        let ticksnap_writer { writer, padding } = required(writer, "writer")?;
        let change = |row: &mut Row| {
            change(row.as_bytes_mut().as_mut_ptr().cast(), context);
            padding.clear(row.as_bytes_mut());
        };
        writer.update(series, time, change).map(status_of)
    })
}

/// # Safety
///
/// Unless it is null, `group` points to a record of `schema`.
pub(crate) unsafe fn group_row(
    schema: &store::Schema,
    group: *const c_void,
) -> Result<Option<Row>> {
    if group.is_null() {
        return Ok(None);
    }
    let mut row = Row::blank(schema);
    // SAFETY: as the caller promises.
    row.as_bytes_mut().copy_from_slice(unsafe { array(group.cast(), schema.size(), "group") }?);
    Ok(Some(row))
}

/// Looks a series up, and adds it if it is new. In a grouped snapshot `group` is a record whose
/// `group_by` fields are set; otherwise it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_writer_series(
    writer: Option<&mut ticksnap_writer>,
    symbol: ticksnap_text,
    group: *const c_void,
    series: Option<&mut MaybeUninit<ticksnap_series_id>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (writer, series) =
            (&mut required(writer, "writer")?.writer, required(series, "series")?);
        // SAFETY: by C's contract the pointer is valid.
        let (incarnation, id) = match unsafe { group_row(writer.schema(), group) }? {
            Some(group) => writer.series_for(symbol.symbol()?, &group)?.to_parts(),
            None => writer.series(symbol.symbol()?)?.to_parts(),
        };
        series.write(ticksnap_series_id { incarnation, id });
        Ok(())
    })
}

/// Empties every series of a symbol.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_clear(
    writer: Option<&mut ticksnap_writer>,
    symbol: ticksnap_text,
) -> ticksnap_status {
    guard_ok(|| required(writer, "writer")?.writer.clear(symbol.symbol()?).map(drop))
}

/// Empties the whole snapshot, durably.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_reset(writer: Option<&mut ticksnap_writer>) -> ticksnap_status {
    guard_ok(|| required(writer, "writer")?.writer.reset())
}

/// Lets the next tick of every series through dedup.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_reset_dedup(
    writer: Option<&mut ticksnap_writer>,
) -> ticksnap_status {
    guard_ok(|| required(writer, "writer")?.writer.reset_dedup())
}

/// Tells readers that the feed is alive. Having done so, it fails if the last checkpoint did.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_heartbeat(
    writer: Option<&mut ticksnap_writer>,
) -> ticksnap_status {
    guard_ok(|| required(writer, "writer")?.writer.heartbeat())
}

/// Tells readers that the feed has a gap, or that it is live.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_set_status(
    writer: Option<&mut ticksnap_writer>,
    gap: bool,
) -> ticksnap_status {
    guard_ok(|| {
        required(writer, "writer")?.writer.set_status(if gap { Feed::Gap } else { Feed::Live })
    })
}

/// Returns once everything written so far would survive a power cut.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_writer_sync(writer: Option<&mut ticksnap_writer>) -> ticksnap_status {
    guard_ok(|| required(writer, "writer")?.writer.sync())
}

/// Deletes a snapshot for good.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_remove(snapshot: Option<&ticksnap_snapshot>) -> ticksnap_status {
    guard_ok(|| store::remove(&place(snapshot)?))
}
