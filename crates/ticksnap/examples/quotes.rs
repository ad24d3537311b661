//! Writes a quote for the symbol in the argument, and prints the snapshot.

use bytemuck::{Pod, Zeroable};
use ticksnap::{DEFAULT_DB, Locator, Reader, Writer};

#[derive(Clone, Copy, Pod, Zeroable, ticksnap::Tick)]
#[repr(C)]
struct Quote {
    bid: f64,
    ask: f64,
}

fn main() -> ticksnap::Result<()> {
    let db = Locator::discover()?.database(DEFAULT_DB)?;
    let symbol = std::env::args().nth(1).unwrap_or("AAPL".into());

    let mut writer = Writer::<Quote>::builder(&db, "quotes").open()?;
    writer.write(&symbol, ticksnap::now(), &Quote { bid: 189.5, ask: 189.75 })?;
    writer.close()?;

    for (symbol, tick) in Reader::<Quote>::open(&db, "quotes")?.cut()?.iter() {
        println!("{symbol} {} {}", tick.record.bid, tick.record.ask);
    }
    Ok(())
}
