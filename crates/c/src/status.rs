//! Errors and panics as status codes.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use store::Error;

/// One of the `TICKSNAP_` codes.
pub type ticksnap_status = i32;

/// It was done.
pub const TICKSNAP_OK: ticksnap_status = 0;
/// There is no tick, or no event. The caller's record then holds nothing of meaning.
pub const TICKSNAP_EMPTY: ticksnap_status = 1;
/// Dedup dropped the tick.
pub const TICKSNAP_DROPPED: ticksnap_status = 2;
/// An argument, an option or the locator cannot be used.
pub const TICKSNAP_INVALID: ticksnap_status = -1;
/// There is no such snapshot.
pub const TICKSNAP_NOT_FOUND: ticksnap_status = -2;
/// The struct or an option is not what the snapshot has.
pub const TICKSNAP_MISMATCH: ticksnap_status = -3;
/// The snapshot or the series has another writer.
pub const TICKSNAP_BUSY: ticksnap_status = -4;
/// The snapshot was replaced: reopen it, or make the handle again.
pub const TICKSNAP_SUPERSEDED: ticksnap_status = -5;
/// The writer was too fast for this read.
pub const TICKSNAP_OUTRUN: ticksnap_status = -6;
/// A file is damaged, is not a snapshot, or is of a newer format.
pub const TICKSNAP_DAMAGED: ticksnap_status = -7;
/// The file system failed, or is not one that can be used.
pub const TICKSNAP_IO: ticksnap_status = -8;
/// The writer was inherited through fork.
pub const TICKSNAP_FORKED: ticksnap_status = -9;
/// A fault in ticksnap itself.
pub const TICKSNAP_PANIC: ticksnap_status = -10;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of this thread's last error. It is valid until the thread's next one.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The time now.
#[unsafe(no_mangle)]
pub extern "C" fn ticksnap_now() -> i64 {
    store::now()
}

/// Runs the body of a function.
#[inline(always)]
pub(crate) fn guard(body: impl FnOnce() -> store::Result<ticksnap_status>) -> ticksnap_status {
    catch_unwind(AssertUnwindSafe(|| body().unwrap_or_else(report)))
        .unwrap_or_else(|_| fail(TICKSNAP_PANIC, "ticksnap panicked"))
}

/// As [`guard`], for a body with nothing to say but that it succeeded.
pub(crate) fn guard_ok(body: impl FnOnce() -> store::Result<()>) -> ticksnap_status {
    guard(|| body().map(|()| TICKSNAP_OK))
}

#[cold]
fn report(error: Error) -> ticksnap_status {
    use Error::*;
    let status = match error {
        NotFound { .. } => TICKSNAP_NOT_FOUND,
        SchemaMismatch { .. } | OptionMismatch { .. } => TICKSNAP_MISMATCH,
        WriterExists { .. } | SeriesOwned { .. } | AlreadyExists { .. } | Frozen { .. } => {
            TICKSNAP_BUSY
        }
        Superseded | StaleHandle => TICKSNAP_SUPERSEDED,
        SlotsOutrun { .. } | JournalOutrun { .. } => TICKSNAP_OUTRUN,
        NotASnapshot { .. } | NewerFormat { .. } | Damaged { .. } => TICKSNAP_DAMAGED,
        Io { .. } | Checkpoint(_) | Refused { .. } | Deleted { .. } => TICKSNAP_IO,
        Forked => TICKSNAP_FORKED,
        _ => TICKSNAP_INVALID,
    };
    fail(status, &error.to_string())
}

fn fail(status: ticksnap_status, message: &str) -> ticksnap_status {
    let _ = LAST_ERROR.try_with(|last| {
        last.replace(CString::new(message.replace('\0', "\\0")).unwrap_or_default())
    });
    status
}
