#![no_main]

use evolve_hosts::hook::{Answer, dialect};
use evolve_hosts::{Host, What};
use evolve_learn::{Call, Trail, Verdict};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = evolve_base::json::parse::<serde_json::Value>(&String::from_utf8_lossy(bytes)) else { return };
    for dialect in [Host::ClaudeCode, Host::Openclaw, Host::Hermes].map(dialect) {
        if let Some(What::Call(attempt, Some(finish))) = (dialect.read)(&input).and_then(|hooked| hooked.what()) {
            let output = finish.output.unwrap_or_default();
            let call = Call::new(&attempt.tool, &attempt.target, &attempt.input, finish.report, &output);
            Trail::default().follow(&call, &Verdict::of(&call));
        }
        (dialect.write)(&input, Answer { context: Some("text".into()), ..Answer::default() });
    }
});
