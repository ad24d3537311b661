//! Opens, reads and writes a damaged live file or checkpoint. The input is a list of edits to a sound one.

#![no_main]

use std::sync::LazyLock;

use ticksnap_format::layout::header;
use ticksnap_tests::{Scratch, hostile};

static SAMPLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(hostile::samples);
static SCRATCH: LazyLock<Scratch> = LazyLock::new(Scratch::default);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, edits @ ..] = input else { return };
    let mut file = SAMPLES[usize::from(*choice) % SAMPLES.len()].clone();
    for &[low, high, kind, ref bytes @ ..] in edits.as_chunks::<11>().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % (file.len() - 8);
        match kind % 4 {
            0 => file[at] = bytes[0],
            1 => file[at / 8 * 8] = file[at / 8 * 8].wrapping_add(bytes[0]),
            2 => file[at / 8 * 8..][..8].copy_from_slice(bytes),
            _ => file.truncate(at.max(header::JOURNALS * 8) + 9),
        }
    }
    mend_header_checksum(&mut file);
    hostile::exercise(&SCRATCH, &file);
});

/// Without this, no edit to the description would get past the first check.
fn mend_header_checksum(file: &mut [u8]) {
    let len = u64::from_le_bytes(file.as_chunks().0[header::DESCRIPTION_LEN]) as usize;
    let start = match (file[header::VERSION * 8], file[header::KIND * 8]) {
        (1, _) => 160,
        (_, 2) => 8,
        _ => header::DESCRIPTION,
    };
    if let Some(description) = file.get(start * 8..).and_then(|rest| rest.get(..len)) {
        let crc =
            crc32c::crc32c_append(crc32c::crc32c(&file[..header::HEADER_CRC * 8]), description);
        file.as_chunks_mut().0[header::HEADER_CRC] = u64::from(crc).to_le_bytes();
    }
}
