//! Where ticks go or come from, with its options.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::retry::Retry;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Service {
    Console,
    #[cfg(feature = "kafka")]
    Kafka,
    Kdb,
    Nats,
}

/// `console`, `kafka://HOST:PORT/TOPIC`, `kdb://HOST:PORT/TARGET` or `nats://HOST:PORT/STREAM`,
/// with the options of docs/connectors.md. It prints as its URL alone.
#[derive(Clone)]
pub struct Endpoint {
    pub(crate) service: Service,
    /// `HOST:PORT`, or for a cluster several with commas between.
    pub(crate) hosts: String,
    /// The topic, target or stream.
    pub(crate) name: String,
    url: String,
    options: BTreeMap<String, String>,
}

impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or((url, ""));
        let (hosts, name) = rest.split_once('/').unwrap_or((rest, ""));
        // No message here repeats the URL, in case it has a password.
        let invalid = |reason| Err(Error::invalid("address", reason));
        if url.contains(['@', '?']) {
            return invalid(
                "a user, a password or any other setting goes in an option, not in the URL",
            );
        }
        let (service, default_port) = match scheme.to_ascii_lowercase().as_str() {
            "console" if rest.is_empty() => (Service::Console, ""),
            #[cfg(feature = "kafka")]
            "kafka" => (Service::Kafka, ":9092"),
            #[cfg(not(feature = "kafka"))]
            "kafka" => {
                return invalid(
                    "this build has no Kafka; build or install it with `--features kafka`",
                );
            }
            "kdb" => (Service::Kdb, ""),
            "nats" => (Service::Nats, ":4222"),
            _ => return invalid("it must be console, or begin with kafka://, kdb:// or nats://"),
        };
        if service != Service::Console && name.is_empty() {
            return invalid("it must end with /TOPIC, /TARGET or /STREAM");
        }
        // q writes a handle as `:host:port` or `::port`.
        let hosts = match hosts.trim_start_matches(':') {
            "" => format!("localhost{default_port}"),
            port if port.parse::<u16>().is_ok() => format!("localhost:{port}"),
            hosts => hosts.into(),
        };
        Ok(Self { service, hosts, name: name.into(), url: url.into(), options: BTreeMap::new() })
    }
}

impl Endpoint {
    /// Sets an option. With `.env` or `.file` after its key, `value` names the environment variable
    /// or the file that holds it, which keeps a password off the command line.
    pub fn option(mut self, key: &str, value: &str) -> Result<Self> {
        let unreadable =
            |cause: &dyn fmt::Display| Error::invalid("option", format!("{key}: {cause}"));
        let (key, value) = match key.rsplit_once('.') {
            Some((key, "env")) => {
                (key, std::env::var(value).map_err(|_| unreadable(&"it is not set"))?)
            }
            Some((key, "file")) => {
                let text = std::fs::read_to_string(value).map_err(|cause| unreadable(&cause))?;
                (key, text.trim_end_matches(['\r', '\n']).into())
            }
            _ => (key, value.into()),
        };
        self.options.insert(key.into(), value);
        Ok(self)
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<String> {
        self.options.remove(key)
    }

    pub(crate) fn take_parsed<T: FromStr<Err: fmt::Display>>(
        &mut self,
        key: &str,
        default: T,
    ) -> Result<T> {
        let invalid = |cause| Error::invalid("option", format!("{key}: {cause}"));
        self.take(key)
            .map_or(Ok(default), |value| value.to_ascii_lowercase().parse().map_err(invalid))
    }

    /// One of `choices`, the first by default.
    pub(crate) fn take_choice<T: Copy>(&mut self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let value = self.take(key);
        let is_chosen =
            |name: &str| value.as_ref().is_none_or(|value| value.eq_ignore_ascii_case(name));
        choices.iter().find(|(name, _)| is_chosen(name)).map(|&(_, choice)| choice).ok_or_else(
            || {
                let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
                Error::invalid("option", format!("{key} must be {}", names.join(" or ")))
            },
        )
    }

    pub(crate) fn take_list(&mut self, key: &str) -> Vec<String> {
        self.take(key).iter().flat_map(|list| list.split(',')).map(Into::into).collect()
    }

    pub(crate) fn take_duration(&mut self, key: &str, default: Duration) -> Result<Duration> {
        let duration: jiff::SignedDuration =
            self.take_parsed(key, default.try_into().unwrap_or_default())?;
        duration
            .try_into()
            .map_err(|_| Error::invalid("option", format!("{key} must not be negative")))
    }

    pub(crate) fn take_retry(&mut self, default_retries: u32) -> Result<Retry> {
        Ok(Retry {
            address: self.url.clone(),
            retries: self.take_parsed("retries", default_retries)?,
            wait: self.take_duration("retry_wait", Duration::from_secs(1))?,
        })
    }

    /// The options that nothing has taken.
    pub(crate) fn take_rest(&mut self) -> BTreeMap<String, String> {
        std::mem::take(&mut self.options)
    }

    pub(crate) fn refuse_rest(&mut self) -> Result<()> {
        match self.take_rest().into_keys().next() {
            Some(key) => Err(Error::invalid("option", format!("{self} has none called {key:?}"))),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
