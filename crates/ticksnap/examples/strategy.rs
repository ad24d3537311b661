//! Follows what `feed_handler` writes, and stops trusting the prices once the feed falls silent.

use std::time::Duration;

use ticksnap::{DEFAULT_DB, Event, Feed, Locator, Reader, Row};

const STALE_AFTER: Duration = Duration::from_millis(500);

fn main() -> ticksnap::Result<()> {
    let db = Locator::discover()?.database(DEFAULT_DB)?;
    // `Row` reads any schema. A struct, as the feed handler has, is checked against the file.
    let mut follower = Reader::<Row>::open_wait(&db, "books", Duration::from_secs(60))?.follow()?;
    loop {
        match follower.wait(STALE_AFTER / 5)? {
            Some(Event::Cut(cut)) => println!("starting from {} books", cut.len()),
            Some(Event::Tick { symbol, tick, .. }) => println!("{symbol} {:?}", tick.record),
            Some(Event::Lapped(missed)) => println!("missed {missed} ticks; a fresh cut follows"),
            _ => {}
        }
        let status = follower.reader().status();
        if status.feed == Feed::Gap
            || status.restored
            || status.age().is_none_or(|age| age > STALE_AFTER)
        {
            println!("the feed is not live: cancelling all orders");
            return Ok(());
        }
    }
}
