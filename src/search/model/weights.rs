//! A memory-mapped safetensors file. A row is widened to `f32` only when it is read.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

pub struct Weights {
    map: Mmap,
    data_start: usize,
    metadata: Metadata,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: a model file is complete before it gets its name, and is not written afterwards.
        let map = unsafe { Mmap::map(&file) }?;
        let (header, metadata) = SafeTensors::read_metadata(&map)?;
        Ok(Self { map, data_start: size_of::<u64>() + header, metadata })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let found = ["", "bert.", "roberta."].iter().find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")));
        found.with_context(|| format!("the model has no tensor {name}"))
    }

    pub fn whole(&self, name: &str) -> Result<Vec<f32>> {
        let info = self.info(name)?;
        self.values(info, 0..info.shape.iter().product())
    }

    pub fn row(&self, name: &str, row: usize) -> Result<Vec<f32>> {
        let info = self.info(name)?;
        match info.shape[..] {
            [rows, width] if row < rows => self.values(info, row * width..(row + 1) * width),
            _ => bail!("the tensor {name} has no row {row}"),
        }
    }

    fn values(&self, info: &TensorInfo, range: std::ops::Range<usize>) -> Result<Vec<f32>> {
        let (start, size) = (self.data_start + info.data_offsets.0, info.dtype.bitsize() / 8);
        let bytes = &self.map[start + range.start * size..start + range.end * size];
        Ok(match info.dtype {
            Dtype::F32 => bytemuck::pod_collect_to_vec(bytes),
            Dtype::BF16 => half_values::<bf16>(bytes, HalfFloatSliceExt::reinterpret_cast_mut).to_f32_vec(),
            Dtype::F16 => half_values::<f16>(bytes, HalfFloatSliceExt::reinterpret_cast_mut).to_f32_vec(),
            other => bail!("weights of type {other:?} are not supported"),
        })
    }
}

fn half_values<T: Default + Clone>(bytes: &[u8], as_bits: fn(&mut [T]) -> &mut [u16]) -> Vec<T> {
    let mut values = vec![T::default(); bytes.len() / 2];
    bytemuck::cast_slice_mut(as_bits(&mut values)).copy_from_slice(bytes);
    values
}
