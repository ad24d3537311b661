//! Ticks as reads return them.

use std::marker::PhantomData;

use ticksnap_format::{RawTick, RawTicks, Record, Row, Schema};

/// A tick: a record, with its time and its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamped<R = Row> {
    /// `TICK_TIME`: nanoseconds since the epoch, UTC.
    pub time: i64,
    /// Its place in its series, from 1. A `clear` takes a number too.
    pub number: u64,
    /// The fields.
    pub record: R,
}

impl<R: Record> Stamped<R> {
    /// A tick of zeros, to be read into.
    #[inline(always)]
    pub fn blank(schema: &Schema) -> Self {
        Self { time: 0, number: 0, record: R::blank(schema) }
    }

    /// A copy of a raw tick of this schema.
    #[inline]
    pub fn from_raw(schema: &Schema, tick: RawTick) -> Self {
        let mut record = R::blank(schema);
        record.as_bytes_mut().copy_from_slice(tick.record);
        Self { time: tick.time, number: tick.number, record }
    }

    /// The tick with its record as bytes.
    #[inline]
    pub fn as_raw(&self) -> RawTick<'_> {
        RawTick { number: self.number, time: self.time, record: self.record.as_bytes() }
    }
}

/// The last ticks of a series, oldest first, in memory that the next read can use again.
#[derive(Clone, Debug)]
pub struct Ticks<R = Row> {
    pub(crate) raw: RawTicks,
    pub(crate) schema: Option<Schema>,
    record: PhantomData<fn() -> R>,
}

impl<R> Default for Ticks<R> {
    fn default() -> Self {
        Self { raw: RawTicks::default(), schema: None, record: PhantomData }
    }
}

impl<R: Record> Ticks<R> {
    /// How many ticks there are.
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// The ticks.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Stamped<R>> {
        self.schema
            .iter()
            .flat_map(|schema| self.raw.iter().map(|tick| Stamped::from_raw(schema, tick)))
    }

    /// The ticks, with their records as bytes.
    pub fn raw(&self) -> &RawTicks {
        &self.raw
    }
}
