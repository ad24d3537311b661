//! Databento Binary Encoding. Its library frames the records, and brings old ones up to date.

mod columns;
mod layout;

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, DictionaryArray, Int32Array, StringArray};
use arrow_schema::Field as ArrowField;
use dbn::decode::dbn::fsm::{DbnFsm, ProcessResult};
use dbn::{Metadata, PitSymbolMap, RType, Record, RecordRef, TsSymbolMap, rtype};
use foldhash::HashMap;
use ticksnap_table::{Error, Mark, Origin, Problem, Result, Rows, batch_of};

use self::layout::{Kind, Layout};
use crate::pipeline::{Tasks, lazily};
use crate::source::Opened;

const RUN_BYTES: usize = 1 << 20;

/// One task for each run of records. `kinds` are the values of `rtype` that a filter wants.
pub(crate) fn tasks(opened: Opened, kinds: Vec<u8>) -> Tasks {
    let origin = Origin::counting(format!("{}, record", opened.name), 1);
    let mut decoder = Decoder {
        opened,
        frames: DbnFsm::new(RUN_BYTES / 4, 0),
        symbols: Symbols::default(),
        kinds,
        layout: None,
        origin,
        has_ended: false,
    };
    Box::new(std::iter::from_fn(move || {
        let run = decoder.next_run().transpose()?;
        Some(run.map(|run| lazily(move || run.into_rows())))
    }))
}

/// A file has its symbols in its metadata, and a recording of a live feed among its records.
#[derive(Default)]
struct Symbols {
    by_date: TsSymbolMap,
    live: PitSymbolMap,
}

impl Symbols {
    fn of(&self, record: RecordRef) -> Option<&String> {
        let id = record.header().instrument_id;
        self.live.get(id).or_else(|| self.by_date.get_for_ts(record.raw_index_ts(), id))
    }

    fn is_empty(&self) -> bool {
        self.by_date.is_empty() && self.live.is_empty()
    }
}

struct Decoder {
    opened: Opened,
    frames: DbnFsm,
    symbols: Symbols,
    kinds: Vec<u8>,
    /// The kind of record that is being loaded.
    layout: Option<(u8, Arc<Layout>)>,
    origin: Origin,
    has_ended: bool,
}

#[derive(Default)]
struct Run {
    records: Vec<u8>,
    /// The place in `names` of each record's symbol.
    keys: Vec<Option<i32>>,
    names: Vec<String>,
    /// The last place that each instrument had.
    places: HashMap<u32, i32>,
    filtered: u64,
}

impl Run {
    fn place_of(&mut self, instrument: u32, symbol: &String) -> i32 {
        let known = self.places.get(&instrument).filter(|&&it| self.names[it as usize] == *symbol);
        known.copied().unwrap_or_else(|| {
            self.places.insert(instrument, self.names.len() as i32);
            self.names.push(symbol.clone());
            self.names.len() as i32 - 1
        })
    }
}

struct Finished {
    run: Run,
    layout: Arc<Layout>,
    origin: Origin,
    has_symbols: bool,
}

