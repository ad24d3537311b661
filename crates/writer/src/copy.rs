//! Copying the series of one file into another: a checkpoint, or a restore.

use ticksnap_format::{Error, RawTicks, Result, Sizing, Spec, Store, WritableStore};

/// A way to hold writers up, for the one series that they overwrite faster than it can be copied.
pub(crate) trait Pause {
    fn while_paused(&self, copy: &mut dyn FnMut() -> Result<u64>) -> Result<u64>;
}

pub(crate) struct NoWriter;

impl Pause for NoWriter {
    fn while_paused(&self, copy: &mut dyn FnMut() -> Result<u64>) -> Result<u64> {
        copy()
    }
}

/// Copies every series, each whole, with its numbers and its dedup state.
pub(crate) fn all_series(source: &Store, target: &WritableStore, pause: &dyn Pause) -> Result<()> {
    let size = source.spec().schema.size();
    let (mut key, mut ticks) = (Vec::new(), RawTicks::new(size));
    target.inherit_status(source);
    for id in 0..source.series_count() {
        let at = source.series(id.into())?;
        ticks.truncate(0);
        let mut copy = || source.last_n(at, u32::MAX, size, &mut ticks);
        let number = match copy() {
            Err(Error::SlotsOutrun { .. }) => pause.while_paused(&mut copy),
            result => result,
        }?;
        target.add_copy(source.key(at, &mut key)?, number, source.dedup_floor(at), ticks.iter())?;
    }
    Ok(())
}

/// Room for the series of `source` in a live file of `spec`.
pub(crate) fn sizing(source: &Store, spec: &Spec) -> Sizing {
    let series = source.series_count().into();
    Sizing { series, bytes: spec.series_bytes().saturating_mul(series) }
}
