//! Turns text into vectors with a local model, and fetches that model. It knows nothing of the store.

mod encoder;
pub mod hub;
mod linear;
pub mod simd;
mod tokenizer;
mod weights;

pub use encoder::Encoder;

/// Gives the vector a length of 1.
pub fn normalise(vector: &mut [f32]) {
    let length = vector.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::MIN_POSITIVE);
    vector.iter_mut().for_each(|value| *value /= length);
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use anyhow::Result;

    use super::*;

    /// Downloads it if the cache lacks it.
    pub fn pinned_model() -> Result<PathBuf> {
        let download =
            hub::download(reqwest::Client::builder(), hub::PINNED_MODEL, |_, _| indicatif::ProgressBar::hidden());
        hub::on_disk(hub::PINNED_MODEL)?.map_or_else(|| tokio::runtime::Runtime::new()?.block_on(download), Ok)
    }

    /// Vectors from a forward pass in 32-bit floats. The first is the one that sentence-transformers gives.
    #[derive(serde::Deserialize)]
    struct Reference {
        text: String,
        vector: Vec<f32>,
    }

    #[test]
    fn the_pinned_model_stays_close_to_the_reference_alone_and_in_a_batch() -> Result<()> {
        let references: Vec<Reference> = serde_json::from_str(include_str!("../reference-vectors.json"))?;
        assert_eq!(references[0].vector[..4], [0.03162, 0.1078, -0.01167, -0.01216]);
        let encoder = Encoder::load(&pinned_model()?)?;
        // As on a CPU without VNNI.
        let narrow = Encoder::quantised(&pinned_model()?, linear::NARROW_WEIGHTS)?;
        let cosine = |a: &[f32], b: &[f32]| {
            let (mut a, mut b) = (a.to_vec(), b.to_vec());
            [&mut a, &mut b].into_iter().for_each(|vector| normalise(vector));
            a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>()
        };
        let batch = encoder.encode(&references.iter().map(|one| one.text.clone()).collect::<Vec<_>>())?;
        for (Reference { text, vector }, batched) in references.into_iter().zip(batch) {
            let alone = encoder.encode(std::slice::from_ref(&text))?.remove(0);
            assert!(cosine(&alone, &vector) > 0.995, "{}", cosine(&alone, &vector));
            assert!(cosine(&alone, &batched) > 0.9995, "{}", cosine(&alone, &batched));
            let narrowly = narrow.encode(std::slice::from_ref(&text))?.remove(0);
            assert!(cosine(&narrowly, &vector) > 0.99, "{}", cosine(&narrowly, &vector));
        }
        Ok(())
    }
}