impl Decoder {
    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::in_file(&self.opened.name, cause)
    }

    fn next_run(&mut self) -> Result<Option<Finished>> {
        if self.has_ended {
            return Ok(None);
        }
        let mut run = Run::default();
        while !self.has_ended && run.records.len() < RUN_BYTES {
            if self.frames.has_decoded_metadata() && self.frames.data().starts_with(b"DBN") {
                // Another file has been joined to this one.
                let rest = self.frames.data().to_vec();
                self.frames.reset();
                self.frames.write_all(&rest);
            }
            match self.frames.process() {
                ProcessResult::Record(()) => self.take_record(&mut run)?,
                ProcessResult::Metadata(metadata) => self.take_metadata(&metadata)?,
                ProcessResult::ReadMore(_) if !run.keys.is_empty() && self.would_wait() => break,
                ProcessResult::ReadMore(_) => self.read_more()?,
                ProcessResult::Err(error) => return Err(self.error(error)),
            }
        }
        let Some((_, layout)) = self.layout.clone() else { return Ok(None) };
        let origin = self.origin.clone();
        self.origin.first += run.keys.len() as u64;
        Ok(Some(Finished { run, layout, origin, has_symbols: !self.symbols.is_empty() }))
    }

    fn would_wait(&self) -> bool {
        let Opened { stream, bytes, .. } = &self.opened;
        bytes.buffer().is_empty()
            && stream.as_ref().is_some_and(|it| !it.has_more_within(Some(Duration::ZERO)))
    }

    fn read_more(&mut self) -> Result<()> {
        let len = match self.opened.bytes.read(self.frames.space()) {
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => return Ok(()),
            read => read.map_err(|error| self.error(error))?,
        };
        self.frames.fill(len);
        self.has_ended = len == 0;
        if self.has_ended && !(self.frames.has_decoded_metadata() && self.frames.data().is_empty())
        {
            return Err(self.error("it is cut short in the middle of a record"));
        }
        Ok(())
    }

    fn take_metadata(&mut self, metadata: &Metadata) -> Result<()> {
        if !metadata.mappings.is_empty() {
            self.symbols.by_date = metadata.symbol_map().map_err(|error| self.error(error))?;
        }
        let kind = metadata.schema.map(|schema| RType::from(schema) as u8);
        if let (None, Some(kind), []) = (&self.layout, kind, &self.kinds[..]) {
            self.layout = Layout::of(kind).map(|layout| (kind, layout.into()));
        }
        Ok(())
    }

    fn take_record(&mut self, run: &mut Run) -> Result<()> {
        let Some(record) = self.frames.last_record() else { return Ok(()) };
        let kind = record.header().rtype;
        let layout = match &self.layout {
            Some((known, layout)) if *known == kind => layout,
            _ if kind == rtype::SYMBOL_MAPPING => {
                let taken = self.symbols.live.on_record(record);
                return taken.map_err(|error| self.error(error));
            }
            _ if matches!(kind, rtype::SYSTEM | rtype::ERROR) => return Ok(()),
            _ if !self.kinds.is_empty() && !self.kinds.contains(&kind) => {
                run.filtered += 1;
                return Ok(());
            }
            known => {
                let layout = Layout::of(kind).ok_or_else(|| {
                    self.error(format!(
                        "it has a record of the unknown type {kind}, and may be damaged"
                    ))
                })?;
                if let Some((other, _)) =
                    known.as_ref().filter(|_| self.origin.first > 1 || !run.keys.is_empty())
                {
                    return Err(mixed(&self.opened.name, [*other, kind]));
                }
                &self.layout.insert((kind, layout.into())).1
            }
        };
        let Some(bytes) = record.as_ref().get(..layout.size) else {
            return Err(self.error("it has a record that is too short for its type"));
        };
        run.records.extend_from_slice(bytes);
        let symbol = self.symbols.of(record);
        let key = symbol.map(|symbol| run.place_of(record.header().instrument_id, symbol));
        run.keys.push(key);
        Ok(())
    }
}

fn mixed(file: &str, kinds: [u8; 2]) -> Error {
    let [one, other] = kinds.map(|kind| RType::try_from(kind).map_or("unknown", |it| it.as_str()));
    Problem::new(format!(
        "{file}: it has both {one} and {other} records, and a snapshot has one kind"
    ))
    .or_set("where", format!("rtype={}", kinds[0]), "for the first")
    .or_set("where", format!("rtype={}", kinds[1]), "for the second")
    .into()
}

impl Finished {
    fn into_rows(self) -> Result<Rows> {
        let Self { run, layout, origin, has_symbols } = self;
        let mut columns: Vec<(ArrowField, ArrayRef)> = Vec::new();
        for column in &layout.columns {
            let array = columns::column(column, &run.records, layout.size);
            let array = array.map_err(|cause| Error::in_file(&origin.place(0), cause))?;
            let field = ArrowField::new(&column.name, array.data_type().clone(), true);
            // The first that is marked wins, and the time of receipt comes first.
            let is_time =
                column.kind == Kind::Time && matches!(&*column.name, "ts_recv" | "ts_event");
            columns.push((if is_time { Mark::Time.put_on(field) } else { field }, array));
        }
        let rows = run.keys.len();
        if has_symbols {
            let names = Arc::new(StringArray::from(run.names));
            let symbols: ArrayRef =
                Arc::new(DictionaryArray::try_new(Int32Array::from(run.keys), names)?);
            columns.push((ArrowField::new("symbol", symbols.data_type().clone(), true), symbols));
        }
        Ok(Rows { filtered: run.filtered, ..Rows::typed(&batch_of(columns, rows)?, origin)? })
    }
}
