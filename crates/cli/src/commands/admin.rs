//! `verify`, `freeze`, `alter`, `revert` and `remove`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ticksnap::{Alteration, Error, Field, FieldType, Place, Value};
use ticksnap_table::{Spelling, parse_value};

use crate::arguments::{StoredArgs, duration, pair, typed_field};
use crate::console;
use crate::target::{Databases, Name, open};

/// Check the structure of the live file, and every bit of the checkpoint
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap verify quotes")]
pub struct Verify {
    #[command(flatten)]
    snapshot: Name,
}

impl Verify {
    pub fn run(self, databases: &Databases) -> Result<()> {
        for file in ticksnap::verify(&databases.place(&self.snapshot.name)?)? {
            console::say(format_args!(
                "ok: {} has {} ticks in {} series",
                file.path.display(),
                file.ticks,
                file.series
            ));
        }
        Ok(())
    }
}

/// Keep a cut under a new name, where nothing changes it
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap freeze quotes quotes-at-close")]
pub struct Freeze {
    /// The snapshot
    name: String,
    /// The name of the frozen copy
    new_name: String,
    /// The database of the copy [default: the same]
    #[arg(long, value_name = "DB")]
    to_database: Option<String>,
}

impl Freeze {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let source = databases.place(&self.name)?;
        let database = self
            .to_database
            .map_or(Ok(source.database().clone()), |name| databases.locator()?.database(&name))?;
        let target = Place::new(&database, &self.new_name, source.storage())?;
        console::say(format_args!(
            "froze {} ticks as {target}",
            ticksnap::freeze(&source, &target)?
        ));
        Ok(())
    }
}

/// Change a snapshot's depth, options or fields, and keep its ticks
#[derive(Args)]
#[command(after_help = "Examples:
  ticksnap alter quotes --num-ticks 100 --drop-older-than 30d
  ticksnap alter quotes --types size=f64,venue=string[32] --drop-fields flags --rename px=price")]
pub struct Alter {
    #[command(flatten)]
    snapshot: Name,
    /// New types for fields, which must hold every stored value, or new fields, which start as null
    #[arg(long, alias = "add-fields", value_delimiter = ',', value_parser = typed_field, value_name = "FIELD=TYPE")]
    types: Vec<Field>,
    /// Fields to drop
    #[arg(long, value_delimiter = ',', value_name = "FIELDS")]
    drop_fields: Vec<String>,
    /// New names for fields
    #[arg(long, value_delimiter = ',', value_parser = pair, value_name = "OLD=NEW")]
    rename: Vec<(String, String)>,
    /// Drop each series whose newest TICK_TIME is older than this
    #[arg(long, value_parser = duration, value_name = "DURATION")]
    drop_older_than: Option<Duration>,
    /// Drop each series whose newest TICK_TIME is before this
    #[arg(long, value_parser = time, value_name = "TIME", conflicts_with = "drop_older_than")]
    drop_before: Option<i64>,
    #[command(flatten)]
    stored: StoredArgs,
}

fn time(text: &str) -> Result<i64> {
    match parse_value(text, Some(FieldType::Timestamp), &Spelling::default())? {
        Value::Timestamp(time) => Ok(time),
        _ => anyhow::bail!("give a date or a time"),
    }
}

impl Alter {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let place = databases.place(&self.snapshot.name)?;
        let schema = open(&place, None)?.schema().clone();
        for field in self.types.iter().filter(|field| schema.field(&field.name).is_err()) {
            console::note(format_args!("adding the new field {:?}", field.name));
        }
        let too_old = self.drop_older_than.map(|age| {
            ticksnap::now().saturating_sub(age.as_nanos().try_into().unwrap_or(i64::MAX))
        });
        let alteration = Alteration {
            options: self.stored.options(),
            fields: self.types,
            drop_fields: self.drop_fields,
            rename: self.rename,
            drop_before: self.drop_before.or(too_old),
        };
        let altered = ticksnap::alter(&place, &alteration)?;
        console::say(format_args!(
            "altered {place}: {} series kept, {} dropped",
            altered.series, altered.dropped_series
        ));
        Ok(())
    }
}

/// Bring back what a failed `write --replace` from a stream had replaced
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap revert quotes")]
pub struct Revert {
    /// The snapshot
    name: String,
}

impl Revert {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let place = databases.place(&self.name)?;
        ticksnap::revert(&place)?;
        console::say(format_args!("reverted {place}"));
        Ok(())
    }
}

/// Delete a snapshot and its checkpoint
#[derive(Args)]
#[command(after_help = "Example:\n  ticksnap remove quotes")]
pub struct Remove {
    /// The snapshot
    name: String,
    /// Succeed even if there is no such snapshot
    #[arg(long)]
    allow_snapshot_absence: bool,
}

impl Remove {
    pub fn run(self, databases: &Databases) -> Result<()> {
        let place = databases.place(&self.name)?;
        match ticksnap::remove(&place) {
            Err(Error::NotFound { .. }) if self.allow_snapshot_absence => {}
            result => result.map(|()| console::say(format_args!("removed {place}")))?,
        }
        Ok(())
    }
}
