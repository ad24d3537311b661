//! Ticks as lines of JSON, on standard output or through the logger.

use std::io::{self, Write};

use jiff::tz::TimeZone;
use ticksnap::Reader;
use ticksnap_files::JsonRows;
use ticksnap_table::Decoder;

use crate::publisher::{Change, Sink};
use crate::{Endpoint, Result};

pub(crate) struct Console {
    prefix: String,
    split: bool,
    zone: Option<TimeZone>,
    logger: bool,
}

impl Console {
    pub fn new(mut endpoint: Endpoint) -> Result<Self> {
        let zones: [(&str, fn() -> _); 3] = [
            ("utc", || Some(TimeZone::UTC)),
            ("local", || Some(TimeZone::system())),
            ("none", || None),
        ];
        let console = Self {
            prefix: endpoint.take("prefix").unwrap_or_default(),
            split: endpoint.take_parsed("split", false)?,
            zone: endpoint.take_choice("timestamp", &zones)?(),
            logger: endpoint.take_parsed("logger", false)?,
        };
        endpoint.refuse_rest().map(|()| console)
    }
}

impl Sink for Console {
    fn send(&mut self, source: &Reader, change: Change) -> Result<()> {
        let Change::Ticks(run) = change else { return Ok(()) };
        let (rows, count) = (
            JsonRows::new(&Decoder::new(source.schema()).batch(run.ticks())?)?,
            run.series().len(),
        );
        let now = jiff::Timestamp::now();
        let start = match self.zone.as_ref().filter(|_| !self.logger) {
            Some(zone) if *zone == TimeZone::UTC => format!("{}{now:.9} | ", self.prefix),
            Some(zone) => {
                format!("{}{:.9} | ", self.prefix, now.display_with_offset(zone.to_offset(now)))
            }
            None => self.prefix.clone(),
        };
        let (first, between, last) = match self.split {
            true => (start.clone(), format!("\n{start}"), "\n"),
            false => (format!("{start}["), ",".into(), "]\n"),
        };
        let mut text = Vec::new();
        for row in 0..count {
            text.extend_from_slice(if row == 0 { &first } else { &between }.as_bytes());
            rows.write(row, &mut text);
        }
        text.extend_from_slice(last.as_bytes());
        if self.logger {
            String::from_utf8_lossy(&text).lines().for_each(|line| log::info!("{line}"));
            return Ok(());
        }
        Ok(io::stdout().write_all(&text).map_err(ticksnap_table::Error::Output)?)
    }

    fn flush(&mut self) -> Result<()> {
        Ok(io::stdout().flush().map_err(ticksnap_table::Error::Output)?)
    }
}
