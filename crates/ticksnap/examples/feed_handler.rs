//! A feed handler with A and B lines, venues as groups, one-sided updates and heartbeats.
//! It runs for a second. Start `strategy` beside it, before or after.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use ticksnap::{DEFAULT_DB, DedupTies, Locator, Nullable, Str, Writer};

#[derive(Clone, Copy, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
struct Book {
    sequence: Nullable<u64>,
    bid: Nullable<f64>,
    ask: Nullable<f64>,
    venue: Str<4>,
}

fn main() -> ticksnap::Result<()> {
    let db = Locator::discover()?.database(DEFAULT_DB)?;
    let mut writer = Writer::<Book>::builder(&db, "books")
        .group_by(["venue"])
        .dedup_field(["sequence"])
        .dedup_ties(DedupTies::First)
        .open()?;
    // This feed numbers its messages from 1 each time it starts.
    writer.reset_dedup()?;
    let venues =
        [writer.series_in("AAPL", &["XNAS".into()])?, writer.series_in("AAPL", &["ARCX".into()])?];

    for sequence in 1..=100u64 {
        let (venue, is_bid) = (venues[sequence as usize % 2], sequence % 4 < 2);
        let mid = 189.5 + sequence as f64 / 64.0;
        // Both lines carry every message. Whichever comes second is dropped.
        for _line in ['A', 'B'] {
            writer.update(venue, ticksnap::now(), |book| {
                book.sequence = Some(sequence).into();
                match is_bid {
                    true => book.bid = Some(mid - 0.25).into(),
                    false => book.ask = Some(mid + 0.25).into(),
                }
            })?;
        }
        writer.heartbeat()?;
        std::thread::sleep(Duration::from_millis(10));
    }
    println!("dropped {} second copies", writer.dropped());
    writer.close()
}
