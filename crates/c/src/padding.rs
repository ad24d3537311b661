//! A C struct holds whatever was on the stack between its members, after the end of a string, and
//! in place of a null. That must not reach a file that other users read.

use std::ops::Range;

use store::{Field, FieldType, Schema};

pub(crate) struct Padding {
    unused: Vec<Unused>,
    copy: Vec<u8>,
}

enum Unused {
    Gap(Range<usize>),
    PartOf(Field),
}

impl Padding {
    pub fn of(schema: &Schema) -> Self {
        let fields = schema.fields().iter();
        let starts = [0].into_iter().chain(fields.clone().map(|field| field.offset + field.size()));
        let ends = fields.clone().map(|field| field.offset).chain([schema.size()]);
        let gaps = starts.zip(ends).map(|(start, end)| start..end).filter(|gap| !gap.is_empty());
        let partial =
            fields.filter(|field| field.nullable || matches!(field.ty, FieldType::String(_)));
        let unused = gaps.map(Unused::Gap).chain(partial.cloned().map(Unused::PartOf)).collect();
        Self { unused, copy: vec![0; schema.size()] }
    }

    pub fn clear(&self, record: &mut [u8]) {
        clear(&self.unused, record);
    }

    /// `record` with zeros for padding. One of the wrong size is left for the writer to refuse.
    #[inline(always)]
    pub fn cleared<'a>(&'a mut self, record: &'a [u8]) -> &'a [u8] {
        if self.unused.is_empty() || record.len() != self.copy.len() {
            return record;
        }
        self.copy.copy_from_slice(record);
        clear(&self.unused, &mut self.copy);
        &self.copy
    }
}

fn clear(unused: &[Unused], record: &mut [u8]) {
    for unused in unused {
        match unused {
            Unused::Gap(gap) => record[gap.clone()].fill(0),
            Unused::PartOf(field) => field.clear_unused(record),
        }
    }
}
