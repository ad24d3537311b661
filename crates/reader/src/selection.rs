//! Which symbols a read covers.

use std::collections::HashSet;

/// A set of symbols. The default is all of them.
///
/// ```
/// # use ticksnap_reader::Selection;
/// assert!(Selection::all().matching("A_PL%").contains("AAPL"));
/// assert!(!Selection::of(["AAPL", "MSFT"]).discarding("A%").contains("AAPL"));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub(crate) symbols: Option<HashSet<String>>,
    /// Each pattern, and whether a symbol must match it or must not.
    patterns: Vec<(Pattern, bool)>,
}

impl Selection {
    /// Every symbol.
    pub fn all() -> Self {
        Self::default()
    }

    /// These bare symbols.
    pub fn of(symbols: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { symbols: Some(symbols.into_iter().map(Into::into).collect()), patterns: Vec::new() }
    }

    /// Keeps the symbols that `pattern` covers whole: `%` is any run of characters, `_` is one,
    /// and a backslash escapes.
    pub fn matching(mut self, pattern: &str) -> Self {
        self.patterns.push((Pattern::new(pattern), true));
        self
    }

    /// Drops the symbols that `pattern` covers.
    pub fn discarding(mut self, pattern: &str) -> Self {
        self.patterns.push((Pattern::new(pattern), false));
        self
    }

    /// Whether `symbol` is in the set.
    pub fn contains(&self, symbol: &str) -> bool {
        self.symbols.as_ref().is_none_or(|symbols| symbols.contains(symbol))
            && self.patterns.iter().all(|(pattern, wanted)| pattern.covers(symbol) == *wanted)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token {
    AnyRun,
    AnyCharacter,
    Character(char),
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Pattern(Vec<Token>);

impl Pattern {
    fn new(pattern: &str) -> Self {
        let mut characters = pattern.chars();
        let next_token = || {
            Some(match characters.next()? {
                '%' => Token::AnyRun,
                '_' => Token::AnyCharacter,
                '\\' => Token::Character(characters.next().unwrap_or('\\')),
                other => Token::Character(other),
            })
        };
        Self(std::iter::from_fn(next_token).collect())
    }

    fn covers(&self, symbol: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.iter(), symbol.chars());
        // Only the last `%` ever needs to take more, so there is no deeper backtracking.
        let mut last_run = None;
        loop {
            let matched = match tokens.next() {
                Some(Token::AnyRun) => {
                    last_run = Some((tokens.clone(), rest.clone()));
                    true
                }
                Some(Token::AnyCharacter) => rest.next().is_some(),
                Some(&Token::Character(wanted)) => rest.next() == Some(wanted),
                None if rest.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((after_run, run_end)) = &mut last_run else { return false };
                if run_end.next().is_none() {
                    return false;
                }
                (tokens, rest) = (after_run.clone(), run_end.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_the_whole_symbol() {
        let covers = |pattern, symbol| Pattern::new(pattern).covers(symbol);
        for (pattern, symbol) in [
            ("%", ""),
            ("A%", "A"),
            ("%AB", "AAB"),
            ("_B%C", "éBxCC"),
            (r"A\%", "A%"),
            (r"A\", r"A\"),
        ] {
            assert!(covers(pattern, symbol), "{pattern} {symbol}");
        }
        for (pattern, symbol) in
            [("", "A"), ("A", "AA"), ("_", ""), ("%A", "AB"), (r"A\_", "AB"), ("a%", "A")]
        {
            assert!(!covers(pattern, symbol), "{pattern} {symbol}");
        }
    }
}
