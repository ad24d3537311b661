//! The memory operations under the protocol. The loom tests put their own in this module's place.

pub(crate) use std::sync::atomic::{AtomicU64, Ordering, fence};

pub(crate) use crossbeam_utils::Backoff;

/// Copies `bytes` into shared words, and pads the last word with zeros.
///
/// Up to 64 bytes take no loop. That lets the compiler keep a small record in registers; were it
/// stored field by field and then loaded in pairs, each load would stall.
#[inline(always)]
pub(crate) fn store_bytes(words: &[AtomicU64], bytes: &[u8]) {
    let words = &words[..bytes.len().div_ceil(8)];
    if bytes.len() <= 64 {
        return store_line(words, bytes);
    }
    let (lines, rest) = bytes.as_chunks::<64>();
    for (to, from) in words.as_chunks::<8>().0.iter().zip(lines) {
        store_line(to, from);
    }
    store_line(&words[lines.len() * 8..], rest);
}

/// Fills `bytes` from shared words. The copy means nothing until a stamp has validated it.
#[inline(always)]
pub(crate) fn load_bytes(words: &[AtomicU64], bytes: &mut [u8]) {
    let words = &words[..bytes.len().div_ceil(8)];
    if bytes.len() <= 64 {
        return load_line(words, bytes);
    }
    let (lines, rest) = bytes.as_chunks_mut::<64>();
    for (from, to) in words.as_chunks::<8>().0.iter().zip(&mut *lines) {
        load_line(from, to);
    }
    load_line(&words[lines.len() * 8..], rest);
}

/// As [`load_bytes`], for a record whose fields the caller is about to use. A small one is loaded
/// word by word, which is quicker than taking pairs apart again.
#[inline(always)]
pub(crate) fn load_fields(words: &[AtomicU64], bytes: &mut [u8]) {
    match bytes.as_chunks_mut::<8>() {
        (fields, []) if fields.len() <= 16 => {
            for (index, from) in words[..fields.len()].iter().enumerate() {
                fields[index] = from.load(Ordering::Relaxed).to_le_bytes();
            }
        }
        _ => load_bytes(words, bytes),
    }
}

/// Repeats `$copy` for each pair of words within a line, with `$at` a constant.
macro_rules! for_each_pair {
    ($at:ident in $len:expr => $copy:expr) => {
        for_each_pair!($at in $len => $copy; 0 2 4 6)
    };
    ($at:ident in $len:expr => $copy:expr; $($word:literal)+) => {$(
        if $len >= $word * 8 + 16 {
            const $at: usize = $word;
            $copy;
        }
    )+};
}

#[inline(always)]
fn store_line(words: &[AtomicU64], bytes: &[u8]) {
    let len = bytes.len();
    let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
    for_each_pair!(AT in len => pair::store::<AT>(words, [word(AT), word(AT + 1)]));
    if len % 16 >= 8 {
        words[len / 8 - 1].store(word(len / 8 - 1), Ordering::Relaxed);
    }
    if !len.is_multiple_of(8) {
        words[len / 8].store(padded_word(&bytes[len / 8 * 8..]), Ordering::Relaxed);
    }
}

#[inline(always)]
fn load_line(words: &[AtomicU64], bytes: &mut [u8]) {
    let len = bytes.len();
    for_each_pair!(AT in len => bytes.as_chunks_mut().0[AT / 2] = pair::load::<AT>(words));
    if len % 16 >= 8 {
        bytes.as_chunks_mut().0[len / 8 - 1] =
            words[len / 8 - 1].load(Ordering::Relaxed).to_le_bytes();
    }
    if !len.is_multiple_of(8) {
        let word = words[len / 8].load(Ordering::Relaxed);
        bytes[len / 8 * 8..]
            .iter_mut()
            .enumerate()
            .for_each(|(at, byte)| *byte = (word >> (8 * at)) as u8);
    }
}

