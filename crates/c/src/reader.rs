//! Reading.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use store::{Cut, Error, Feed, RawTick, Reader, Result, Selection, Series, Ticks};

use crate::arguments::*;
use crate::status::*;
use crate::writer::group_row;

/// Reads a snapshot.
pub struct ticksnap_reader(pub(crate) Reader);

/// One series, looked up once. It is empty until its first tick, and may outlive its reader.
pub struct ticksnap_series(Series);

/// A private copy of many series.
pub struct ticksnap_cut {
    /// These point into the heap memory of `_cut`, which never changes.
    rows: Vec<ticksnap_row>,
    _cut: Cut,
}

impl ticksnap_cut {
    pub(crate) fn new(cut: Cut) -> Self {
        let mut rows = Vec::with_capacity(cut.len());
        cut.raw().for_each(|(symbol, tick)| rows.push(ticksnap_row::of(symbol, tick)));
        Self { rows, _cut: cut }
    }
}

/// The health of a feed. A time is 0 if there has been no such event.
#[repr(C)]
pub struct ticksnap_health {
    /// The last heartbeat.
    heartbeat: i64,
    /// The last write, to within a tenth of a second.
    last_write: i64,
    /// When the last good checkpoint was begun.
    checkpoint: i64,
    /// Writes a second.
    rate: u64,
    /// The feed reports a gap.
    gap: bool,
    /// The last writer closed cleanly.
    closed: bool,
    /// The ticks come from a checkpoint.
    restored: bool,
    /// The snapshot was replaced or removed.
    superseded: bool,
    /// The last checkpoint failed.
    checkpoint_failed: bool,
}

/// Opens a snapshot, waiting up to `wait` nanoseconds for it to be created. Below zero is for ever.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_open(
    snapshot: Option<&ticksnap_snapshot>,
    record_type: Option<&ticksnap_record_type>,
    wait: i64,
    reader: Option<&mut MaybeUninit<Option<Box<ticksnap_reader>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (reader, place, schema) =
            (required(reader, "reader")?.write(None), place(snapshot)?, schema(record_type)?);
        let opened = Reader::builder(place.database(), place.name())
            .snapshot_storage(place.storage())
            .open_wait(timeout(wait))?;
        schema.must_match(opened.schema())?;
        *reader = Some(Box::new(ticksnap_reader(opened)));
        Ok(())
    })
}

/// After `TICKSNAP_SUPERSEDED`, moves to whatever now has the snapshot's name. No other thread may
/// be using the reader, and its series must be looked up again.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_reopen(reader: Option<&mut ticksnap_reader>) -> ticksnap_status {
    guard_ok(|| {
        let reader = &mut required(reader, "reader")?.0;
        let mut next = reader.clone();
        next.reopen()?;
        reader.schema().must_match(next.schema()).map(|()| *reader = next)
    })
}

/// Frees a reader. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_free(reader: Option<Box<ticksnap_reader>>) {
    drop(reader);
}

/// # Safety
///
/// Unless it is null, `record` points to `size` writable bytes.
#[inline(always)]
unsafe fn read_into(
    record: *mut c_void,
    size: usize,
    stamp: Option<&mut MaybeUninit<ticksnap_stamp>>,
    read: impl FnOnce(&mut [u8]) -> Result<Option<RawTick<'_>>>,
) -> Result<ticksnap_status> {
    if record.is_null() || size as u64 > store::limits::RECORD.max {
        return Err(Error::invalid("record", "it is null, or its size is absurd"));
    }
    // SAFETY: as the caller promises. The bytes are only written.
    let Some(tick) = read(unsafe { std::slice::from_raw_parts_mut(record.cast(), size) })? else {
        return Ok(TICKSNAP_EMPTY);
    };
    if let Some(stamp) = stamp {
        stamp.write(ticksnap_stamp::of(tick));
    }
    Ok(TICKSNAP_OK)
}

/// Copies the newest tick of a symbol, in a snapshot without groups. `stamp` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_latest(
    reader: Option<&ticksnap_reader>,
    symbol: ticksnap_text,
    stamp: Option<&mut MaybeUninit<ticksnap_stamp>>,
    record: *mut c_void,
    size: usize,
) -> ticksnap_status {
    // SAFETY: by C's contract the pointer is valid.
    guard(|| unsafe {
        read_into(record, size, stamp, |record| {
            required(reader, "reader")?.0.latest_bytes(symbol.bytes()?, record)
        })
    })
}

/// Looks a series up. In a grouped snapshot `group` is a record whose `group_by` fields are set;
/// otherwise it is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_reader_series(
    reader: Option<&ticksnap_reader>,
    symbol: ticksnap_text,
    group: *const c_void,
    series: Option<&mut MaybeUninit<Option<Box<ticksnap_series>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (series, reader, symbol) = (
            required(series, "series")?.write(None),
            &required(reader, "reader")?.0,
            symbol.symbol()?,
        );
        // SAFETY: by C's contract the pointer is valid.
        let group = unsafe { group_row(reader.schema(), group) }?;
        *series = Some(Box::new(ticksnap_series(
            group
                .map_or_else(|| reader.series(symbol), |group| reader.series_for(symbol, &group))?,
        )));
        Ok(())
    })
}

