//! Any bytes as a kdb+ message, plain or compressed.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ticksnap_connect::exercise(bytes));
