//! The memory operations under the protocol. The loom tests put their own in this module's place.

pub(crate) use std::sync::atomic::{AtomicU64, Ordering, fence};

/// Copies `bytes` into shared words, and pads the last word with zeros.
#[inline(always)]
pub(crate) fn store_bytes(words: &[AtomicU64], bytes: &[u8]) {
    let words = &words[..bytes.len().div_ceil(8)];
    let (pairs, rest) = bytes.as_chunks::<16>();
    let (word_pairs, rest_words) = words.split_at(pairs.len() * 2);
    for (to, from) in word_pairs.as_chunks().0.iter().zip(pairs) {
        pair::store(to, *from);
    }
    for (to, from) in rest_words.iter().zip(rest.chunks(8)) {
        to.store(padded_word(from), Ordering::Relaxed);
    }
}

/// Fills `bytes` from shared words. The copy means nothing until a stamp has validated it.
#[inline(always)]
pub(crate) fn load_bytes(words: &[AtomicU64], bytes: &mut [u8]) {
    let words = &words[..bytes.len().div_ceil(8)];
    let (pairs, rest) = bytes.as_chunks_mut::<16>();
    let (word_pairs, rest_words) = words.split_at(pairs.len() * 2);
    for (from, to) in word_pairs.as_chunks().0.iter().zip(pairs) {
        *to = pair::load(from);
    }
    for (from, to) in rest_words.iter().zip(rest.chunks_mut(8)) {
        let word = from.load(Ordering::Relaxed).to_le_bytes();
        match <&mut [u8; 8]>::try_from(&mut *to) {
            Ok(whole) => *whole = word,
            Err(_) => to.copy_from_slice(&word[..to.len()]),
        }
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
    pub(super) fn store(to: &[AtomicU64; 2], bytes: [u8; 16]) {
        let value: __m128i = bytemuck::cast(bytes);
        // SAFETY: `to` is 16 bytes that allow shared mutation, and `movups` needs no alignment.
        unsafe {
            asm!("movups [{}], {}", in(reg) to, in(xmm_reg) value, options(nostack, preserves_flags));
        }
    }

    #[inline(always)]
    pub(super) fn load(from: &[AtomicU64; 2]) -> [u8; 16] {
        let value: __m128i;
        // SAFETY: `from` is 16 readable bytes, and `movups` needs no alignment.
        unsafe {
            asm!("movups {}, [{}]", out(xmm_reg) value, in(reg) from, options(nostack, preserves_flags, readonly));
        }
        bytemuck::cast(value)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod pair {
    use super::{AtomicU64, Ordering::Relaxed};

    #[inline(always)]
    pub(super) fn store(to: &[AtomicU64; 2], bytes: [u8; 16]) {
        let [low, high]: [u64; 2] = bytemuck::cast(bytes);
        to[0].store(low, Relaxed);
        to[1].store(high, Relaxed);
    }

    #[inline(always)]
    pub(super) fn load(from: &[AtomicU64; 2]) -> [u8; 16] {
        bytemuck::cast([from[0].load(Relaxed), from[1].load(Relaxed)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_is_copied_exactly_and_padded_with_zeros() {
        for len in 0..=40 {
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
