//! What can go wrong with a table, and what the user can do about it.

use std::{fmt, io};

/// The result of an operation on a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a table failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store refused it, or an option was invalid.
    #[error(transparent)]
    Store(#[from] ticksnap::Error),

    /// Arrow refused it.
    #[error(transparent)]
    Arrow(#[from] arrow_schema::ArrowError),

    /// The input, or one of its rows, cannot be read.
    #[error("{0}")]
    Input(Problem),

    /// The input could be read in two ways.
    #[error("{0}")]
    Ambiguous(Problem),

    /// A load that had begun could not go on.
    #[error("{cause}\n{outcome}")]
    Stopped {
        /// What stopped it.
        cause: Box<Error>,
        /// What it left behind.
        outcome: Problem,
    },

    /// The output could not be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),

    /// A view that needs every tick missed this many. It carries on from the present.
    #[error("{0} ticks were missed; poll more often, or raise journal_ticks")]
    Lapped(u64),
}

/// How an interface spells an action, as in "give --decimal comma". `None` means that it has no way.
pub type Wording<'a> = &'a dyn Fn(&Action) -> Option<String>;

impl Error {
    /// An option that cannot be used.
    pub fn invalid(option: &'static str, reason: impl Into<String>) -> Self {
        ticksnap::Error::invalid(option, reason).into()
    }

    /// A file that cannot be read.
    pub fn in_file(file: &str, cause: impl fmt::Display) -> Self {
        Problem::new(format!("{file}: {cause}")).into()
    }

    /// The message, with its remedies in the words of one interface.
    pub fn worded(&self, wording: Wording) -> String {
        match self {
            Self::Input(problem) | Self::Ambiguous(problem) => problem.worded(wording),
            Self::Stopped { cause, outcome } => {
                format!("{}\n{}", cause.worded(wording), outcome.worded(wording))
            }
            other => other.to_string(),
        }
    }
}

/// Something that the user can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Give an option a value. A switch has none, and one in capitals stands for any.
    Set(&'static str, String),
    /// Declare the type of a column.
    Declare(String, String),
    /// Give a field of the snapshot a type, or add it.
    Alter(String, String),
    /// Bring back what the snapshot of this name replaced.
    Revert(String),
}

/// A cause, and the ways out of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problem {
    /// What is wrong.
    pub cause: String,
    /// Each action, with the end of a sentence that says when or why to take it.
    pub remedies: Vec<(Action, &'static str)>,
}

impl Problem {
    /// A cause with no remedy yet.
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedies: Vec::new() }
    }

    /// Adds a remedy.
    pub fn or(mut self, action: Action, purpose: &'static str) -> Self {
        self.remedies.push((action, purpose));
        self
    }

    /// Adds the remedy of setting an option.
    pub fn or_set(
        self,
        option: &'static str,
        value: impl Into<String>,
        purpose: &'static str,
    ) -> Self {
        self.or(Action::Set(option, value.into()), purpose)
    }

    /// Adds the remedy of declaring a column's type.
    pub fn or_declare(self, column: &str, ty: impl ToString, purpose: &'static str) -> Self {
        self.or(Action::Declare(column.into(), ty.to_string()), purpose)
    }

    /// Puts what the cause is about before it.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { cause: format!("{subject} {}", self.cause), ..self }
    }

    /// The cause, and a line for each remedy that `wording` has.
    pub fn worded(&self, wording: Wording) -> String {
        let lines = self
            .remedies
            .iter()
            .filter_map(|(action, purpose)| Some(format!("\n  {} {purpose}", wording(action)?)));
        self.cause.clone() + &lines.collect::<String>()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.worded(&|action| {
            Some(match action {
                Action::Set(option, value) if value.is_empty() => format!("set {option}"),
                Action::Set(option, value) => format!("set {option} to {value:?}"),
                Action::Declare(column, ty) => format!("declare {column:?} as {ty}"),
                Action::Alter(field, ty) => format!("alter the field {field:?} to {ty}"),
                Action::Revert(name) => format!("revert {name:?}"),
            })
        }))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Input(problem)
    }
}

/// A row that cannot be used as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misfit {
    /// Its place in its batch, from zero.
    pub row: usize,
    /// The column at fault, unless it is the row as a whole.
    pub column: Option<String>,
    /// What is wrong, with the value.
    pub problem: Problem,
    /// Whether another plan for the column could take the value.
    pub is_of_plan: bool,
}

impl Misfit {
    /// A row that cannot be split into cells.
    pub fn of_row(row: usize, problem: Problem) -> Self {
        Self { row, column: None, problem, is_of_plan: false }
    }

    /// A cell that no plan would mend.
    pub fn in_cell(row: usize, column: &str, problem: Problem) -> Self {
        Self { column: Some(column.into()), ..Self::of_row(row, problem) }
    }

    /// A cell that does not fit its column's type or spelling.
    pub(crate) fn of_plan(row: usize, column: &str, problem: Problem) -> Self {
        Self { is_of_plan: true, ..Self::in_cell(row, column, problem) }
    }

    /// The problem, with the row's place and the column before it.
    pub fn at(&self, place: &str) -> Problem {
        self.problem.clone().about(match &self.column {
            Some(column) => format!("{place}, column {column:?}:"),
            None => format!("{place},"),
        })
    }
}
