//! Databento Binary Encoding, as the CSV that its own library prints: prices in their real units,
//! times in ISO form, and symbols from the metadata. That library knows every kind of record.

use std::io::{self, Read};

use dbn::decode::{DbnDecoder, DbnMetadata, DecodeRecordRef};
use dbn::encode::{CsvEncoder, EncodeRecordTextExt};
use dbn::{PitSymbolMap, Record, SymbolIndex, TsSymbolMap};

use crate::source::Bytes;

/// The markers of an absent size or quantity. The library leaves absent prices and times empty.
pub(crate) const NULL_MARKERS: [&[u8]; 4] =
    [b"4294967295", b"2147483647", b"9223372036854775807", b"18446744073709551615"];

pub(crate) struct DbnAsCsv {
    decoder: DbnDecoder<Bytes>,
    by_date: TsSymbolMap,
    /// A recording of a live feed has its symbols among its records instead.
    live: PitSymbolMap,
    /// Records to convert at a time. On a stream, waiting for more would hold back the first.
    run: usize,
    text: io::Cursor<Vec<u8>>,
}

impl DbnAsCsv {
    pub fn new(bytes: Bytes, is_stream: bool) -> io::Result<Self> {
        let decoder = DbnDecoder::new(bytes).map_err(io::Error::other)?;
        let metadata = decoder.metadata();
        let schema = metadata.schema.ok_or_else(|| {
            io::Error::other("it mixes several schemas, and a snapshot has one; split it first")
        })?;
        let by_date = metadata.symbol_map().map_err(io::Error::other)?;
        let mut header = Vec::new();
        let encoder = CsvEncoder::builder(&mut header)
            .schema(Some(schema))
            .version(metadata.version)
            .with_symbol(true)
            .build();
        encoder.and_then(CsvEncoder::into_inner).map_err(io::Error::other)?;
        Ok(Self {
            decoder,
            by_date,
            live: PitSymbolMap::new(),
            run: if is_stream { 1 } else { 1024 },
            text: io::Cursor::new(header),
        })
    }

    fn convert_run(&mut self) -> dbn::Result<Vec<u8>> {
        let mut encoder = CsvEncoder::builder(Vec::new())
            .write_header(false)
            .with_symbol(true)
            .use_pretty_px(true)
            .use_pretty_ts(true)
            .build()?;
        let mut converted = 0;
        while converted < self.run
            && let Some(record) = self.decoder.decode_record_ref()?
        {
            match record.rtype()? {
                dbn::RType::SymbolMapping => self.live.on_record(record)?,
                dbn::RType::System | dbn::RType::Error => {}
                _ => {
                    let symbol = self
                        .by_date
                        .get_for_rec(&record)
                        .or_else(|| self.live.get_for_rec(&record));
                    encoder.encode_ref_with_sym(record, symbol.map(String::as_str))?;
                    converted += 1;
                }
            }
        }
        encoder.into_inner()
    }
}

impl Read for DbnAsCsv {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.text = io::Cursor::new(self.convert_run().map_err(io::Error::other)?);
        }
        self.text.read(buffer)
    }
}
