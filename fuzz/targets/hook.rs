#![no_main]

use evolve_hosts::hook::Answer;
use evolve_hosts::{Host, What};
use evolve_learn::{Call, Trail, Verdict};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(input) = evolve_base::json::parse::<serde_json::Value>(&String::from_utf8_lossy(bytes)) else { return };
    for hooked in Host::ALL.iter().filter_map(|host| host.read_event(&input).ok()?) {
        if let Some(What::Call(attempt, Some(finish))) = hooked.whats().pop() {
            let output = finish.output.unwrap_or_default();
            let call = Call::new(&attempt.tool, &attempt.target, &attempt.input, finish.report, &output);
            Trail::default().follow(&call, &Verdict::of(&call));
        }
        hooked.spell(Answer { context: Some("text".into()), ..Answer::default() });
    }
});
