//! What identifies a series: its symbol and, in a grouped snapshot, its group.

use std::hint::select_unpredictable;

use crate::{Error, Field, Result, Spec, Value};

/// A symbol and the packed values of the `group_by` fields. With no group, it stands for the
/// symbol's first series, which in a snapshot without groups is its only one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    /// The bare symbol.
    pub symbol: &'a str,
    /// As a [`Grouping`] packs it.
    pub group: &'a [u8],
}

impl<'a> Key<'a> {
    /// The key of a symbol alone.
    #[inline(always)]
    pub fn of(symbol: &'a str) -> Self {
        Self { symbol, group: &[] }
    }
}

/// A [`Key`] whose symbol is not known to be UTF-8. If it is found, then it is.
#[derive(Clone, Copy)]
pub(super) struct RawKey<'a> {
    pub symbol: &'a [u8],
    pub group: &'a [u8],
}

impl<'a> From<Key<'a>> for RawKey<'a> {
    #[inline(always)]
    fn from(key: Key<'a>) -> Self {
        Self { symbol: key.symbol.as_bytes(), group: key.group }
    }
}

/// The first, middle and last eight bytes of a symbol, which overlap to cover one of up to 24. So
/// it is hashed and compared with no loop. One of under eight is the first word, padded with zeros.
#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub words: [u64; 3],
    pub len: usize,
}

impl PartialEq for Outline {
    /// Word by word, where arrays would be compared through memory.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && (0..3).all(|at| self.words[at] == other.words[at])
    }
}

impl Outline {
    #[inline(always)]
    pub fn of(symbol: &[u8]) -> Self {
        let words = match (symbol.first_chunk(), symbol.last_chunk()) {
            (Some(first), Some(last)) => {
                let middle = symbol[..symbol.len() / 2 + 4].last_chunk().unwrap_or(first);
                [first, middle, last].map(|bytes| u64::from_le_bytes(*bytes))
            }
            _ if symbol.is_empty() => [0; 3],
            _ => [short_word(symbol), 0, 0],
        };
        Self { words, len: symbol.len() }
    }

    /// Fills in the symbol that has these words, and no more bytes than they cover.
    pub fn spell(words: [u64; 3], symbol: &mut [u8]) {
        match symbol.len() {
            len @ ..8 => symbol.copy_from_slice(&words[0].to_le_bytes()[..len]),
            len => [0, len / 2 - 4, len - 8].into_iter().zip(words).for_each(|(at, word)| {
                symbol[at..at + 8].copy_from_slice(&word.to_le_bytes());
            }),
        }
    }
}

/// One to seven bytes. Tickers of three and of four letters come in no order that a branch could learn.
#[inline(always)]
fn short_word(symbol: &[u8]) -> u64 {
    let len = symbol.len();
    let byte = |at: usize| u64::from(symbol[at]) << (8 * at);
    let long = select_unpredictable(len >= 4, symbol, &[0; 4]);
    let [first, last] = [long.first_chunk(), long.last_chunk()]
        .map(|half| half.map_or(0, |half| u64::from(u32::from_le_bytes(*half))));
    byte(0) | byte(len / 2) | byte(len - 1) | first | last << (8 * (long.len() - 4))
}

/// A symbol that came as bytes.
pub fn symbol_of(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid("symbol", "it is not UTF-8"))
}

/// Packs the `group_by` fields of a record into a key, and unpacks them again.
#[derive(Clone, Debug)]
pub struct Grouping {
    /// Each field as it lies in a packed group, and its offset in a record.
    fields: Vec<(Field, usize)>,
    size: usize,
}

impl Grouping {
    pub(super) fn new(spec: &Spec) -> Result<Self> {
        let mut grouping = Self { fields: Vec::new(), size: 0 };
        for name in &spec.group_by {
            let field = spec.schema.field(name)?;
            grouping.fields.push((Field { offset: grouping.size, ..field.clone() }, field.offset));
            grouping.size += field.size();
        }
        Ok(grouping)
    }

    /// Bytes in a packed group: zero if the snapshot has no groups.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The `group_by` fields, with their offsets in a packed group.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter().map(|(field, _)| field)
    }

    /// Packs the group of `record` into `group`.
    #[inline]
    pub fn pack(&self, record: &[u8], group: &mut [u8]) {
        for (field, in_record) in &self.fields {
            group[field.offset..][..field.size()]
                .copy_from_slice(&record[*in_record..][..field.size()]);
            field.make_canonical(group);
        }
    }

    /// Packs a value for each `group_by` field.
    pub fn pack_values(&self, values: &[Value]) -> Result<Vec<u8>> {
        if values.len() != self.fields.len() {
            return Err(self
                .error("a series is named by its symbol and one value for each of those fields"));
        }
        let mut group = vec![0; self.size];
        for (field, value) in self.fields().zip(values) {
            field.set(&mut group, value)?;
            field.make_canonical(&mut group);
        }
        Ok(group)
    }

    /// The values of a packed group.
    pub fn values(&self, group: &[u8]) -> Result<Vec<Value<'static>>> {
        // Collecting results would lose the length, and allocate four values for one.
        let mut values = Vec::with_capacity(self.fields.len());
        for field in self.fields() {
            values.push(field.get(group)?.into_owned());
        }
        Ok(values)
    }

    /// Sets the `group_by` fields of `record` from a packed group.
    pub fn unpack(&self, group: &[u8], record: &mut [u8]) {
        for (field, in_record) in &self.fields {
            record[*in_record..][..field.size()]
                .copy_from_slice(&group[field.offset..][..field.size()]);
        }
    }

    /// Fails if the snapshot has groups, so that a symbol alone does not name a series.
    #[inline(always)]
    pub fn require_none(&self) -> Result<()> {
        match self.size {
            0 => Ok(()),
            _ => Err(self.error(
                "a symbol has several series; get a handle to one group, as with series_in",
            )),
        }
    }

    /// The error for a use of groups that does not suit the snapshot.
    #[cold]
    pub fn error(&self, reason: &'static str) -> Error {
        let names: Vec<_> =
            self.fields().map(|field| field.name.escape_debug().to_string()).collect();
        Error::Group { group_by: names.join(", "), reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outline_spells_a_symbol_of_any_length_that_it_covers() {
        for len in 0..=crate::layout::key::INLINE as u8 {
            let (symbol, mut spelt): (Vec<u8>, _) = ((1..=len).collect(), vec![0; len.into()]);
            Outline::spell(Outline::of(&symbol).words, &mut spelt);
            assert_eq!(spelt, symbol);
        }
    }
}
