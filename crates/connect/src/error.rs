//! What can go wrong on the way to or from a service.

/// The result of publishing or mirroring.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why publishing or mirroring stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store, a table or the output refused it, or an option was invalid.
    #[error(transparent)]
    Local(#[from] ticksnap_table::Error),

    /// The service refused, or could not be reached within the retries.
    #[error("{address}: {cause}")]
    Service {
        /// Its URL, which never holds a password.
        address: String,
        /// What it, or its client, said.
        cause: String,
    },

    /// A message cannot be used.
    #[error("{place}: {reason}")]
    Malformed {
        /// Its URL and offset.
        place: String,
        /// What is wrong.
        reason: String,
    },

    /// The publisher fell behind its source, and was told to fail.
    #[error("fell behind and missed {0} ticks; raise journal_ticks, or resynchronise on lag")]
    Lapped(u64),
}

impl Error {
    pub(crate) fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        ticksnap::Error::invalid(option, reason).into()
    }

    pub(crate) fn service(address: impl ToString, cause: impl ToString) -> Self {
        Self::Service { address: address.to_string(), cause: cause.to_string() }
    }
}

impl From<ticksnap::Error> for Error {
    fn from(error: ticksnap::Error) -> Self {
        Self::Local(error.into())
    }
}