/// Up to eight bytes as a word. Overlapping loads avoid a call to `memcpy` for the odd lengths.
#[inline(always)]
pub(crate) fn padded_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let Some(word) = bytes.first_chunk() {
        u64::from_le_bytes(*word)
    } else if let (Some(low), Some(high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*low))
            | u64::from(u32::from_le_bytes(*high)) << (8 * (len - 4))
    } else if len > 0 {
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
        byte(0) | byte(len / 2) | byte(len - 1)
    } else {
        0
    }
}

/// Calls `act` with `size`, as a constant if it is a common one. A record of a run-time schema is
/// then copied by the same few instructions as a struct.
#[inline(always)]
pub(crate) fn with_constant_size<T>(size: usize, act: impl FnOnce(usize) -> T) -> T {
    match size {
        8 => act(8),
        16 => act(16),
        24 => act(24),
        32 => act(32),
        40 => act(40),
        48 => act(48),
        56 => act(56),
        64 => act(64),
        _ => act(size),
    }
}

/// Tells the compiler to favour the other branch.
#[cold]
#[inline(always)]
pub(crate) fn less_likely() {}

/// Asks for the cache line of `word` ahead of need.
#[inline(always)]
pub(crate) fn prefetch(word: &AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can observe, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch(word.as_ptr().cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(word.load(Ordering::Relaxed));
}

/// Two words at a time. Rust has no wide atomic copy, and a plain one would be a data race. To the
/// compiler, each instruction below is two relaxed accesses: x86 does not split an aligned word.
#[cfg(target_arch = "x86_64")]
mod pair {
    use std::arch::{asm, x86_64::__m128i};

    use super::AtomicU64;

    #[inline(always)]
    pub(super) fn store<const AT: usize>(words: &[AtomicU64], pair: [u64; 2]) {
        let (base, value) = (words[..AT + 2].as_ptr(), bytemuck::must_cast::<_, __m128i>(pair));
        // SAFETY: the two words are in the slice, which allows shared mutation, and `movups` needs
        // no alignment.
        unsafe {
            asm!("movups [{} + {}], {}", in(reg) base, const AT * 8, in(xmm_reg) value, options(nostack, preserves_flags));
        }
    }

    #[inline(always)]
    pub(super) fn load<const AT: usize>(words: &[AtomicU64]) -> [u8; 16] {
        let base = words[..AT + 2].as_ptr();
        let value: __m128i;
        // SAFETY: the two words are in the slice, and `movups` needs no alignment.
        unsafe {
            asm!("movups {}, [{} + {}]", lateout(xmm_reg) value, in(reg) base, const AT * 8, options(nostack, preserves_flags, readonly));
        }
        bytemuck::must_cast(value)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod pair {
    use super::{AtomicU64, Ordering::Relaxed};

    #[inline(always)]
    pub(super) fn store<const AT: usize>(words: &[AtomicU64], pair: [u64; 2]) {
        let [low, high] = pair;
        words[AT].store(low, Relaxed);
        words[AT + 1].store(high, Relaxed);
    }

    #[inline(always)]
    pub(super) fn load<const AT: usize>(words: &[AtomicU64]) -> [u8; 16] {
        bytemuck::must_cast([words[AT].load(Relaxed), words[AT + 1].load(Relaxed)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_exactly_and_padded_with_zeros() {
        for len in 0..=150 {
            let bytes: Vec<u8> = (1..=len).collect();
            let words: Vec<_> = (0..bytes.len().div_ceil(8)).map(|_| AtomicU64::new(!0)).collect();
            store_bytes(&words, &bytes);

            let mut exact = vec![0; bytes.len()];
            load_bytes(&words, &mut exact);
            assert_eq!(exact, bytes);
            let mut padded = vec![1; words.len() * 8];
            load_bytes(&words, &mut padded);
            assert!(padded[bytes.len()..].iter().all(|&byte| byte == 0));
        }
    }
}
