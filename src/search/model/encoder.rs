//! A BERT or XLM-RoBERTa sentence encoder on the CPU.
//!
//! The word table stays in the mapped file, and the other matrices are packed once for the CPU at hand.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::NdTensorView;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};
use serde::Deserialize;
use tokenizers::pipeline::{EncodeOptions, Override, PipelineTokenizer};

use super::hub;
use super::weights::Weights;

/// Time grows faster than length, and a lesson says what it is about at its start.
const MOST_TOKENS: usize = 256;

pub struct Encoder {
    shape: Shape,
    first_token_pooling: bool,
    tokenizer: PipelineTokenizer,
    weights: Weights,
    embedding_norm: Norm,
    layers: Vec<Layer>,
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
        let tokenizer = tokenizers::from_json(&tokenizers::canonicalize_str(&read(hub::TOKENIZER)?)?)
            .map_err(|error| anyhow!(error))?;
        let weights = Weights::open(&folder.join(hub::WEIGHTS))?;
        let norm = |name: &str| Norm::load(&weights, name, shape.layer_norm_eps);
        let layer = |number: usize| {
            let linear = |parts: &[&str]| {
                Linear::load(
                    &weights,
                    &parts.iter().map(|part| format!("encoder.layer.{number}.{part}")).collect::<Vec<_>>(),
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
        let first_token_pooling = pooling["pooling_mode_cls_token"] == true;
        Ok(Self { embedding_norm: norm("embeddings")?, layers, first_token_pooling, tokenizer, weights, shape })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<f32>> {
        let width = self.shape.hidden_size;
        let gemm = GemmExecutor::new();
        let mut states = self.embed_tokens(&self.tokens(text)?)?;
        for (number, layer) in self.layers.iter().enumerate() {
            let projected = layer.query_key_value.apply(&gemm, &states, None)?;
            // Only the first token's state is read after the last layer.
            if self.first_token_pooling && number + 1 == self.layers.len() {
                states.truncate(width);
            }
            let attended = self.attend(&gemm, &projected, states.len() / width)?;
            states = layer.attention_out.apply(&gemm, &attended, Some(states))?;
            layer.attention_norm.apply(&mut states);
            let mut expanded = layer.expand.apply(&gemm, &states, None)?;
            Gelu {}.map_mut(&mut expanded);
            states = layer.contract.apply(&gemm, &expanded, Some(states))?;
            layer.output_norm.apply(&mut states);
        }
        // The caller scales to unit length, so the sum stands for the mean.
        Ok((0..width).map(|column| states[column..].iter().step_by(width).sum()).collect())
    }

    fn first_position(&self) -> usize {
        if self.shape.model_type == "bert" { 0 } else { self.shape.pad_token_id + 1 }
    }

    fn tokens(&self, text: &str) -> Result<Vec<usize>> {
        let options = EncodeOptions { padding: Override::Off, truncation: Override::Off, ..EncodeOptions::default() };
        let mut tokens = Vec::new();
        self.tokenizer.encode_into(text, &options, &mut tokens).map_err(|error| anyhow!(error))?;
        ensure!(!tokens.is_empty(), "the tokenizer returned nothing");
        let most = MOST_TOKENS.min(self.shape.max_position_embeddings - self.first_position());
        if tokens.len() > most {
            // The closing special token stays.
            tokens.drain(most - 1..tokens.len() - 1);
        }
        Ok(tokens.into_iter().map(|token| token.id() as usize).collect())
    }

    fn embed_tokens(&self, tokens: &[usize]) -> Result<Vec<f32>> {
        let segment = self.weights.row("embeddings.token_type_embeddings.weight", 0)?;
        let mut states = Vec::with_capacity(tokens.len() * segment.len());
        for (at, token) in tokens.iter().enumerate() {
            let word = self.weights.row("embeddings.word_embeddings.weight", *token)?;
            let position = self.weights.row("embeddings.position_embeddings.weight", self.first_position() + at)?;
            states.extend(
                word.iter().zip(position).zip(&segment).map(|((word, position), segment)| word + position + segment),
            );
        }
        self.embedding_norm.apply(&mut states);
        Ok(states)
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

struct Linear {
    matrix: PackedBMatrix<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    /// Several names give one layer whose outputs stand side by side.
    fn load(weights: &Weights, names: &[String]) -> Result<Self> {
        let joined = |part: &str| {
            Ok::<_, anyhow::Error>(
                names.iter().map(|name| weights.whole(&format!("{name}.{part}"))).collect::<Result<Vec<_>>>()?.concat(),
            )
        };
        let (values, bias) = (joined("weight")?, joined("bias")?);
        let inputs = values.len() / bias.len().max(1);
        let matrix = NdTensorView::try_from_data([bias.len(), inputs], &values[..])?;
        Ok(Self { matrix: GemmExecutor::<f32, f32, f32>::new().prepack_b(matrix.transposed()), bias, inputs })
    }

    /// `input` times the matrix, plus the bias, plus `residual`.
    fn apply(&self, gemm: &GemmExecutor, input: &[f32], residual: Option<Vec<f32>>) -> Result<Vec<f32>> {
        let rows = input.len() / self.inputs;
        let options = GemmOptions {
            beta: if residual.is_some() { 1.0 } else { 0.0 },
            bias: Some(BiasVector::Row(&self.bias)),
            ..GemmOptions::default()
        };
        let mut output = residual.unwrap_or_else(|| vec![0.0; rows * self.bias.len()]);
        let input = NdTensorView::try_from_data([rows, self.inputs], input)?;
        gemm.gemm(&mut output, GemmInputA::Unpacked(input), GemmInputB::Packed(&self.matrix), options)?;
        Ok(output)
    }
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
