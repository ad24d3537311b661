//! Converting a file of format 1. Its header has the same words up to 55; `docs/format.md` has the rest.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use crate::layout::{header, padded_width};
use crate::protocol::{Slot, acquire, slot_width};
use crate::region::Region;
use crate::store::{Health, seal};
use crate::sync::load_bytes;
use crate::{Error, Head, Key, Kind, Newest, RawTicks, Result, Spec, WritableStore};

const DIRECTORY: usize = 64;
const JOURNALS: usize = 96;
pub(crate) const DESCRIPTION: usize = 160;

/// Checks a sealed file against its checksum, and returns when the file was begun.
pub(crate) fn check(file: &File, path: &Path, head: &Head) -> Result<i64> {
    if head.kind() != Some(Kind::Live) {
        seal::check(file, path, head.word(header::FILE_CRC))?;
    }
    Ok(head.word(header::CREATED) as i64)
}

/// Fills the empty `store`, which has the same spec. No writer may be running.
pub(crate) fn convert(file: &File, path: &Path, head: &Head, store: &WritableStore) -> Result<()> {
    let file = file.try_clone().map_err(Error::io("open", path))?;
    let (old, spec) = (Region::map(file, path.into(), false)?, store.spec());
    let word = |offset: usize| old.words(offset, 1).map(|words| acquire(&words[0]));
    let unfinished = unfinished_writes(&old, head, spec)?;
    let (size, group_size) = (spec.schema.size(), store.grouping().size());
    let (mut ticks, mut record, mut group) =
        (RawTicks::new(size), vec![0; size], vec![0; group_size]);
    for id in 0..head.word(header::SERIES).min(crate::limits::SERIES.max) as usize {
        let chunk = (id + 64).ilog2() as usize - 6;
        let listed = (word(DIRECTORY + chunk)? as usize).saturating_add(id + 64 - (64 << chunk));
        let front = word(listed)? as usize;
        let identity = word(front.wrapping_sub(1))? as usize;
        let (ring, mut symbol) = (identity >> 10 & ((1 << 28) - 1), vec![0; identity & 1023]);
        let key_len = symbol.len().div_ceil(8) + group_size.div_ceil(8);
        let key = old.words(front.wrapping_sub(4 + key_len), key_len)?;
        load_bytes(key, &mut symbol);
        load_bytes(&key[symbol.len().div_ceil(8)..], &mut group);
        let symbol = str::from_utf8(&symbol).ok().filter(|_| identity >> 38 == id);
        let symbol = symbol.ok_or_else(|| old.damaged("its directory and its series disagree"))?;

        let slots = old.words(front, (1 + ring) * slot_width(size))?;
        let unfinished = unfinished.iter().find(|(series, ..)| *series == id);
        let newest = Slot(slots).shown().max(unfinished.map_or(0, |(_, it, _)| it.number));
        let kept = u64::from(spec.num_ticks).min(ring.max(1) as u64);
        ticks.truncate(0);
        for number in newest.saturating_sub(kept) + 1..=newest {
            let index = number.checked_rem(ring as u64).map_or(0, |index| 1 + index as usize);
            let slot = Slot(&slots[index * slot_width(size)..]);
            let change = match unfinished.filter(|(_, change, _)| change.number == number) {
                Some((_, change, words)) => {
                    load_bytes(words, &mut record);
                    Some(*change)
                }
                // A restore left the slots before its oldest tick empty.
                None if slot.is_zeroed() && ticks.is_empty() && number < newest => continue,
                None => slot.read(number, &mut record),
            };
            match change.ok_or_else(|| old.damaged("a slot has the wrong stamp"))? {
                Newest { time: None, .. } => ticks.truncate(0),
                tick => ticks.set(ticks.len(), tick, &record),
            }
        }
        let is_of_this_epoch = word(front - 3)? == head.word(header::DEDUP_EPOCH);
        let floor = if is_of_this_epoch { word(front - 4)? } else { u64::MAX };
        store.add_copy(Key { symbol, group: &group }, newest, floor, ticks.iter())?;
    }
    let is_checkpoint = head.kind() == Some(Kind::Checkpoint);
    let is_restored = is_checkpoint || head.word(header::RESTORED) != 0;
    store.set_health(Health::read(|word| head.word(word)), is_restored);
    store.set_open(head.word(header::OPEN) != 0);
    let checkpoint =
        head.word(if is_checkpoint { header::CREATED } else { header::CHECKPOINT_TIME });
    store.note_checkpoint(Ok(checkpoint as i64));
    Ok(())
}

/// The series, the change and the record of each write that a kill left only in its journal.
fn unfinished_writes<'a>(
    old: &'a Region,
    head: &Head,
    spec: &Spec,
) -> Result<Vec<(usize, Newest, &'a [AtomicU64])>> {
    const ENTRIES: usize = 16;
    let (len, width) = (spec.journal_ticks as usize, padded_width(spec.schema.size()));
    let mut writes = Vec::new();
    for offset in old.words(JOURNALS, head.word(header::LANES).min(64) as usize)? {
        let journal = old.words(acquire(offset) as usize, ENTRIES + len * (width + 1))?;
        let index = (acquire(&journal[0]) as usize).wrapping_sub(1) % len;
        let entry = &journal[ENTRIES + index * width..][..width];
        let (tag, number) = (acquire(&entry[0]), acquire(&journal[ENTRIES + len * width + index]));
        if tag >> 27 & 1 == 1 {
            let time = (tag >> 26 & 1 == 0).then(|| acquire(&entry[1]) as i64);
            writes.push((
                tag as usize % (1 << 26),
                Newest { number: number % (1 << 61), time },
                &entry[2..],
            ));
        }
    }
    Ok(writes)
}
