//! Turns text into a model's token ids.
//!
//! `tokenizers` holds a Unigram vocabulary in a trie of hash maps, 290 MB for the default model. So for
//! such a model it only normalises the text, and the pieces are chosen here.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokenizers::pipeline::{EncodeOptions, Override, PipelineTokenizer, normalize_all};

/// SentencePiece's mark for the start of a word.
const WORD_START: char = '▁';
/// How much less likely SentencePiece takes an unknown character to be than its rarest piece.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Tokenizer {
    library: PipelineTokenizer,
    unigram: Option<Unigram>,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    model: Model<'a>,
}

#[derive(Deserialize)]
struct Model<'a> {
    /// Only a Unigram model has this.
    unk_id: Option<usize>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(borrow)]
    vocab: &'a RawValue,
}

impl Tokenizer {
    pub fn parse(json: &str) -> Result<Self> {
        let Model { unk_id, byte_fallback, vocab } = serde_json::from_str::<File>(json)?.model;
        let Some(unknown) = unk_id.filter(|_| !byte_fallback) else {
            return Ok(Self { library: library(json)?, unigram: None });
        };
        let pieces: Vec<(Box<str>, f32)> = serde_json::from_str(vocab.get())?;
        let stub = serde_json::to_string(pieces.get(..=unknown).context("`unk_id` is not in the vocabulary")?)?;
        let start = vocab.get().as_ptr().addr() - json.as_ptr().addr();
        let library = library(&[&json[..start], &stub, &json[start + vocab.get().len()..]].concat())?;
        Ok(Self { library, unigram: Some(Unigram::new(pieces, unknown as u32)) })
    }

    /// With the special tokens that open and close a text.
    pub fn ids(&self, text: &str) -> Result<Vec<usize>> {
        let Some(unigram) = &self.unigram else { return library_ids(&self.library, text) };
        let normal = normalize_all(self.library.get_normalizers(), text, 0).map_err(|error| anyhow!(error))?;
        let mut ids = library_ids(&self.library, "")?;
        let closing = ids.pop();
        let mut starts: Vec<usize> = normal.match_indices(WORD_START).map(|(at, _)| at).collect();
        starts.insert(0, 0);
        starts.push(normal.len());
        ids.extend(starts.windows(2).flat_map(|word| unigram.split(&normal[word[0]..word[1]])).chain(closing));
        Ok(ids)
    }
}

fn library(json: &str) -> Result<PipelineTokenizer> {
    tokenizers::from_json(&tokenizers::canonicalize_str(json)?).map_err(|error| anyhow!(error))
}

fn library_ids(library: &PipelineTokenizer, text: &str) -> Result<Vec<usize>> {
    let options = EncodeOptions { padding: Override::Off, truncation: Override::Off, ..EncodeOptions::default() };
    let mut tokens = Vec::new();
    library.encode_into(text, &options, &mut tokens).map_err(|error| anyhow!(error))?;
    Ok(tokens.into_iter().map(|token| token.id() as usize).collect())
}

struct Unigram {
    pieces: HashMap<Box<str>, Piece>,
    unknown: Piece,
    /// In characters.
    longest: usize,
}

#[derive(Clone, Copy)]
struct Piece {
    id: u32,
    log_probability: f32,
}

impl Unigram {
    fn new(pieces: Vec<(Box<str>, f32)>, unknown: u32) -> Self {
        let rarest = pieces.iter().map(|(_, log_probability)| *log_probability).fold(0.0, f32::min);
        let numbered = |(id, (text, log_probability)): (usize, _)| (text, Piece { id: id as u32, log_probability });
        Self {
            longest: pieces.iter().map(|(text, _)| text.chars().count()).max().unwrap_or(1),
            unknown: Piece { id: unknown, log_probability: rarest - UNKNOWN_PENALTY },
            pieces: pieces.into_iter().enumerate().map(numbered).collect(),
        }
    }

    /// The likeliest way to spell the word in pieces.
    fn split(&self, word: &str) -> Vec<usize> {
        let edges: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
        // For each edge: the best spelling's log probability up to there, and the start and id of its last piece.
        let mut best = vec![(0.0_f64, 0, 0)];
        for end in 1..edges.len() {
            let spelling = |start: usize| {
                let piece =
                    self.pieces.get(&word[edges[start]..edges[end]]).or((start + 1 == end).then_some(&self.unknown))?;
                Some((best[start].0 + f64::from(piece.log_probability), start, piece.id))
            };
            let all = (end.saturating_sub(self.longest)..end).rev().filter_map(spelling);
            let likeliest = all.max_by(|a, b| a.0.total_cmp(&b.0));
            best.extend(likeliest);
        }
        let ends = std::iter::successors(Some(edges.len() - 1), |end| Some(best[*end].1)).take_while(|end| *end > 0);
        let mut ids: Vec<usize> = ends.map(|end| best[end].2 as usize).collect();
        ids.dedup_by(|a, b| a == b && *a == self.unknown.id as usize);
        ids.reverse();
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hub;
    use crate::tests::pinned_model;

    /// Downloads the model if the cache lacks it.
    #[test]
    fn it_gives_the_ids_that_the_library_gives() -> Result<()> {
        let folder = pinned_model()?;
        let json = std::fs::read_to_string(folder.join(hub::TOKENIZER))?;
        let (own, whole) = (Tokenizer::parse(&json)?, library(&json)?);
        let awkward = [
            "",
            " ",
            "  two\n\tspaces ",
            "部署前先備份，ＯＫ？ こんにちは 안녕",
            "é e\u{301} ﬁ 🫠🫠 \u{10ffff}\u{10fffe}x",
            "aaaaaaaaaaaaaaaaaaaaaaa",
        ];
        for text in include_str!("../../../README.md").lines().chain(awkward) {
            assert_eq!(own.ids(text)?, library_ids(&whole, text)?, "{text:?}");
        }
        Ok(())
    }
}
