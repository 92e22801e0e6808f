//! A BERT or XLM-RoBERTa sentence encoder on the CPU.
//!
//! The word table stays in its file, and the other matrices are packed once for the CPU at hand.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use serde::Deserialize;

use super::hub;
use super::linear::Linear;
use super::tokenizer::Tokenizer;
use super::weights::Weights;

/// Time grows faster than length, and a lesson says what it is about at its start.
const MOST_TOKENS: usize = 256;
/// Texts are run together, without padding, up to about this length. Longer runs leave the CPU's cache.
const TOKENS_A_RUN: usize = 128;
const MOST_THREADS: usize = 4;

thread_local! {
    static FLOAT_MULTIPLIER: GemmExecutor = GemmExecutor::new();
}

pub struct Encoder {
    shape: Shape,
    first_token_pooling: bool,
    tokenizer: Tokenizer,
    weights: Weights,
    /// What is added to the word at each position.
    positions: Vec<f32>,
    embedding_norm: Norm,
    layers: Vec<Layer>,
    /// Apart, so that a query never waits behind a backlog. It leaves a core to the search by keyword.
    for_queries: ThreadPool,
    for_many: ThreadPool,
}

#[derive(Deserialize)]
struct Shape {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    layer_norm_eps: f32,
    max_position_embeddings: usize,
    #[serde(default)]
    pad_token_id: usize,
}

struct Layer {
    query_key_value: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

impl Encoder {
    pub fn load(folder: &Path) -> Result<Self> {
        Self::quantised(folder, super::linear::largest_weight())
    }

    pub(crate) fn quantised(folder: &Path, largest_weight: i32) -> Result<Self> {
        let read =
            |name: &str| std::fs::read_to_string(folder.join(name)).with_context(|| format!("cannot read {name}"));
        let shape: Shape =
            serde_json::from_str(&read(hub::CONFIG)?).context("only BERT and XLM-RoBERTa models are supported")?;
        let supported = ["bert", "xlm-roberta"].contains(&shape.model_type.as_str()) && shape.hidden_act == "gelu";
        ensure!(
            supported,
            "only BERT and XLM-RoBERTa models with GELU are supported, and this is {}",
            shape.model_type
        );
        let pooling: serde_json::Value = serde_json::from_str(&read(hub::POOLING).unwrap_or_else(|_| "{}".into()))?;
        let tokenizer = Tokenizer::parse(&read(hub::TOKENIZER)?)?;
        let weights = Weights::open(&folder.join(hub::WEIGHTS))?;
        let norm = |name: &str| Norm::load(&weights, name, shape.layer_norm_eps);
        let layer = |number: usize| {
            let linear = |parts: &[&str]| {
                Linear::load(
                    &weights,
                    &parts.iter().map(|part| format!("encoder.layer.{number}.{part}")).collect::<Vec<_>>(),
                    largest_weight,
                )
            };
            Ok(Layer {
                query_key_value: linear(&["attention.self.query", "attention.self.key", "attention.self.value"])?,
                attention_out: linear(&["attention.output.dense"])?,
                attention_norm: norm(&format!("encoder.layer.{number}.attention.output"))?,
                expand: linear(&["intermediate.dense"])?,
                contract: linear(&["output.dense"])?,
                output_norm: norm(&format!("encoder.layer.{number}.output"))?,
            })
        };
        let layers = (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        let first = if shape.model_type == "bert" { 0 } else { shape.pad_token_id + 1 };
        let used: Vec<usize> = (first..shape.max_position_embeddings).take(MOST_TOKENS).collect();
        let mut positions = weights.rows("embeddings.position_embeddings.weight", &used)?;
        add(&mut positions, &weights.rows("embeddings.token_type_embeddings.weight", &vec![0; used.len()])?);
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let pool = |threads| ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "model".into()).build();
        Ok(Self {
            first_token_pooling: pooling["pooling_mode_cls_token"] == true,
            embedding_norm: norm("embeddings")?,
            for_queries: pool((threads - 1).max(1))?,
            for_many: pool(threads)?,
            positions,
            layers,
            tokenizer,
            weights,
            shape,
        })
    }

    /// One vector for each text, not yet of unit length.
    pub fn encode(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.encode_in(if texts.len() == 1 { &self.for_queries } else { &self.for_many }, texts)
    }

    /// The same for texts that someone waits for.
    pub fn encode_at_once(&self, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        self.encode_in(&self.for_queries, texts)
    }

    fn encode_in(&self, pool: &ThreadPool, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        pool.install(|| {
            let (mut runs, mut room) = (Vec::<Vec<Vec<usize>>>::new(), 0_usize);
            for tokens in texts.par_iter().map(|text| self.tokens(text)).collect::<Result<Vec<_>>>()? {
                let left = room.checked_sub(tokens.len());
                room = left.unwrap_or(TOKENS_A_RUN.saturating_sub(tokens.len()));
                match runs.last_mut().filter(|_| left.is_some()) {
                    Some(run) => run.push(tokens),
                    None => runs.push(vec![tokens]),
                }
            }
            Ok(runs.par_iter().map(|run| self.run(run)).collect::<Result<Vec<_>>>()?.concat())
        })
    }

