//! Runs plain loops with the widest vector instructions that the CPU has.

use rten_simd::{Isa, SimdOp};

/// `work` must be marked `#[inline(always)]`, so that it is compiled once for each instruction set.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);

    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            self.0()
        }
    }
    Work(work).dispatch()
}

/// The nearest integer to a small value. Unlike `round` and `as`, this needs no branch.
#[inline(always)]
pub fn nearest_integer(value: f32) -> i32 {
    const SHIFTS_OUT_THE_FRACTION: f32 = (3 << 22) as f32;
    ((value + SHIFTS_OUT_THE_FRACTION).to_bits() as i32).wrapping_sub(SHIFTS_OUT_THE_FRACTION.to_bits() as i32)
}

/// The step at which the values reach `most` steps either side of zero.
pub fn step_for(values: &[f32], most: i32) -> f32 {
    let (low, high) = rten_vecmath::MinMax::new(values).dispatch();
    (high.max(-low) / most as f32).max(f32::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_round_to_the_nearest_integer() {
        assert_eq!([-127.4, -0.6, 0.4, 1.6, 32_767.0].map(super::nearest_integer), [-127, -1, 0, 2, 32_767]);
    }
}
