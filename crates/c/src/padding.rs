//! The bytes between the members of a C struct hold whatever was on the stack. They must not reach
//! a file that other users read.

use std::ops::Range;

use store::Schema;

pub(crate) struct Padding {
    gaps: Vec<Range<usize>>,
    copy: Vec<u8>,
}

impl Padding {
    pub fn of(schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        let starts = [0].into_iter().chain(fields.clone().map(|field| field.offset + field.size()));
        let ends = fields.map(|field| field.offset).chain([schema.size()]);
        let gaps = starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty());
        Self { gaps: gaps.collect(), copy: vec![0; schema.size()] }
    }

    pub fn clear(&self, record: &mut [u8]) {
        clear(&self.gaps, record);
    }

    /// `record` with zeros for padding. One of the wrong size is left for the writer to refuse.
    #[inline(always)]
    pub fn cleared<'a>(&'a mut self, record: &'a [u8]) -> &'a [u8] {
        if self.gaps.is_empty() || record.len() != self.copy.len() {
            return record;
        }
        self.copy.copy_from_slice(record);
        clear(&self.gaps, &mut self.copy);
        &self.copy
    }
}

fn clear(gaps: &[Range<usize>], record: &mut [u8]) {
    gaps.iter().for_each(|gap| record[gap.clone()].fill(0));
}
