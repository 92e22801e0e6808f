#![no_main]

use evolve_hosts::history::{Thread, parse_record};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut thread = Thread::default();
    for line in String::from_utf8_lossy(bytes).lines() {
        parse_record(line, &mut thread, Default::default());
    }
});
