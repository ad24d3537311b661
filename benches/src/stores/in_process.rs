//! Contenders that cannot leave their process: the seqlock crate, papaya, and a plain array.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use crossbeam_utils::CachePadded;
use seqlock::SeqLock;

use super::{Get, Put, Store};
use crate::workload::{Tick, shuffled};

pub struct SeqLocks {
    locks: Vec<CachePadded<SeqLock<Tick>>>,
    order: Vec<usize>,
}

impl SeqLocks {
    pub fn new(count: usize) -> Self {
        Self {
            locks: (0..count).map(|_| SeqLock::new(Tick::numbered(0)).into()).collect(),
            order: shuffled(count),
        }
    }
}

impl Store for SeqLocks {
    fn writer(&self) -> Result<impl Put> {
        Ok(self)
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(self)
    }
}

impl Put for &SeqLocks {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        *self.locks[self.order[index]].lock_write() = *tick;
        Ok(())
    }
}

impl Get for &SeqLocks {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(Some(self.locks[self.order[index]].read()))
    }
}

/// The bound: no synchronisation at all.
pub struct Array {
    ticks: Vec<Tick>,
    order: Vec<usize>,
}

impl Array {
    pub fn new(count: usize) -> Self {
        Self { ticks: black_box(vec![Tick::numbered(0); count]), order: shuffled(count) }
    }
}

impl Put for Array {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        self.ticks[self.order[index]] = *tick;
        Ok(())
    }
}

impl Get for Array {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(Some(self.ticks[self.order[index]]))
    }
}

/// The bound on latency: one word in a cache line of its own, which carries no tick at all.
pub struct Lines(Vec<CachePadded<AtomicU64>>);

impl Lines {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| CachePadded::default()).collect())
    }
}

impl Store for Lines {
    fn writer(&self) -> Result<impl Put> {
        Ok((self, shuffled(self.0.len())))
    }

    fn reader(&self) -> Result<impl Get> {
        Ok((self, shuffled(self.0.len())))
    }
}

impl Put for (&Lines, Vec<usize>) {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        self.0.0[self.1[index]].store(tick.quote.sequence, Ordering::Release);
        Ok(())
    }
}

impl Get for (&Lines, Vec<usize>) {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(Some(Tick::numbered(self.0.0[self.1[index]].load(Ordering::Acquire))))
    }
}

pub struct Papaya {
    map: papaya::HashMap<String, Tick>,
    symbols: Vec<String>,
}

impl Papaya {
    pub fn new(symbols: &[String]) -> Self {
        let map = shuffled(symbols.len())
            .into_iter()
            .map(|index| (symbols[index].clone(), Tick::numbered(0)))
            .collect();
        Self { map, symbols: symbols.into() }
    }
}

impl Get for Papaya {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(self.map.pin().get(&self.symbols[index]).copied())
    }
}
