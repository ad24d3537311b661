//! Following.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::time::Duration;

use store::{Error, Event, Follower, Schema};

use crate::arguments::*;
use crate::reader::{ticksnap_cut, ticksnap_reader};
use crate::status::*;

/// Delivers each change once, in order, through restarts and replacements.
pub struct ticksnap_follower {
    follower: Follower,
    /// The caller's, which every incarnation must have too.
    schema: Schema,
    is_mismatched: bool,
    cut: Option<ticksnap_cut>,
    cursor: CString,
}

/// All zeros, like a null pointer to one, gives a cut and then every tick.
#[repr(C)]
pub struct ticksnap_follower_options {
    /// Begins after this cursor instead, unless it is null.
    cursor: ticksnap_string,
    /// Begins with the next tick instead.
    new_only: bool,
    /// Gives only the newest tick of each series that has changed, and is never lapped.
    conflate: bool,
    /// Never sleeps in a wait, for the lowest latency at the cost of a core.
    spin: bool,
}

/// What an event is.
#[repr(C)]
pub enum ticksnap_event_kind {
    /// `cut` is the whole state, and replaces what came before.
    TICKSNAP_EVENT_CUT,
    /// `row` is a new tick.
    TICKSNAP_EVENT_TICK,
    /// The series of `row`'s symbol and `group_by` fields was emptied.
    TICKSNAP_EVENT_CLEARED,
    /// The writer has reset dedup.
    TICKSNAP_EVENT_DEDUP_RESET,
    /// `missed` changes were missed. A cut follows.
    TICKSNAP_EVENT_LAPPED,
    /// The snapshot was replaced or removed. A cut follows once it exists.
    TICKSNAP_EVENT_RESET,
}

/// What it points to belongs to the follower, and is valid until its next wait.
#[repr(C)]
pub struct ticksnap_event {
    /// Says which of the others is set.
    kind: ticksnap_event_kind,
    /// A tick, or a series that was cleared.
    row: ticksnap_row,
    /// The whole state.
    cut: *const ticksnap_cut,
    /// How many changes were missed.
    missed: u64,
}

/// Starts a follower, which may outlive its reader. `selection` and `options` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_reader_follow(
    reader: Option<&ticksnap_reader>,
    selection: Option<&ticksnap_selection>,
    options: Option<&ticksnap_follower_options>,
    follower: Option<&mut MaybeUninit<Option<Box<ticksnap_follower>>>>,
) -> ticksnap_status {
    guard_ok(|| {
        let (result, reader, (selection, last)) = (
            required(follower, "follower")?.write(None),
            &required(reader, "reader")?.0,
            self::selection(selection)?,
        );
        let mut builder = reader.follower().selection(selection).last(last);
        if let Some(options) = options {
            builder = match (options.cursor.get("cursor")?, options.new_only) {
                (Some(_), true) => {
                    return Err(Error::invalid("cursor", "it cannot go with new_only"));
                }
                (Some(cursor), false) => builder.after(cursor.parse()?),
                (None, true) => builder.new_only(),
                (None, false) => builder,
            };
            builder = if options.spin { builder.max_sleep(Duration::ZERO) } else { builder }
                .conflate(options.conflate);
        }
        let (follower, schema) = (builder.start()?, reader.schema().clone());
        schema.must_match(follower.reader().schema())?;
        *result = Some(Box::new(ticksnap_follower {
            follower,
            schema,
            is_mismatched: false,
            cut: None,
            cursor: CString::default(),
        }));
        Ok(())
    })
}

/// Gives the next event, or `TICKSNAP_EMPTY` after `wait` nanoseconds. Below zero is for ever.
/// Once the snapshot has been replaced by one with other fields, it gives only `TICKSNAP_MISMATCH`.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_follower_wait(
    follower: Option<&mut ticksnap_follower>,
    wait: i64,
    event: Option<&mut MaybeUninit<ticksnap_event>>,
) -> ticksnap_status {
    use ticksnap_event_kind::*;
    guard(|| {
        let (this, result) = (required(follower, "follower")?, required(event, "event")?);
        if this.is_mismatched {
            return Err(Error::SchemaMismatch {
                differences: "the snapshot was replaced by one with other fields".into(),
            });
        }
        let plain = |kind| ticksnap_event {
            kind,
            row: ticksnap_row::none(),
            cut: std::ptr::null(),
            missed: 0,
        };
        result.write(
            match if wait == 0 { this.follower.poll() } else { this.follower.wait(timeout(wait)) }?
            {
                None => return Ok(TICKSNAP_EMPTY),
                Some(Event::Tick { symbol, tick, .. }) => ticksnap_event {
                    row: ticksnap_row::of(symbol, tick.as_raw()),
                    ..plain(TICKSNAP_EVENT_TICK)
                },
                Some(Event::Cleared { symbol, mark, .. }) => ticksnap_event {
                    row: ticksnap_row::of(symbol, mark.as_raw()),
                    ..plain(TICKSNAP_EVENT_CLEARED)
                },
                Some(Event::Cut(cut)) => {
                    this.schema
                        .must_match(cut.schema())
                        .inspect_err(|_| this.is_mismatched = true)?;
                    ticksnap_event {
                        cut: this.cut.insert(ticksnap_cut::new(*cut)),
                        ..plain(TICKSNAP_EVENT_CUT)
                    }
                }
                Some(Event::DedupReset) => plain(TICKSNAP_EVENT_DEDUP_RESET),
                Some(Event::Lapped(missed)) => {
                    ticksnap_event { missed, ..plain(TICKSNAP_EVENT_LAPPED) }
                }
                Some(Event::Reset) => plain(TICKSNAP_EVENT_RESET),
            },
        );
        Ok(TICKSNAP_OK)
    })
}

/// How far it has delivered, as text to save. It is valid until the next call of this function.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_follower_cursor(
    follower: Option<&mut ticksnap_follower>,
) -> *const c_char {
    follower.map_or(std::ptr::null(), |this| {
        this.cursor = CString::new(this.follower.cursor().to_string()).unwrap_or_default();
        this.cursor.as_ptr()
    })
}

/// Frees a follower. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_follower_free(follower: Option<Box<ticksnap_follower>>) {
    drop(follower);
}
