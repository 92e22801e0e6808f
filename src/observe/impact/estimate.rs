//! How many mistakes were prevented, from how often they were made with and without a lesson. Pure arithmetic.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

/// An interval holds the truth nine times in ten.
const Z: f64 = 1.645;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
pub struct Tally {
    pub chances: u32,
    pub mistakes: u32,
}

/// A tally, and how much less it says than as many independent chances would.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub tally: Tally,
    pub contexts: usize,
    clumping: f64,
}

/// An amount with its variance.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Amount {
    value: f64,
    /// The value by [`Sample::cautious_rate`]. They differ where the chances are few.
    cautious: f64,
    variance: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema)]
pub struct Interval {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            chances: sum.chances + one.chances,
            mistakes: sum.mistakes + one.mistakes,
        })
    }
}

impl Tally {
    pub fn of(made: bool) -> Self {
        Self { chances: 1, mistakes: made.into() }
    }

    fn rate(self) -> f64 {
        f64::from(self.mistakes) / f64::from(self.chances.max(1))
    }

    /// A lesson exists because a mistake was made, so that one says nothing about how often it comes.
    pub fn without_its_first_mistake(self) -> Self {
        let first = self.mistakes.min(1);
        Self { chances: self.chances - first, mistakes: self.mistakes - first }
    }
}

impl Sample {
    pub fn independent(tally: Tally) -> Self {
        Self { tally, contexts: tally.chances as usize, clumping: 1.0 }
    }

    /// Each chance with its context, and whether the mistake was made. A careless context makes several at once.
    pub fn of<Context: Ord>(chances: impl Iterator<Item = (Context, bool)>) -> Self {
        let mut contexts: BTreeMap<Context, Tally> = BTreeMap::new();
        for (context, made) in chances {
            let own = contexts.entry(context).or_default();
            *own = [*own, Tally::of(made)].into_iter().sum();
        }
        let tally: Tally = contexts.values().copied().sum();
        let surprise = |own: &Tally| (f64::from(own.mistakes) - tally.rate() * f64::from(own.chances)).powi(2);
        let if_independent = f64::from(tally.mistakes) * (1.0 - tally.rate());
        let clumping =
            if if_independent > 0.0 { contexts.values().map(surprise).sum::<f64>() / if_independent } else { 1.0 };
        Self { tally, contexts: contexts.len(), clumping: clumping.max(1.0) }
    }

    /// With one mistake and one success added, so that "none of five" is not taken for certainty.
    fn cautious_rate(self) -> f64 {
        (f64::from(self.tally.mistakes) + 1.0) / (f64::from(self.tally.chances) + 2.0)
    }

    fn variance_of_rate(self) -> f64 {
        let rate = self.cautious_rate();
        self.clumping * rate * (1.0 - rate) / (f64::from(self.tally.chances) + 2.0)
    }

    /// The mistakes that were not made here, had they come as often as in `untold`.
    pub fn prevented(self, untold: Self) -> Amount {
        let difference = Amount {
            value: untold.tally.rate() - self.tally.rate(),
            cautious: untold.cautious_rate() - self.cautious_rate(),
            variance: untold.variance_of_rate() + self.variance_of_rate(),
        };
        difference.times(self.tally.chances.into())
    }
}

impl std::iter::Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            value: sum.value + one.value,
            cautious: sum.cautious + one.cautious,
            variance: sum.variance + one.variance,
        })
    }
}

impl Amount {
    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, cautious: self.cautious * factor, variance: self.variance * factor * factor }
    }

    pub fn interval(self) -> Interval {
        let (margin, tenths) = (Z * self.variance.sqrt(), |value: f64| (value * 10.0).round() / 10.0 + 0.0);
        let (low, high) = (self.value.min(self.cautious) - margin, self.value.max(self.cautious) + margin);
        Interval { estimate: tenths(self.value), low: tenths(low), high: tenths(high) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_mistake_at_one_chance_is_no_proof_that_it_would_always_be_made() {
        let sample = |mistakes, chances| Sample::independent(Tally { chances, mistakes });
        let thin = sample(6, 23).prevented(sample(1, 1)).interval();
        assert_eq!((thin.estimate, thin.low < 0.0), (17.0, true));
        assert!(sample(6, 23).prevented(sample(10, 10)).interval().low > 5.0);
    }
}
