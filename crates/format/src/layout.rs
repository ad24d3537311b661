//! Where everything lies in a snapshot's file. `docs/format.md` is tested against this module.
//!
//! A file is an array of little-endian 64-bit words, and every offset counts words.
//!
//! ```text
//! header | description (JSON) | blocks, each a whole number of cache lines, in order of need
//!
//! series      key | dedup floor, dedup epoch, link, identity | front slot, ring
//!                                                            ^ the series' offset
//! journal     prepared position, alone in two lines | entries | the number of each
//! directory   the offset of each series, by id, in chunks that double
//! table       hash buckets: the fingerprint of a key, then the offset and id of its series
//! ```

/// The first eight bytes of every snapshot.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TICKSNAP");
/// The format that this release writes, and the newest that it reads.
pub const VERSION: u64 = 1;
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
        /// CRC-32C of a whole sealed file, with this word taken as zero.
        FILE_CRC = 10;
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
        /// The offset of each chunk of the directory.
        DIRECTORY = 64;
        /// The offset of each lane's journal.
        JOURNALS = 96;
        /// The description.
        DESCRIPTION = 160;
    }
}

/// The words of a series, counted back from its offset.
pub(crate) mod series {
    pub const IDENTITY: usize = 1;
    /// In a symbol's first series, the id of its last; in the others, the one before. 0 ends it.
    pub const LINK: usize = 2;
    pub const DEDUP_EPOCH: usize = 3;
    pub const DEDUP_FLOOR: usize = 4;
    /// The key ends here: the symbol and then the group, each padded to whole words.
    pub const PREFIX: usize = 4;
}

/// Words in a journal before its entries.
pub(crate) const JOURNAL_PREFIX: usize = 2 * LINE;

/// The `IDENTITY` word of a series.
#[derive(Clone, Copy)]
pub(crate) struct Identity {
    pub id: u32,
    pub ring: u32,
    pub symbol_len: usize,
}

impl Identity {
    pub fn pack(self) -> u64 {
        u64::from(self.id) << 38 | u64::from(self.ring) << 10 | self.symbol_len as u64
    }

    #[inline(always)]
    pub fn unpack(word: u64) -> Self {
        Self {
            id: (word >> 38) as u32,
            ring: (word >> 10) as u32 & ((1 << 28) - 1),
            symbol_len: word as usize & ((1 << 10) - 1),
        }
    }
}

/// The second word of a bucket. The first is the fingerprint of a key, or zero.
#[derive(Clone, Copy)]
pub(crate) struct Bucket {
    pub offset: usize,
    pub id: u32,
}

impl Bucket {
    pub const WORDS: usize = 2;

    pub fn pack(self) -> u64 {
        ((self.offset / LINE) as u64) << 26 | u64::from(self.id)
    }

    #[inline(always)]
    pub fn unpack(word: u64) -> Self {
        Self { offset: (word >> 26) as usize * LINE, id: word as u32 & ((1 << 26) - 1) }
    }
}

/// The chunk of the directory that lists a series, and its place there.
#[inline(always)]
pub(crate) fn directory_place(id: u32) -> (usize, usize) {
    let shifted = id as usize + directory_chunk_len(0);
    let chunk = (shifted.ilog2() - directory_chunk_len(0).ilog2()) as usize;
    (chunk, shifted - directory_chunk_len(chunk))
}

#[inline(always)]
pub(crate) const fn directory_chunk_len(chunk: usize) -> usize {
    64 << chunk
}

const _: () = {
    use crate::limits;
    assert!(limits::SERIES.max < crate::protocol::tag::SERIES && limits::SLOTS.max < 1 << 28);
    assert!(limits::SYMBOL.max < 1 << 10);
    assert!(limits::FILE.max / 64 <= 1 << (64 - 26));
    assert!(header::JOURNALS + limits::LANES.max as usize <= header::DESCRIPTION);
};
