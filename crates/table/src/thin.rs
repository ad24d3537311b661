//! Leaving out the rows that later rows of the same batch would overwrite.

use crate::Symbols;

/// The rows worth writing.
pub struct Thinned {
    /// Series in order of first appearance, and the rows of each in order.
    pub rows: Vec<u32>,
    /// For each of `rows`, how many rows of its series were left out just before it.
    pub left_out: Vec<u32>,
}

/// The last `num_ticks` of `rows` for each symbol, none of which is null.
pub fn thin(symbols: &Symbols, rows: usize, num_ticks: u32) -> Thinned {
    let mut distinct = 0;
    let codes = symbols.codes(rows, 0, |_, _| {
        distinct += 1;
        distinct - 1
    });
    let mut counts = vec![0u32; distinct as usize];
    codes.iter().for_each(|&code| counts[code as usize] += 1);

    let (mut left_out, mut gaps) = (Vec::new(), Vec::with_capacity(counts.len()));
    for count in counts {
        let (start, kept) = (left_out.len(), count.min(num_ticks));
        left_out.resize(start + kept as usize, 0);
        left_out[start] = count - kept;
        gaps.push(start as u32..start as u32 + kept);
    }
    let (mut kept, mut missing) = (vec![0; left_out.len()], left_out.len());
    for (row, &code) in codes.iter().enumerate().rev() {
        if let Some(place) = gaps[code as usize].next_back() {
            kept[place as usize] = row as u32;
            missing -= 1;
            if missing == 0 {
                break;
            }
        }
    }
    Thinned { rows: kept, left_out }
}
