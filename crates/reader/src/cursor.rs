//! A point in a snapshot's history.

use std::fmt;
use std::str::FromStr;

use ticksnap_format::{Error, Result, limits};

/// How far a follower has read. Save its text, and parse it to carry on from there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub(crate) incarnation: u64,
    /// The last position read in each lane.
    pub(crate) positions: Vec<u64>,
}

impl Cursor {
    /// The incarnation of the snapshot that it points into.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// How many changes of that incarnation lie before it.
    pub fn changes(&self) -> u64 {
        self.positions.iter().fold(0, |sum, position| position.wrapping_add(sum))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.incarnation)?;
        self.positions.iter().try_for_each(|position| write!(f, ":{position}"))
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let mut parts = text.trim().split(':');
            let incarnation =
                u64::from_str_radix(parts.next().filter(|part| part.len() == 16)?, 16).ok()?;
            let positions: Vec<u64> = parts.map(|part| part.parse().ok()).collect::<Option<_>>()?;
            limits::LANES.check(positions.len()).ok().map(|()| Self { incarnation, positions })
        };
        parse().ok_or_else(|| {
            Error::invalid("cursor", format!("{:.60?} is not the text of a cursor", text))
        })
    }
}
