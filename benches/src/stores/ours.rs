//! ticksnap, with default options, through its public interface.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use ticksnap::{Event, Follower, Reader, Series, SeriesId, Stamped, Writer};

use super::{Get, Put, Store};
use crate::workload::{Quote, Scratch, Tick, shuffled};

pub struct Snapshot {
    writer: Mutex<Writer<Quote>>,
    pub reader: Reader<Quote>,
    /// In the order that loops visit them, which is not that of the file.
    symbols: Vec<String>,
    _scratch: Scratch,
}

impl Snapshot {
    pub fn new(symbols: &[String]) -> Result<Self> {
        Self::with_depth(symbols, 1)
    }

    pub fn with_depth(symbols: &[String], num_ticks: u64) -> Result<Self> {
        let scratch = Scratch::new()?;
        let mut writer =
            Writer::builder(&scratch.database(), "quotes").num_ticks(num_ticks).open()?;
        for index in shuffled(symbols.len()) {
            writer.write(&symbols[index], 0, &Tick::numbered(0).quote)?;
        }
        let reader = Reader::open(&scratch.database(), "quotes")?;
        Ok(Self { writer: Mutex::new(writer), reader, symbols: symbols.into(), _scratch: scratch })
    }

    pub fn lock(&self) -> MutexGuard<'_, Writer<Quote>> {
        self.writer.lock().expect("no benchmark panics")
    }
}

#[inline(always)]
fn plain(tick: Stamped<Quote>) -> Tick {
    Tick { time: tick.time, quote: tick.record }
}

pub struct ByHandle<'a>(pub &'a Snapshot);
pub struct ByName<'a>(pub &'a Snapshot);
pub struct ByFollower<'a>(pub &'a Snapshot);

struct Handles<'a>(MutexGuard<'a, Writer<Quote>>, Vec<SeriesId>);
struct Names<'a, T>(T, &'a [String]);

fn handles(snapshot: &Snapshot) -> Result<Handles<'_>> {
    let mut writer = snapshot.lock();
    let handles =
        snapshot.symbols.iter().map(|symbol| writer.series(symbol)).collect::<Result<_, _>>()?;
    Ok(Handles(writer, handles))
}

impl Store for ByHandle<'_> {
    fn writer(&self) -> Result<impl Put> {
        handles(self.0)
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(self
            .0
            .symbols
            .iter()
            .map(|symbol| self.0.reader.series(symbol))
            .collect::<Result<Vec<_>, _>>()?)
    }
}

impl Store for ByName<'_> {
    fn writer(&self) -> Result<impl Put> {
        Ok(Names(self.0.lock(), &self.0.symbols))
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(Names(&self.0.reader, &self.0.symbols))
    }
}

impl Store for ByFollower<'_> {
    fn writer(&self) -> Result<impl Put> {
        handles(self.0)
    }

    fn reader(&self) -> Result<impl Get> {
        Ok(self.0.reader.follower().new_only().start()?)
    }
}

impl Put for Handles<'_> {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        self.0.write_to(self.1[index], tick.time, &tick.quote)?;
        Ok(())
    }
}

impl Put for Names<'_, MutexGuard<'_, Writer<Quote>>> {
    #[inline(always)]
    fn put(&mut self, index: usize, tick: &Tick) -> Result<()> {
        self.0.write(&self.1[index], tick.time, &tick.quote)?;
        Ok(())
    }
}

impl Get for Vec<Series<Quote>> {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(self[index].latest()?.map(plain))
    }
}

impl Get for Names<'_, &Reader<Quote>> {
    #[inline(always)]
    fn get(&mut self, index: usize) -> Result<Option<Tick>> {
        Ok(self.0.latest(&self.1[index])?.map(plain))
    }
}

impl Get for Follower<Quote> {
    #[inline(always)]
    fn get(&mut self, _: usize) -> Result<Option<Tick>> {
        Ok(match self.poll()? {
            Some(Event::Tick { tick, .. }) => Some(plain(*tick)),
            _ => None,
        })
    }
}
