//! A linear layer in 8-bit integers, which CPUs multiply about four times as fast as floats.
//!
//! Each output has its own step for the weights, and each token its own for the inputs. So a text's
//! vector does not depend on the texts that it is batched with.

use anyhow::Result;
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmUninitOptions, PackedBMatrix, QuantParams};
use rten_simd::SimdOp;
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use super::weights::Weights;
use crate::simd::{nearest_integer, step_for, vectorised};

type Multiplier = GemmExecutor<u8, i8, i32>;

thread_local! {
    /// Making one asks the CPU what it can do, which is slow in a virtual machine.
    static MULTIPLIER: Multiplier = Multiplier::new();
}

pub struct Linear {
    matrix: PackedBMatrix<i8>,
    steps: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

/// Without VNNI, x86 adds two products in 16 bits, which full-range weights would overflow.
pub const NARROW_WEIGHTS: i32 = 63;

/// The largest weight that this CPU multiplies rightly.
pub fn largest_weight() -> i32 {
    if Multiplier::new().may_saturate() { NARROW_WEIGHTS } else { i8::MAX.into() }
}

impl Linear {
    /// Several names give one layer whose outputs stand side by side.
    pub fn load(weights: &Weights, names: &[String], most: i32) -> Result<Self> {
        let joined = |part: &str| -> Result<Vec<f32>> {
            Ok(names.iter().map(|name| weights.whole(&format!("{name}.{part}"))).collect::<Result<Vec<_>>>()?.concat())
        };
        let (values, bias) = (joined("weight")?, joined("bias")?);
        let inputs = (values.len() / bias.len().max(1)).max(1);
        let multiplier = Multiplier::new();
        let steps: Vec<f32> = values.chunks_exact(inputs).map(|row| step_for(row, most)).collect();
        let mut codes = Vec::with_capacity(values.len());
        for (row, step) in values.chunks_exact(inputs).zip(&steps) {
            codes.extend(row.iter().map(|value| nearest_integer(value / step) as i8));
        }
        let matrix = multiplier.prepack_b(NdTensorView::try_from_data([bias.len(), inputs], &codes[..])?.transposed());
        Ok(Self { matrix, steps, bias, inputs })
    }

    /// Each row of `input` times the matrix, plus the bias.
    pub fn apply(&self, input: &[f32]) -> Result<Vec<f32>> {
        let (rows, outputs) = (input.len() / self.inputs, self.bias.len());
        let Quantised { codes, zeros, steps } = Quantised::of(input, self.inputs);
        let mut sums = Box::new_uninit_slice(rows * outputs);
        let left = GemmInputA::Unpacked(NdTensorView::try_from_data([rows, self.inputs], &codes[..])?);
        let options =
            GemmUninitOptions { a_quant: Some(QuantParams { zero_point: &zeros }), ..GemmUninitOptions::default() };
        let room = &mut sums[..];
        let sums = MULTIPLIER
            .with(move |multiplier| multiplier.gemm_uninit(room, left, GemmInputB::Packed(&self.matrix), options))?;
        let mut output = vec![0.0; rows * outputs];
        vectorised(
            #[inline(always)]
            || {
                for ((row, sums), step) in output.chunks_exact_mut(outputs).zip(sums.chunks_exact(outputs)).zip(steps) {
                    for (((value, sum), own_step), bias) in row.iter_mut().zip(sums).zip(&self.steps).zip(&self.bias) {
                        *value = *sum as f32 * step * own_step + bias;
                    }
                }
            },
        );
        Ok(output)
    }
}

/// A value is its code less its row's zero, times its row's step.
struct Quantised {
    codes: Vec<u8>,
    zeros: Vec<u8>,
    steps: Vec<f32>,
}

impl Quantised {
    fn of(values: &[f32], width: usize) -> Self {
        let mut all = Self { codes: vec![0; values.len()], zeros: Vec::new(), steps: Vec::new() };
        for (row, codes) in values.chunks_exact(width).zip(all.codes.chunks_exact_mut(width)) {
            let (low, high) = MinMax::new(row).dispatch();
            let step = ((high.max(0.0) - low.min(0.0)) / 255.0).max(f32::MIN_POSITIVE);
            let (zero, steps_in_one) = (nearest_integer(-low.min(0.0) / step), step.recip());
            vectorised(
                #[inline(always)]
                || {
                    for (code, value) in codes.iter_mut().zip(row) {
                        *code = nearest_integer(value * steps_in_one).wrapping_add(zero).clamp(0, 255) as u8;
                    }
                },
            );
            all.zeros.push(zero as u8);
            all.steps.push(step);
        }
        all
    }
}
