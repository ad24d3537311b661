//! Contenders that cannot leave their process: the seqlock crate, papaya, and a plain array.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use crossbeam_utils::CachePadded;
use seqlock::SeqLock;

use super::{Get, Put, Reads, Store, Writes};
use crate::workload::{Tick, shuffled};

/// One `T` for each symbol, in cache lines of its own.
pub struct Padded<T>(Vec<CachePadded<T>>);

impl<T: Default> Padded<T> {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| CachePadded::default()).collect())
    }
}

impl<T: Sync> Store for Padded<T>
where
    for<'a> &'a Self: Put<Key = usize> + Get<Key = usize>,
{
    fn writer(&self) -> Result<Writes<impl Put>> {
        Ok(Writes(self, shuffled(self.0.len())))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(self, shuffled(self.0.len())))
    }
}

pub type SeqLocks = Padded<SeqLock<Tick>>;

impl Put for &SeqLocks {
    type Key = usize;

    #[inline(always)]
    fn put(&mut self, &index: &usize, tick: &Tick) -> Result<()> {
        *self.0[index].lock_write() = *tick;
        Ok(())
    }
}

impl Get for &SeqLocks {
    type Key = usize;

    #[inline(always)]
    fn get(&mut self, &index: &usize) -> Result<Option<Tick>> {
        Ok(Some(self.0[index].read()))
    }
}

/// The bound on latency: one word, which carries no tick at all.
pub type Words = Padded<AtomicU64>;

impl Put for &Words {
    type Key = usize;

    #[inline(always)]
    fn put(&mut self, &index: &usize, tick: &Tick) -> Result<()> {
        self.0[index].store(tick.quote.sequence, Ordering::Release);
        Ok(())
    }
}

impl Get for &Words {
    type Key = usize;

    #[inline(always)]
    fn get(&mut self, &index: &usize) -> Result<Option<Tick>> {
        Ok(Some(Tick::numbered(self.0[index].load(Ordering::Acquire))))
    }
}

/// The bound on speed: no synchronisation at all.
pub struct Array(Vec<Tick>);

impl Array {
    pub fn new(count: usize) -> Self {
        Self(black_box(vec![Tick::default(); count]))
    }
}

impl Put for Array {
    type Key = usize;

    #[inline(always)]
    fn put(&mut self, &index: &usize, tick: &Tick) -> Result<()> {
        self.0[index] = *tick;
        Ok(())
    }
}

impl Get for Array {
    type Key = usize;

    #[inline(always)]
    fn get(&mut self, &index: &usize) -> Result<Option<Tick>> {
        Ok(Some(self.0[index]))
    }
}

pub type Papaya = papaya::HashMap<String, Tick>;

impl Get for Papaya {
    type Key = String;

    #[inline(always)]
    fn get(&mut self, symbol: &String) -> Result<Option<Tick>> {
        Ok(self.pin().get(symbol).copied())
    }
}
