//! Following a snapshot into a service.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ticksnap::{Cursor, Cut, Event, Feed, Follower, RawTick, Reader, Selection};
use ticksnap_table::Run;

use crate::endpoint::Service;
use crate::{Endpoint, Error, PATIENCE, Result, console, kdb, nats};

/// How often acknowledgements are awaited and the cursor is saved.
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

/// What a publisher does when its source has lapped it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnLag {
    /// Reports the gap, and carries on from a fresh cut.
    #[default]
    Resync,
    /// Fails with [`Error::Lapped`].
    Fail,
}

/// How a snapshot is published.
#[derive(Clone, Debug, Default)]
pub struct PublishOptions {
    /// The symbols to send.
    pub selection: Selection,
    /// Sends the cut alone.
    pub once: bool,
    /// Keeps how far the service has acknowledged. The next publisher carries on from there.
    pub cursor_file: Option<PathBuf>,
    /// What to do when it is lapped.
    pub on_lag: OnLag,
}

#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Ticks(&'a Run),
    Cleared {
        symbol: &'a str,
        series: u32,
        mark: RawTick<'a>,
    },
    /// A cut had nothing in it.
    Empty,
    /// The feed began or ended a gap.
    Feed,
}

/// A mirror cannot ask the kernel about this writer, so one that has died counts as a gap too.
pub(crate) fn has_gap(source: &Reader) -> bool {
    const SILENCE: Duration = Duration::from_millis(300);
    let status = source.status();
    let is_silent = !status.closed && status.age().is_none_or(|age| age > SILENCE);
    status.feed == Feed::Gap
        || status.restored
        || (is_silent && !source.writer_alive().unwrap_or(false))
}

pub(crate) trait Sink: Send {
    /// May return before the change has arrived, but waits rather than queue without bound.
    fn send(&mut self, source: &Reader, change: Change) -> Result<()>;
    /// Returns once all that was sent has been acknowledged.
    fn flush(&mut self) -> Result<()>;
}

/// Sends a cut, and then each change. It is a reader, so no service can slow the snapshot's writer.
pub struct Publisher {
    follower: Follower,
    sink: Box<dyn Sink>,
    options: PublishOptions,
    run: Run,
    sent: u64,
    committed: Option<Cursor>,
}

impl Publisher {
    /// Checks the options and connects.
    pub fn new(source: &Reader, endpoint: Endpoint, options: PublishOptions) -> Result<Self> {
        let saved = options.cursor_file.as_deref().map(load_cursor).transpose()?.flatten();
        let sink: Box<dyn Sink> = match endpoint.service {
            Service::Console => Box::new(console::Console::new(endpoint)?),
            #[cfg(feature = "kafka")]
            Service::Kafka => Box::new(crate::kafka::Producer::new(endpoint, source)?),
            Service::Kdb => Box::new(kdb::Process::new(endpoint)?),
            Service::Nats => Box::new(nats::Producer::new(endpoint, source)?),
        };
        let follower = source.follower().selection(options.selection.clone());
        let follower = match saved.filter(|_| !options.once) {
            Some(cursor) => follower.after(cursor),
            None => follower,
        };
        Ok(Self {
            follower: follower.start()?,
            sink,
            options,
            run: Run::default(),
            sent: 0,
            committed: None,
        })
    }

    /// Publishes until `should_stop`, which is given the number of ticks sent, and returns that number.
    pub fn run(mut self, mut should_stop: impl FnMut(u64) -> bool) -> Result<u64> {
        let (mut last_commit, mut had_gap) = (Instant::now(), false);
        loop {
            let was_cut = self.step()?;
            if (was_cut && self.options.once) || should_stop(self.sent) {
                return self.commit().map(|()| self.sent);
            }
            if had_gap != has_gap(self.follower.reader()) {
                had_gap = !had_gap;
                self.send(Change::Feed)?;
            }
            if last_commit.elapsed() >= COMMIT_INTERVAL {
                self.commit()?;
                last_commit = Instant::now();
            }
        }
    }

    /// Sends the next event, or run of ticks, and says whether it was a cut.
    fn step(&mut self) -> Result<bool> {
        match self.follower.wait(PATIENCE)? {
            Some(Event::Tick { symbol, series, tick }) => {
                self.run.push(symbol, series, tick.as_raw());
                self.run.fill_from(&mut self.follower);
                self.send_run()?;
            }
            Some(Event::Cut(cut)) => return self.send_cut(&cut).map(|()| true),
            Some(Event::Cleared { symbol, series, mark }) => {
                let (symbol, mark) = (symbol.to_owned(), mark.clone());
                self.send(Change::Cleared { symbol: &symbol, series, mark: mark.as_raw() })?;
            }
            Some(Event::Lapped(missed)) if self.options.on_lag == OnLag::Fail => {
                return self.commit().and(Err(Error::Lapped(missed)));
            }
            Some(Event::Lapped(missed)) => {
                log::warn!("fell behind and missed {missed} ticks; a fresh cut follows")
            }
            Some(Event::Reset) => {
                log::warn!("the snapshot was replaced or removed; a fresh cut follows")
            }
            // A mirror keeps whatever its source kept, and so has no dedup to reset.
            Some(Event::DedupReset) | None => {}
        }
        Ok(false)
    }

    fn send_cut(&mut self, cut: &Cut) -> Result<()> {
        for series in cut.series() {
            for tick in series.raw() {
                self.run.push(series.symbol(), series.id(), tick);
                if self.run.is_full() {
                    self.send_run()?;
                }
            }
        }
        self.send_run()?;
        // A mirror may have missed the clear, and would keep the old ticks for ever.
        let mut record = vec![0; cut.schema().size()];
        for (key, series, number) in cut.cleared() {
            self.follower.reader().grouping().unpack(key.group, &mut record);
            self.send(Change::Cleared {
                symbol: key.symbol,
                series,
                mark: RawTick { number, time: 0, record: &record },
            })?;
        }
        if cut.is_empty() { self.send(Change::Empty) } else { Ok(()) }
    }

    fn send(&mut self, change: Change) -> Result<()> {
        self.sink.send(self.follower.reader(), change)
    }

    fn send_run(&mut self) -> Result<()> {
        if !self.run.series().is_empty() {
            self.sink.send(self.follower.reader(), Change::Ticks(&self.run))?;
        }
        self.sent += self.run.series().len() as u64;
        self.run.clear();
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let cursor = self.follower.cursor();
        self.sink.flush()?;
        if let Some(path) =
            self.options.cursor_file.as_deref().filter(|_| self.committed.as_ref() != Some(&cursor))
        {
            save_cursor(path, &cursor).map_err(|cause| unusable(path, cause))?;
        }
        self.committed = Some(cursor);
        Ok(())
    }
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid("cursor_file", format!("{}: {cause}", path.display()))
}

fn load_cursor(path: &Path) -> Result<Option<Cursor>> {
    match std::fs::read_to_string(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(unusable(path, cause)),
        Ok(text) if text.trim().is_empty() => Ok(None),
        Ok(text) => text
            .parse()
            .map(Some)
            .map_err(|_| unusable(path, "it holds something other than a cursor")),
    }
}

fn save_cursor(path: &Path, cursor: &Cursor) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    writeln!(file, "{cursor}")?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(Into::into)
}
