//! Where everything lies in a mapped file. `docs/format.md` is tested against this module.
//!
//! A file is an array of little-endian 64-bit words, and every offset counts words.
//!
//! ```text
//! header | description (JSON) | blocks, each a whole number of cache lines, in order of need
//!
//! chunk      pairs of series | the notes of each series
//! pair       front slot, key | key, front slot: two keys share the line between two fronts
//! segment    consecutive slots of one series' ring
//! journal    prefix | entries | the number of each
//! table      hash buckets: a tag with the place of a key, and the id of its series
//! ```

use crate::protocol::slot_width;

/// The first eight bytes of every snapshot.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TICKSNAP");
/// The format that this release writes, and the newest that it reads.
pub const VERSION: u64 = 2;
/// Words in a cache line.
pub const LINE: usize = 8;

/// The words of the header. Those that change at different rates lie in different cache lines.
pub mod header {
    macro_rules! words {
        ($($(#[doc = $doc:literal])+ $name:ident = $offset:literal;)+) => {
            $($(#[doc = $doc])+ pub const $name: usize = $offset;)+
            /// Every word by name.
            pub const WORDS: &[(&str, usize)] = &[$((stringify!($name), $offset)),+];
        };
    }

    words! {
        /// [`super::MAGIC`].
        MAGIC = 0;
        /// [`super::VERSION`].
        VERSION = 1;
        /// 1 for a live file, 2 for a checkpoint, 3 for a frozen snapshot.
        KIND = 2;
        /// Random, never zero, and new in every file.
        INCARNATION = 3;
        /// The seed of the key hash.
        SEED = 4;
        /// When the file was begun.
        CREATED = 5;
        /// Bytes in the description.
        DESCRIPTION_LEN = 6;
        /// CRC-32C of the words above and the description.
        HEADER_CRC = 7;
        /// Two words: the boot during which the file was written.
        BOOT_ID = 8;
        /// CRC-32C of a whole frozen file, with this word taken as zero.
        FILE_CRC = 10;
        /// When the kernel started.
        BOOT_TIME = 11;
        /// 1 if `BOOT_ID` is a container's, not the kernel's.
        BOOT_VEILED = 12;
        /// The hash table: its offset times 64, plus 64 less the logarithm of its words.
        TABLE = 16;
        /// How many lanes have a journal.
        LANES = 17;
        /// How often `reset_dedup` was called.
        DEDUP_EPOCH = 18;
        /// The first word that no block uses.
        TOP = 32;
        /// How many series exist.
        SERIES = 33;
        /// The larger table that is being filled, in the form of `TABLE`.
        NEXT_TABLE = 34;
        /// How many series the next table holds.
        MIGRATED = 35;
        /// Words that the file has at least, unless it was cut short.
        LENGTH = 36;
        /// 1 from a writer's start until its clean close.
        OPEN = 48;
        /// 1 while the feed reports a gap.
        GAP = 49;
        /// 1 from a restore until the feed reports that it is live.
        RESTORED = 50;
        /// When the feed last gave a heartbeat.
        HEARTBEAT = 51;
        /// When a write was last noticed.
        LAST_WRITE = 52;
        /// Writes per second, of late.
        RATE = 53;
        /// When the last good checkpoint was begun.
        CHECKPOINT_TIME = 54;
        /// The `errno` of the last checkpoint, if it failed.
        CHECKPOINT_ERRNO = 55;
        /// The generation of the last checkpoint that was begun.
        GENERATION = 56;
        /// The offset of the bookmark's block, or zero.
        BOOKMARK = 57;
        /// The offset of the block for the next bookmark, or zero.
        SPARE_BOOKMARK = 58;
        /// The offset of each lane's journal.
        JOURNALS = 64;
        /// The offset of each chunk of series.
        CHUNKS = 128;
        /// The description.
        DESCRIPTION = 512;
    }
}

/// The words of a series' key. Its packed group follows them.
pub(crate) mod key {
    /// The first three words hold a symbol of up to this many bytes.
    pub const INLINE: usize = 24;
    /// For a longer one, this word is the offset of the whole symbol instead.
    pub const LONG_SYMBOL: usize = 1;
    /// One more than the bytes in the symbol, so that a key of zeros is none.
    pub const LEN: usize = 3;
    pub const GROUP: usize = 4;
}

/// The notes of a series. Word 3 is reserved.
pub(crate) mod note {
    /// In a symbol's first series, the id of its last; in the others, the one before. 0 ends it.
    pub const LINK: usize = 0;
    pub const DEDUP_EPOCH: usize = 1;
    pub const DEDUP_FLOOR: usize = 2;
    /// Only with a ring: its base, and then the offset of each of its segments.
    pub const RING: usize = 4;
}

/// The words of a journal before its entries. The others are reserved.
pub(crate) mod journal {
    pub const PREPARED: usize = 0;
    /// How many entries have their blocks. The rest of the journal is a hole in the file.
    pub const READY: usize = 16;
    pub const ENTRIES: usize = 48;
}

/// Words in a front slot or a journal entry whose record has `size` bytes. No two share a cache
/// line, so a reader that waits for one does not fight the writer for its neighbour.
#[inline(always)]
pub(crate) const fn padded_width(size: usize) -> usize {
    slot_width(size).next_multiple_of(LINE)
}

/// Where a series lies among the chunks. Sixteen chunks have one pair each, sixteen have two,
/// and so on, so that a sixteenth of their space at most is unused.
#[derive(Clone, Copy)]
pub(crate) struct Seat {
    pub chunk: usize,
    /// The logarithm of the series in that chunk.
    pub log: u32,
    pub index: usize,
}

impl Seat {
    #[inline(always)]
    pub const fn of(id: u32) -> Self {
        let shifted = id as usize + 32;
        let log = shifted.ilog2() - 4;
        Self {
            chunk: log as usize * 16 + (shifted >> log) - 32,
            log,
            index: shifted & ((1 << log) - 1),
        }
    }
}

const _: () = {
    use crate::limits;
    assert!(limits::SERIES.max < crate::protocol::tag::SERIES);
    assert!(limits::FILE.max / 64 <= 1 << 36);
    assert!(header::JOURNALS + limits::LANES.max as usize <= header::CHUNKS);
    assert!(header::CHUNKS + Seat::of(limits::SERIES.max as u32).chunk < header::DESCRIPTION);
};
