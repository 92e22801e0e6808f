//! A safetensors file. A row is read, and widened to `f32`, only when it is needed.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};
use half::{bf16, f16};
use memmap2::Mmap;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};

pub struct Weights {
    file: File,
    data_start: usize,
    metadata: Metadata,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: a model file is complete before it gets its name, and is not written afterwards.
        let (header, metadata) = SafeTensors::read_metadata(&unsafe { Mmap::map(&file) }?)?;
        Ok(Self { file, data_start: size_of::<u64>() + header, metadata })
    }

    fn info(&self, name: &str) -> Result<&TensorInfo> {
        let found = ["", "bert.", "roberta."].iter().find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")));
        found.with_context(|| format!("the model has no tensor {name}"))
    }

    pub fn whole(&self, name: &str) -> Result<Vec<f32>> {
        let info = self.info(name)?;
        self.values(info, 0..info.shape.iter().product())
    }

    /// The given rows, one after another.
    pub fn rows(&self, name: &str, wanted: &[usize]) -> Result<Vec<f32>> {
        let info = self.info(name)?;
        let row = |&row: &usize| match info.shape[..] {
            [rows, width] if row < rows => self.values(info, row * width..(row + 1) * width),
            _ => bail!("the tensor {name} has no row {row}"),
        };
        Ok(wanted.iter().map(row).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Through a mapping, each row would bring its neighbours into the process's memory, and in time the whole table.
    fn values(&self, info: &TensorInfo, range: std::ops::Range<usize>) -> Result<Vec<f32>> {
        let start = self.data_start + info.data_offsets.0 + range.start * info.dtype.bitsize() / 8;
        let read = |into: &mut [u8]| self.file.read_exact_at(into, start as u64);
        let halves = || {
            let mut bits = vec![0_u16; range.len()];
            read(bytemuck::cast_slice_mut(&mut bits)).map(|()| bits)
        };
        Ok(match info.dtype {
            Dtype::F32 => {
                let mut values = vec![0.0; range.len()];
                read(bytemuck::cast_slice_mut(&mut values))?;
                values
            }
            Dtype::BF16 => halves()?.reinterpret_cast::<bf16>().to_f32_vec(),
            Dtype::F16 => halves()?.reinterpret_cast::<f16>().to_f32_vec(),
            other => bail!("weights of type {other:?} are not supported"),
        })
    }
}
