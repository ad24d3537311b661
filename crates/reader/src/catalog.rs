//! A private copy of the keys of the selected series. Keys never change, so each is copied once.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use ticksnap_format::{Key, Result, Roll, SeriesAt, Store};

use crate::Selection;

#[derive(Clone, Debug, Default)]
pub(crate) struct Catalog {
    selection: Selection,
    /// How many of the store's series have been considered.
    seen: u32,
    /// The selected ones, by rising id.
    series: Vec<SeriesAt>,
    symbols: String,
    symbol_ends: Vec<usize>,
    groups: Vec<u8>,
    group_size: usize,
    by_symbol: OnceLock<Vec<u32>>,
}

impl Catalog {
    pub fn new(store: &Store, selection: &Selection) -> Result<Arc<Self>> {
        let mut catalog = Self {
            selection: selection.clone(),
            group_size: store.grouping().size(),
            ..Self::default()
        };
        if let Some(symbols) = &selection.symbols {
            // Named symbols are looked up. The last series may not be in the index yet, so it is left to `update`.
            catalog.seen = store.series_count().saturating_sub(1);
            let mut found = symbols
                .iter()
                .map(|symbol| store.series_of(symbol))
                .collect::<Result<Vec<_>>>()?
                .concat();
            found.retain(|at| at.id() < catalog.seen);
            found.sort_unstable_by_key(|at| at.id());
            let mut buffer = Vec::new();
            found.into_iter().try_for_each(|at| catalog.consider(store, at, &mut buffer))?;
        }
        Ok(Arc::new(catalog))
    }

    /// Takes in the series that have appeared since the last call.
    pub fn update(this: &mut Arc<Self>, store: &Store) -> Result<()> {
        let count = store.series_count();
        if this.seen < count {
            let catalog = Arc::make_mut(this);
            catalog.by_symbol.take();
            let mut buffer = Vec::new();
            while catalog.seen < count {
                catalog.consider(store, store.series(catalog.seen.into())?, &mut buffer)?;
                catalog.seen += 1;
            }
        }
        Ok(())
    }

    fn consider(&mut self, store: &Store, at: SeriesAt, buffer: &mut Vec<u8>) -> Result<()> {
        let key = store.key(at, buffer)?;
        if self.selection.contains(key.symbol) {
            self.series.push(at);
            self.symbols.push_str(key.symbol);
            self.symbol_ends.push(self.symbols.len());
            self.groups.extend_from_slice(key.group);
        }
        Ok(())
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    #[inline]
    pub fn series(&self) -> &[SeriesAt] {
        &self.series
    }

    /// Whether [`Self::index_of`] can answer for this id.
    #[inline]
    pub fn has_seen(&self, id: u64) -> bool {
        id < self.seen.into()
    }

    /// The place of a series in [`Self::series`], if it is selected.
    #[inline]
    pub fn index_of(&self, id: u64) -> Option<usize> {
        if self.series.len() == self.seen as usize {
            return self.has_seen(id).then_some(id as usize);
        }
        self.series.binary_search_by_key(&id, |at| at.id().into()).ok()
    }

    #[inline(always)]
    pub fn symbol(&self, index: usize) -> &str {
        // With nothing that can panic, this costs nothing where a follower ignores the symbol.
        let end = |index| self.symbol_ends.get(index).copied().unwrap_or(0);
        self.symbols.get(end(index.wrapping_sub(1))..end(index)).unwrap_or_default()
    }

    #[inline]
    pub fn key(&self, index: usize) -> Key<'_> {
        let group = &self.groups[index * self.group_size..][..self.group_size];
        Key { symbol: self.symbol(index), group }
    }

    /// Every index: symbols in order of first appearance, and within each its groups likewise.
    #[inline]
    pub fn in_reading_order(&self) -> impl Iterator<Item = usize> + Clone {
        let by_symbol =
            (self.group_size > 0).then(|| self.by_symbol.get_or_init(|| self.sort_by_symbol()));
        (0..self.series.len()).map(move |rank| by_symbol.map_or(rank, |order| order[rank] as usize))
    }

    fn sort_by_symbol(&self) -> Vec<u32> {
        let mut firsts = HashMap::new();
        let mut order: Vec<u32> = (0..self.series.len() as u32).collect();
        let first: Vec<u32> = order
            .iter()
            .map(|&index| *firsts.entry(self.key(index as usize).symbol).or_insert(index))
            .collect();
        order.sort_by_key(|&index| first[index as usize]);
        order
    }
}

/// A catalog that takes in new series during a cut.
pub(crate) struct Growing<'a>(pub &'a mut Arc<Catalog>);

impl Roll for Growing<'_> {
    fn update(&mut self, store: &Store) -> Result<()> {
        Catalog::update(self.0, store)
    }

    #[inline]
    fn series(&self) -> &[SeriesAt] {
        self.0.series()
    }

    #[inline]
    fn has_seen(&self, id: u64) -> bool {
        self.0.has_seen(id)
    }

    #[inline]
    fn index_of(&self, id: u64) -> Option<usize> {
        self.0.index_of(id)
    }
}
