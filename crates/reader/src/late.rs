//! What turns a scan into a cut: the journal entries that were written while it ran.

use ticksnap_format::{DEDUP_RESET, Entry, Lane, RawTick, RawTicks, Result, Store};

use crate::catalog::Catalog;

pub(crate) struct Late {
    lanes: Vec<Lane>,
    /// The last position taken from each lane.
    pub positions: Vec<u64>,
    /// Each with the place of its tick in `ticks`.
    pub entries: Vec<(Entry, usize)>,
    pub ticks: RawTicks,
    record: Vec<u8>,
}

impl Late {
    pub fn starting_now(store: &Store) -> Result<Self> {
        let (lanes, size) = (store.lanes()?, store.spec().schema.size());
        let positions = lanes.iter().map(|lane| lane.last_published(store)).collect();
        Ok(Self {
            lanes,
            positions,
            entries: Vec::new(),
            ticks: RawTicks::new(size),
            record: vec![0; size],
        })
    }

    /// Copies what each lane has published. Fails if the writer has lapped us.
    pub fn drain(&mut self, store: &Store, catalog: &Catalog) -> bool {
        (0..self.lanes.len())
            .all(|lane| self.drain_to(store, catalog, lane, self.lanes[lane].last_published(store)))
    }

    /// Fixes the end of each lane. A write that is prepared but not published is part of the cut
    /// exactly if the scan saw its tick, as `scanned` tells for each series.
    pub fn finish(
        &mut self,
        store: &Store,
        catalog: &Catalog,
        scanned: impl Fn(u64) -> u64,
    ) -> Result<bool> {
        self.lanes = store.lanes()?;
        self.positions.resize(self.lanes.len(), 0);
        Ok((0..self.lanes.len()).all(|index| {
            let lane = self.lanes[index];
            let mut end = lane.last_prepared(store);
            if !lane.is_published(store, end) {
                let Some(entry) = lane.read(store, end, &mut []) else { return false };
                end = end.saturating_sub((scanned(entry.series) < entry.number).into());
            }
            self.drain_to(store, catalog, index, end)
        }))
    }

    fn drain_to(&mut self, store: &Store, catalog: &Catalog, lane: usize, end: u64) -> bool {
        for position in self.positions[lane] + 1..=end {
            let Some(entry) = self.lanes[lane].read(store, position, &mut self.record) else {
                return false;
            };
            let unselected =
                catalog.has_seen(entry.series) && catalog.index_of(entry.series).is_none();
            if entry.series != DEDUP_RESET && !unselected {
                self.entries.push((entry, self.ticks.len()));
                self.ticks.push(RawTick {
                    number: entry.number,
                    time: entry.time,
                    record: &self.record,
                });
            }
            self.positions[lane] = position;
        }
        true
    }
}
