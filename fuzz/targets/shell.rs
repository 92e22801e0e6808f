#![no_main]

use evolve_learn::{Shape, guard, redact, shell};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let line = String::from_utf8_lossy(bytes);
    for part in shell::parse(&line) {
        assert!(line.contains(part.source(&line)));
        Shape::parse(&part.gist()).rewrite(&line, "other");
        part.role();
    }
    guard::bypasses(&line);
    redact::mask(&line);
});
