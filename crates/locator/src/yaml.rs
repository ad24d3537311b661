//! The text of `locator.yaml`. Errors are reasons, to which the caller adds the file's name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_yaml::{Mapping, Value};
use ticksnap_format::suggest;

use crate::Database;

/// The databases in `bytes`. Relative paths start at `base`.
pub(crate) fn parse(bytes: &[u8], base: &Path) -> Result<Vec<Database>, String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        return Err("it is not valid text; save it as UTF-8".into());
    }
    let mut document: Value = serde_yaml::from_str(&text).map_err(|error| error.to_string())?;
    document.apply_merge().map_err(|error| error.to_string())?;
    let [databases] = settings(&document, ["databases"])?;
    let databases = databases.and_then(Value::as_mapping).filter(|databases| !databases.is_empty());
    let databases = databases.ok_or("it has no `databases:` with a name and its settings below")?;

    let mut users = HashMap::new();
    let mut parsed = Vec::new();
    for (name, settings) in databases {
        let name = scalar(name).filter(|name| !name.is_empty() && !name.contains("::"));
        let name = name.ok_or("the name of a database must be text without `::`")?;
        let database = database(&name, settings, base)
            .map_err(|reason| format!("database {name:?}: {reason}"))?;
        for dir in [database.save_snapshot_dir(), database.durable_dir()] {
            // Two snapshots of one name would otherwise overwrite each other's files.
            if let Some(other) =
                users.insert(dir.to_owned(), name.clone()).filter(|other| *other != name)
            {
                return Err(format!(
                    "databases {other:?} and {name:?} both use {dir:?}; give each its own folder"
                ));
            }
        }
        parsed.push(database);
    }
    Ok(parsed)
}

fn database(name: &str, value: &Value, base: &Path) -> Result<Database, String> {
    let [save_dir, checkpoint_dir, readers] =
        settings(value, ["SAVE_SNAPSHOT_DIR", "CHECKPOINT_DIR", "readers"])?;
    let text = |key, value| {
        scalar(value)
            .filter(|text| !text.is_empty())
            .ok_or_else(|| format!("{key} needs one value after its colon"))
    };
    let save_dir = text("SAVE_SNAPSHOT_DIR", save_dir.ok_or("SAVE_SNAPSHOT_DIR is missing")?)?;
    let mut database = Database::new(name, expand(&save_dir, base)?);
    database = match checkpoint_dir.map(|dir| text("CHECKPOINT_DIR", dir)).transpose()? {
        Some(none) if none.eq_ignore_ascii_case("none") => database.without_checkpoints(),
        Some(dir) => database.with_checkpoint_dir(expand(&dir, base)?),
        None => database,
    };
    Ok(match readers {
        Some(group) => database.with_readers(text("readers", group)?),
        None => database,
    })
}

/// The value of each of `keys`, in any letter case. Any other key is an error.
fn settings<'a, const N: usize>(
    value: &'a Value,
    keys: [&str; N],
) -> Result<[Option<&'a Value>; N], String> {
    let mut found = [None; N];
    if !value.is_mapping() && !value.is_null() {
        return Err(format!("expected lines such as `{}: ...`", keys[0]));
    }
    for (key, value) in value.as_mapping().into_iter().flat_map(Mapping::iter) {
        let key = scalar(key).unwrap_or_default();
        let index = keys.iter().position(|known| known.eq_ignore_ascii_case(&key));
        let index = index.ok_or_else(|| format!("unknown key {key:?}{}", suggest(&key, keys)))?;
        if found[index].replace(value).is_some() {
            return Err(format!("{} is given twice", keys[index]));
        }
    }
    Ok(found)
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().into()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn expand(dir: &str, base: &Path) -> Result<PathBuf, String> {
    // An empty variable would silently move `${DATA}/market` to the root.
    let variable =
        |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty()).map(Some).ok_or(());
    let home = || dirs::home_dir()?.into_os_string().into_string().ok();
    let expanded = shellexpand::full_with_context(dir, home, variable).map_err(|error| {
        format!("{dir:?} uses the variable {}, which is not set", error.var_name)
    })?;
    if expanded.starts_with('~') {
        return Err(format!("the home folder in {dir:?} is not known; write the path out"));
    }
    Ok(base.join(&*expanded))
}