    fn run(&self, texts: &[Vec<usize>]) -> Result<Vec<Vec<f32>>> {
        let width = self.shape.hidden_size;
        let mut states = self.weights.rows("embeddings.word_embeddings.weight", &texts.concat())?;
        let mut spans = Vec::<std::ops::Range<usize>>::new();
        for tokens in texts {
            let start = spans.last().map_or(0, |span| span.end);
            spans.push(start..start + tokens.len() * width);
            add(&mut states[start..start + tokens.len() * width], &self.positions);
        }
        self.embedding_norm.apply(&mut states);
        for (number, layer) in self.layers.iter().enumerate() {
            let projected = layer.query_key_value.apply(&states)?;
            // Only a text's first token is read after the last layer.
            let only_first = self.first_token_pooling && number + 1 == self.layers.len();
            let attend = |span: &std::ops::Range<usize>| {
                let queries = if only_first { 1 } else { span.len() / width };
                FLOAT_MULTIPLIER.with(|gemm| self.attend(gemm, &projected[3 * span.start..3 * span.end], queries))
            };
            let attended = spans.iter().map(attend).collect::<Result<Vec<_>>>()?.concat();
            if only_first {
                states = spans.iter().flat_map(|span| &states[span.start..][..width]).copied().collect();
                spans = (0..texts.len()).map(|at| at * width..(at + 1) * width).collect();
            }
            add(&mut states, &layer.attention_out.apply(&attended)?);
            layer.attention_norm.apply(&mut states);
            let mut expanded = layer.expand.apply(&states)?;
            Gelu {}.map_mut(&mut expanded);
            add(&mut states, &layer.contract.apply(&expanded)?);
            layer.output_norm.apply(&mut states);
        }
        // The caller scales to unit length, so the sum stands for the mean.
        let pooled = |own: &[f32]| (0..width).map(|column| own[column..].iter().step_by(width).sum()).collect();
        Ok(spans.into_iter().map(|span| pooled(&states[span])).collect())
    }

    fn tokens(&self, text: &str) -> Result<Vec<usize>> {
        let mut tokens = self.tokenizer.ids(text)?;
        ensure!(!tokens.is_empty(), "the tokenizer returned nothing");
        let most = self.positions.len() / self.shape.hidden_size;
        if tokens.len() > most {
            // The closing special token stays.
            tokens.drain(most - 1..tokens.len() - 1);
        }
        Ok(tokens)
    }

    /// Self-attention for the first `queries` tokens. A row of `projected` is a token's query, key and value.
    fn attend(&self, gemm: &GemmExecutor, projected: &[f32], queries: usize) -> Result<Vec<f32>> {
        let width = self.shape.hidden_size;
        let (tokens, head_width) = (projected.len() / (3 * width), width / self.shape.num_attention_heads);
        let mut attended = vec![0.0; queries * width];
        let (mut scores, mut mixed) = (vec![0.0; queries * tokens], vec![0.0; queries * head_width]);
        for head in (0..width).step_by(head_width) {
            let part = |number: usize, rows: usize| {
                NdTensorView::from_slice_with_strides(
                    [rows, head_width],
                    &projected[number * width + head..],
                    [3 * width, 1],
                )
            };
            let scaled = GemmOptions { alpha: (head_width as f32).sqrt().recip(), ..GemmOptions::default() };
            gemm.gemm(
                &mut scores,
                GemmInputA::Unpacked(part(0, queries)?),
                GemmInputB::Unpacked(part(1, tokens)?.transposed()),
                scaled,
            )?;
            for row in scores.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            let shares = NdTensorView::from_data([queries, tokens], &scores[..]);
            gemm.gemm(
                &mut mixed,
                GemmInputA::Unpacked(shares),
                GemmInputB::Unpacked(part(2, tokens)?),
                GemmOptions::default(),
            )?;
            for (row, values) in attended.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width)) {
                row[head..head + head_width].copy_from_slice(values);
            }
        }
        Ok(attended)
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}

struct Norm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    fn load(weights: &Weights, name: &str, epsilon: f32) -> Result<Self> {
        Ok(Self {
            scale: weights.whole(&format!("{name}.LayerNorm.weight"))?,
            bias: weights.whole(&format!("{name}.LayerNorm.bias"))?,
            epsilon,
        })
    }

    fn apply(&self, states: &mut [f32]) {
        let width = self.scale.len();
        for row in states.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let scale = (variance + self.epsilon).sqrt().recip();
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale,
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}
