//! SIGINT and SIGTERM as a request to finish properly. A second one ends the process at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

static REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| {
    let requested = Arc::<AtomicBool>::default();
    for signal in [SIGINT, SIGTERM] {
        // Without a handler the signal still ends the process, which loses no stored tick.
        let _ = flag::register_conditional_default(signal, requested.clone());
        let _ = flag::register(signal, requested.clone());
    }
    requested
});

/// Whether a signal has come. They are caught from the first call on, so call it only where it
/// will be called again soon.
pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
