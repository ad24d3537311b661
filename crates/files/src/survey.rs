//! What some or all of the input says about its columns.

use arrow_schema::FieldRef;
use foldhash::HashMap;
use ticksnap_table::longest_value;

use crate::table::{Body, Table};
use crate::text::{Cells, Evidence, Habits, limits};
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) enum Finding {
    Text(Box<Evidence>),
    Typed { field: FieldRef, longest: usize },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// In order of first appearance.
    pub columns: Vec<(String, Finding)>,
    pub habits: Habits,
    pub rows: u64,
}

impl Survey {
    pub fn of(table: &Table) -> Self {
        let findings: Vec<Finding> = match &table.body {
            Body::Text { text, columns, habits } => columns
                .iter()
                .map(|cells| {
                    Finding::Text(Evidence::gather(Cells { text, cells, habits: *habits }).into())
                })
                .collect(),
            Body::Typed(columns) => columns
                .iter()
                .map(|(field, column)| Finding::Typed {
                    field: field.clone(),
                    longest: longest_value(column),
                })
                .collect(),
        };
        // A field of JSON that only the unwanted rows had is no column.
        let is_absent = |finding: &Finding| {
            matches!(finding, Finding::Text(evidence) if evidence.is_empty())
                && table.habits().is_sparse
                && table.filtered > 0
        };
        let columns =
            table.names.iter().cloned().zip(findings).filter(|(_, finding)| !is_absent(finding));
        Self {
            columns: columns.collect(),
            habits: table.habits(),
            rows: (table.rows() - table.misfits.len()) as u64,
        }
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        if self.columns.is_empty() {
            self.habits = other.habits;
        }
        self.rows += other.rows;
        // Files may differ in the letter case of their headers; fields of JSON are told apart by it.
        let key =
            |name: &str| if other.habits.is_sparse { name.to_owned() } else { name.to_lowercase() };
        let known: HashMap<String, usize> =
            self.columns.iter().zip(0..).map(|((name, _), index)| (key(name), index)).collect();
        for (position, (name, finding)) in other.columns.into_iter().enumerate() {
            let same_place =
                self.columns.get(position).filter(|(own, _)| *own == name).map(|_| position);
            match (
                same_place
                    .or(known.get(&key(&name)).copied())
                    .map(|index| &mut self.columns[index].1),
                finding,
            ) {
                (None, finding) => self.columns.push((name, finding)),
                (Some(Finding::Text(own)), Finding::Text(evidence)) => own.merge(*evidence),
                (Some(Finding::Typed { longest: own, .. }), Finding::Typed { longest, .. }) => {
                    *own = longest.max(*own)
                }
                _ => {
                    return Err(Error::invalid(
                        "input",
                        "some files are text and others have types; load them one after another",
                    ));
                }
            }
        }
        if self.columns.len() > limits::COLUMNS {
            return Err(Error::invalid(
                "input",
                format!("it has more than the limit of {} columns", limits::COLUMNS),
            ));
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|(name, _)| name.as_str()).collect()
    }
}
