//! Leaving out the rows that later rows of the same batch would overwrite.

use crate::Symbols;

/// The rows worth writing.
pub struct Thinned {
    /// Symbols in order of first appearance, and the rows of each in order.
    pub rows: Vec<u32>,
    /// For the first of `rows` of each symbol, how many rows before it were left out.
    pub left_out: Vec<Option<u32>>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u32,
    first_row: u32,
}

/// The last `num_ticks` of `rows` for each symbol, none of which is null.
pub fn thin(symbols: &Symbols, rows: usize, num_ticks: u32) -> Thinned {
    let (mut tallies, mut kept) = (Vec::<Tally>::new(), Vec::new());
    symbols.for_each_code((0..rows).rev(), |row, code| {
        let code = code.unwrap_or(0) as usize;
        if code == tallies.len() {
            tallies.push(Tally::default());
        }
        let tally = &mut tallies[code];
        *tally = Tally { count: tally.count + 1, first_row: row as u32 };
        if tally.count <= num_ticks {
            kept.push((code as u32, row as u32));
        }
    });

    let mut order: Vec<usize> = (0..tallies.len()).collect();
    order.sort_unstable_by_key(|&code| tallies[code].first_row);
    let mut thinned = Thinned { rows: vec![0; kept.len()], left_out: vec![None; kept.len()] };
    let (mut ends, mut end) = (vec![0; tallies.len()], 0);
    for code in order {
        let count = tallies[code].count;
        thinned.left_out[end] = Some(count.saturating_sub(num_ticks));
        end += count.min(num_ticks) as usize;
        ends[code] = end;
    }
    for (code, row) in kept {
        ends[code as usize] -= 1;
        thinned.rows[ends[code as usize]] = row;
    }
    thinned
}
