//! Queries that arrive while the model is busy are embedded together, in the order in which they came.

use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Result, anyhow};

const MOST_A_BATCH: usize = 32;

#[derive(Default)]
pub struct Queries {
    line: Mutex<Line>,
    batch_done: Condvar,
}

#[derive(Default)]
struct Line {
    tickets: u64,
    waiting: VecDeque<(u64, String)>,
    answers: HashMap<u64, Result<Vec<f32>, String>>,
    is_busy: bool,
}

impl Queries {
    /// Whoever finds the model free runs `embed` for all who wait.
    pub fn embed(&self, text: String, embed: impl Fn(&[String]) -> Result<Vec<Vec<f32>>>) -> Result<Vec<f32>> {
        let lock = || self.line.lock().unwrap_or_else(PoisonError::into_inner);
        let mut line = lock();
        line.tickets += 1;
        let ticket = line.tickets;
        line.waiting.push_back((ticket, text));
        loop {
            if let Some(answer) = line.answers.remove(&ticket) {
                return answer.map_err(|error| anyhow!(error));
            }
            if line.is_busy {
                line = self.batch_done.wait(line).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            line.is_busy = true;
            let count = line.waiting.len().min(MOST_A_BATCH);
            let (tickets, texts): (Vec<u64>, Vec<String>) = line.waiting.drain(..count).unzip();
            drop(line);
            // A panic must not leave the others waiting.
            let made = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| embed(&texts)));
            let made = made.unwrap_or_else(|_| Err(anyhow!("the model failed"))).map_err(|error| format!("{error:#}"));
            line = lock();
            match made {
                Ok(vectors) => line.answers.extend(tickets.into_iter().zip(vectors.into_iter().map(Ok))),
                Err(error) => line.answers.extend(tickets.into_iter().map(|ticket| (ticket, Err(error.clone())))),
            }
            line.is_busy = false;
            self.batch_done.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_who_wait_share_a_batch_and_each_gets_its_own_vector() {
        let (queries, sizes) = (Queries::default(), Mutex::new(Vec::new()));
        let embed = |texts: &[String]| {
            while queries.line.lock().is_ok_and(|line| line.tickets < 8) {
                std::thread::yield_now();
            }
            sizes.lock().map_err(|_| anyhow!("poisoned"))?.push(texts.len());
            Ok(texts.iter().map(|text| vec![text.len() as f32]).collect())
        };
        std::thread::scope(|scope| {
            for length in 0..8 {
                let queries = &queries;
                scope.spawn(move || {
                    assert_eq!(queries.embed("x".repeat(length), embed).ok(), Some(vec![length as f32]))
                });
            }
        });
        assert!(sizes.lock().is_ok_and(|sizes| sizes.len() <= 2 && sizes.iter().sum::<usize>() == 8));
    }
}
