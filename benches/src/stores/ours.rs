//! ticksnap, with default options, through its public interface.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use ticksnap::{Event, Follower, Reader, Series, SeriesId, Stamped, Writer};

use super::{Get, Put, Reads, Store, Writes};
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

struct Handles<'a>(MutexGuard<'a, Writer<Quote>>);
struct Names<T>(T);
struct SeriesHandles;

impl Store for ByHandle<'_> {
    fn writer(&self) -> Result<Writes<impl Put>> {
        handles(self.0)
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        let series = self.0.symbols.iter().map(|symbol| self.0.reader.series(symbol));
        Ok(Reads(SeriesHandles, series.collect::<Result<_, _>>()?))
    }
}

impl Store for ByName<'_> {
    fn writer(&self) -> Result<Writes<impl Put>> {
        Ok(Writes(Names(self.0.lock()), self.0.symbols.clone()))
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(Names(&self.0.reader), self.0.symbols.clone()))
    }
}

impl Store for ByFollower<'_> {
    fn writer(&self) -> Result<Writes<impl Put>> {
        handles(self.0)
    }

    fn reader(&self) -> Result<Reads<impl Get>> {
        Ok(Reads(self.0.reader.follower().new_only().start()?, vec![()]))
    }
}

fn handles(snapshot: &Snapshot) -> Result<Writes<Handles<'_>>> {
    let mut writer = snapshot.lock();
    let handles =
        snapshot.symbols.iter().map(|symbol| writer.series(symbol)).collect::<Result<_, _>>()?;
    Ok(Writes(Handles(writer), handles))
}

impl Put for Handles<'_> {
    type Key = SeriesId;

    #[inline(always)]
    fn put(&mut self, &series: &SeriesId, tick: &Tick) -> Result<()> {
        self.0.write_to(series, tick.time, &tick.quote)?;
        Ok(())
    }
}

impl Put for Names<MutexGuard<'_, Writer<Quote>>> {
    type Key = String;

    #[inline(always)]
    fn put(&mut self, symbol: &String, tick: &Tick) -> Result<()> {
        self.0.write(symbol, tick.time, &tick.quote)?;
        Ok(())
    }
}

impl Get for SeriesHandles {
    type Key = Series<Quote>;

    #[inline(always)]
    fn get(&mut self, series: &Series<Quote>) -> Result<Option<Tick>> {
        Ok(series.latest()?.map(plain))
    }
}

impl Get for Names<&Reader<Quote>> {
    type Key = String;

    #[inline(always)]
    fn get(&mut self, symbol: &String) -> Result<Option<Tick>> {
        Ok(self.0.latest(symbol)?.map(plain))
    }
}

impl Get for Follower<Quote> {
    type Key = ();

    #[inline(always)]
    fn get(&mut self, (): &()) -> Result<Option<Tick>> {
        Ok(match self.poll()? {
            Some(Event::Tick { tick, .. }) => Some(plain(*tick)),
            _ => None,
        })
    }
}
