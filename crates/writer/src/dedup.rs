//! Recognising a late or repeated tick.

use std::cmp::Ordering;

use ticksnap_format::{DedupTies, Field, Spec};

pub(crate) struct Dedup {
    /// `None` stands for `TICK_TIME`.
    fields: Vec<Option<Field>>,
    ties: DedupTies,
}

impl Dedup {
    pub fn of(spec: &Spec) -> Option<Self> {
        let fields =
            spec.dedup_field.iter().map(|name| spec.schema.field(name).ok().cloned()).collect();
        (!spec.dedup_field.is_empty()).then_some(Self { fields, ties: spec.dedup_ties })
    }

    /// Whether a tick may follow the newest of its series. Each is a time and a record.
    #[inline]
    pub fn admits(&self, tick: (i64, &[u8]), newest: (i64, &[u8])) -> bool {
        let mut orders = self.fields.iter().map(|field| match field {
            Some(field) => field.compare(tick.1, newest.1),
            None => tick.0.cmp(&newest.0),
        });
        orders.find(|order| order.is_ne()).map_or(self.ties == DedupTies::Last, Ordering::is_gt)
    }
}
