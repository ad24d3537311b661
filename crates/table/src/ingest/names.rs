//! What the name of a column says about its content. A name never changes a value: it decides
//! between a number and text, or between an answer and a question.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    Price,
    Amount,
    Code,
    Time,
    Nothing,
}

const PRICES: &[&str] = &[
    "price",
    "px",
    "prc",
    "bid",
    "ask",
    "offer",
    "mid",
    "last",
    "open",
    "high",
    "low",
    "close",
    "vwap",
    "strike",
    "settle",
    "settlement",
    "mark",
    "rate",
    "yield",
    "preis",
    "kurs",
    "prix",
    "cours",
    "preco",
    "preço",
    "precio",
    "prezzo",
];
const AMOUNTS: &[&str] = &[
    "size", "sz", "qty", "quantity", "volume", "vol", "amount", "shares", "notional", "turnover",
    "interest", "value", "cap",
];
const CODES: &[&str] = &[
    "id",
    "ids",
    "code",
    "codes",
    "cond",
    "conds",
    "condition",
    "conditions",
    "flag",
    "flags",
    "type",
    "side",
    "exchange",
    "exch",
    "ex",
    "venue",
    "mic",
    "currency",
    "ccy",
    "symbol",
    "ticker",
    "underlying",
    "root",
    "cusip",
    "isin",
    "sedol",
    "figi",
    "name",
    "reason",
    "status",
    "indicator",
    "indicators",
    "tags",
    "list",
    "seq",
    "sequence",
    "number",
];
const TIMES: &[&str] = &[
    "time",
    "timestamp",
    "date",
    "ts",
    "dt",
    "day",
    "epoch",
    "stamp",
    "at",
    "datum",
    "zeit",
    "fecha",
    "hora",
];
/// What may follow the word for a time.
const UNITS: &[&str] = &["s", "ms", "us", "ns", "utc", "gmt", "et", "local", "unix"];

/// The words of `bid_px_00`, `BidPx` or `Bid Price`, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower = false;
    for character in name.chars() {
        spaced.extend((follows_lower && character.is_uppercase()).then_some(' '));
        spaced.extend(character.to_lowercase());
        follows_lower = character.is_lowercase();
    }
    let words = spaced.split(|character: char| !character.is_alphabetic());
    words.filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// Words are also run together, as in `lastprice`, but a short one could end anything.
fn is_among(word: &str, known: &[&str]) -> bool {
    known.iter().any(|known| word == *known || (known.len() > 3 && word.ends_with(known)))
}

impl Hint {
    /// The last word that is known decides: `bid_exchange` is a code, and `exchange_rate` a price.
    pub fn of(name: &str) -> Self {
        let words = words(name);
        let last = words.iter().rfind(|word| !UNITS.contains(&word.as_str()));
        let is_time = |word: &String| is_among(word, TIMES) && !word.ends_with("update");
        if last.is_some_and(is_time) || words.first().is_some_and(|first| first == "ts") {
            return Self::Time;
        }
        let lists = [(PRICES, Self::Price), (AMOUNTS, Self::Amount), (CODES, Self::Code)];
        let hint = |word: &String| lists.iter().find(|(list, _)| is_among(word, list));
        words.iter().rev().find_map(hint).map_or(Self::Nothing, |&(_, hint)| hint)
    }

    pub fn is_quantity(self) -> bool {
        matches!(self, Self::Price | Self::Amount)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_known_word_decides() {
        let cases = [
            (
                Hint::Price,
                &["bid_px_00", "Adj Close", "exchange_rate", "lastprice", "day_high"][..],
            ),
            (Hint::Amount, &["bid_size", "askQty", "open_interest"]),
            (Hint::Code, &["bid_exchange", "price_type", "TradeID", "Sale Condition"]),
            (Hint::Time, &["ts_event", "tradeTime", "quotedate", "created_at", "time_ms", "Date"]),
            (Hint::Nothing, &["time_in_force", "update", "x", ""]),
        ];
        for (hint, names) in cases {
            names.iter().for_each(|name| assert_eq!(Hint::of(name), hint, "{name}"));
        }
    }
}