/// Copies the newest tick of a series. `stamp` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_series_latest(
    series: Option<&ticksnap_series>,
    stamp: Option<&mut MaybeUninit<ticksnap_stamp>>,
    record: *mut c_void,
    size: usize,
) -> ticksnap_status {
    // SAFETY: by C's contract the pointer is valid.
    guard(|| unsafe {
        read_into(record, size, stamp, |record| required(series, "series")?.0.latest_bytes(record))
    })
}

/// Copies up to `capacity` of the last ticks, oldest first, into arrays of that many, and sets
/// `count`. `stamps` may be null. `size` is that of one record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ticksnap_series_last_n(
    series: Option<&ticksnap_series>,
    capacity: usize,
    stamps: *mut ticksnap_stamp,
    records: *mut c_void,
    size: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> ticksnap_status {
    thread_local! {
        static TICKS: std::cell::Cell<Ticks> = std::cell::Cell::default();
    }
    guard_ok(|| {
        let (count, series, mut ticks) =
            (required(count, "count")?.write(0), &required(series, "series")?.0, TICKS.take());
        required(Some(()).filter(|()| !records.is_null() || capacity == 0), "records")?;
        series.last_n_into(capacity, &mut ticks)?;
        for (index, tick) in ticks.raw().iter().enumerate() {
            if tick.record.len() != size {
                return Err(Error::invalid(
                    "record",
                    format!("it has {size} bytes, but the snapshot's have {}", tick.record.len()),
                ));
            }
            // SAFETY: by C's contract there is room for `capacity` records, and `index` is below that.
            unsafe {
                records
                    .cast::<u8>()
                    .wrapping_add(index * size)
                    .copy_from_nonoverlapping(tick.record.as_ptr(), size)
            };
            if !stamps.is_null() {
                // SAFETY: likewise.
                unsafe { stamps.wrapping_add(index).write(ticksnap_stamp::of(tick)) };
            }
        }
        *count = ticks.len();
        TICKS.set(ticks);
        Ok(())
    })
}

/// Frees a series. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_series_free(series: Option<Box<ticksnap_series>>) {
    drop(series);
}

/// Copies the selected series as they were at one moment or, with `scan`, each as of its own.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_cut(
    reader: Option<&ticksnap_reader>,
    selection: Option<&ticksnap_selection>,
    scan: bool,
    cut: Option<&mut MaybeUninit<Option<Box<ticksnap_cut>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (cut, reader, (selection, last)) = (
            required(cut, "cut")?.write(None),
            &required(reader, "reader")?.0,
            self::selection(selection)?,
        );
        *cut = Some(Box::new(ticksnap_cut::new(if scan {
            reader.scan_of(&selection, last)
        } else {
            reader.cut_of(&selection, last)
        }?)));
        Ok(())
    })
}

/// Copies the newest tick of each group of a symbol, in order of first appearance. Each record can
/// name its group to `ticksnap_reader_series`.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_groups(
    reader: Option<&ticksnap_reader>,
    symbol: ticksnap_text,
    cut: Option<&mut MaybeUninit<Option<Box<ticksnap_cut>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (cut, reader) = (required(cut, "cut")?.write(None), &required(reader, "reader")?.0);
        let newest = reader.cut_of(&Selection::of([symbol.symbol()?]), 1)?;
        *cut = Some(Box::new(ticksnap_cut::new(newest)));
        Ok(())
    })
}

/// How many rows a cut has. Null has none.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_cut_count(cut: Option<&ticksnap_cut>) -> usize {
    cut.map_or(0, |cut| cut.rows.len())
}

/// Its rows, valid for as long as it is: series in order of first appearance, ticks oldest first.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_cut_rows(cut: Option<&ticksnap_cut>) -> *const ticksnap_row {
    cut.map_or(std::ptr::null(), |cut| cut.rows.as_ptr())
}

/// Frees a cut. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_cut_free(cut: Option<Box<ticksnap_cut>>) {
    drop(cut);
}

/// Gives the health of the feed, without a system call.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_status(
    reader: Option<&ticksnap_reader>,
    health: Option<&mut MaybeUninit<ticksnap_health>>,
) -> ticksnap_status {
    guard_ok(|| {
        let status = required(reader, "reader")?.0.status();
        required(health, "health")?.write(ticksnap_health {
            heartbeat: status.heartbeat.unwrap_or(0),
            last_write: status.last_write.unwrap_or(0),
            checkpoint: status.checkpoint.unwrap_or(0),
            rate: status.rate,
            gap: status.feed == Feed::Gap,
            closed: status.closed,
            restored: status.restored,
            superseded: status.superseded,
            checkpoint_failed: status.checkpoint_error().is_some(),
        });
        Ok(())
    })
}

/// Asks the kernel whether a writer has the snapshot open.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_writer_alive(
    reader: Option<&ticksnap_reader>,
    alive: Option<&mut MaybeUninit<bool>>,
) -> ticksnap_status {
    guard_ok(|| {
        required(alive, "alive")?.write(required(reader, "reader")?.0.writer_alive()?);
        Ok(())
    })
}
