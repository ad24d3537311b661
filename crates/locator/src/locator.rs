//! Finding the locator, and a database in it.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use ticksnap_format::{Error, Result, limits, suggest};

use crate::{Database, yaml};

/// The database that is used when none is named.
pub const DEFAULT_DB: &str = "CEP_SNAPSHOT";

/// The databases of a `locator.yaml`.
#[derive(Clone, Debug)]
pub struct Locator {
    /// `None` for the built-in one.
    path: Option<PathBuf>,
    databases: Vec<Database>,
}

impl Locator {
    /// Loads `$TICKSNAP_LOCATOR`, or else `./locator.yaml`, or else `/etc/ticksnap/locator.yaml`.
    /// With none of them, the one database is `CEP_SNAPSHOT`, under the user's data folder.
    pub fn discover() -> Result<Self> {
        if let Some(path) = std::env::var_os("TICKSNAP_LOCATOR").filter(|path| !path.is_empty()) {
            return Self::load(path);
        }
        let usual = ["locator.yaml", "/etc/ticksnap/locator.yaml"].map(Path::new);
        if let Some(path) = usual.into_iter().find(|path| path.symlink_metadata().is_ok()) {
            return Self::load(path);
        }
        let data = dirs::data_dir().ok_or_else(|| Error::Locator {
            locator: "not found".into(),
            reason: "this user has no home folder either; set TICKSNAP_LOCATOR".into(),
        })?;
        let database = Database::new(DEFAULT_DB, data.join("ticksnap").join(DEFAULT_DB));
        Ok(Self { path: None, databases: vec![database] })
    }

    /// Loads `path` if there is one, and otherwise does as [`Self::discover`].
    pub fn load_or_discover(path: Option<impl AsRef<Path>>) -> Result<Self> {
        path.map_or_else(Self::discover, Self::load)
    }

    /// Loads the locator at `path`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let path = File::open(path)
            .and_then(|file| file.take(limits::LOCATOR.max + 1).read_to_end(&mut bytes))
            .and_then(|_| std::path::absolute(path))
            .map_err(Error::io("read the locator", path))?;
        let databases = limits::LOCATOR
            .check(bytes.len())
            .map_err(|_| format!("it is larger than the limit of {} bytes", limits::LOCATOR.max))
            .and_then(|()| yaml::parse(&bytes, path.parent().unwrap_or(&path)))
            .map_err(|reason| Error::Locator { locator: path.display().to_string(), reason })?;
        Ok(Self { path: Some(path), databases })
    }

    /// The file that it was loaded from, unless it is the built-in one.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Every database, in the file's order.
    pub fn databases(&self) -> &[Database] {
        &self.databases
    }

    /// The database with this name.
    pub fn database(&self, name: &str) -> Result<Database> {
        self.databases.iter().find(|database| database.name() == name).cloned().ok_or_else(|| {
            let hint = suggest(name, self.databases.iter().map(Database::name));
            let locator = self
                .path()
                .map_or("(none found; set TICKSNAP_LOCATOR)".into(), Path::to_string_lossy);
            Error::Locator {
                locator: locator.into(),
                reason: format!("there is no database {name:?}{hint}"),
            }
        })
    }

    /// Chooses `database`, or else the `DB::` prefix of `symbols`, or else `default_db`, or else
    /// `CEP_SNAPSHOT`. Returns the bare symbols with it.
    pub fn resolve<'a>(
        &self,
        database: Option<&str>,
        symbols: impl IntoIterator<Item = &'a str>,
        default_db: Option<&str>,
    ) -> Result<(Database, Vec<&'a str>)> {
        // OneTick's way to give none.
        let [database, default_db] =
            [database, default_db].map(|it| it.filter(|it| !it.is_empty()));
        let (prefixes, bare): (Vec<_>, Vec<_>) = symbols.into_iter().map(split_symbol).unzip();
        let mut prefixes = prefixes.into_iter().flatten().filter(|_| database.is_none());
        let prefix = prefixes.next();
        if let (Some(first), Some(other)) = (prefix, prefixes.find(|&other| Some(other) != prefix))
        {
            return Err(Error::invalid(
                "symbol",
                format!(
                    "one is in {first:?} and another in {other:?}; a snapshot has one database"
                ),
            ));
        }
        Ok((self.database(database.or(prefix).or(default_db).unwrap_or(DEFAULT_DB))?, bare))
    }
}

/// Splits `DB::SYMBOL`. A symbol that has `::` in it is written `::SYMBOL` or `DB::SYMBOL`.
pub fn split_symbol(symbol: &str) -> (Option<&str>, &str) {
    match symbol.split_once("::") {
        Some((database, bare)) => (Some(database).filter(|name| !name.is_empty()), bare),
        None => (None, symbol),
    }
}
