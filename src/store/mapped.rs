//! Maps a part's arrays into memory.

use std::marker::PhantomData;
use std::ops::Deref;

use memmap2::Mmap;

use super::{ArrayReader, Arrays, Graph, HEADER_BYTES};
use crate::error::IoContext;
use crate::graph::{Dtype, Scalar};
use crate::{Error, Result};

/// The values of a stored array, row after row. The system reads them as they are touched.
#[derive(Debug)]
pub struct MappedArray<T>(Mmap, PhantomData<T>);

impl<T: Scalar> Deref for MappedArray<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.0[HEADER_BYTES..])
    }
}

impl Graph {
    /// Maps one `file` of a `part`: `indptr.npy`, `indices.npy` or another that `docs/format.md`
    /// lists, or a [feature's](crate::StoredFeature::file). Its header and size are checked, and its
    /// values only by [`Graph::verify`].
    ///
    /// Updates and `--overwrite` leave a mapped file as it is. Nothing else may write to it.
    pub fn map<T: Scalar>(&self, part: usize, file: &str) -> Result<MappedArray<T>> {
        let directions = self.directions().into_iter();
        let of_edges = directions.flat_map(|it| Arrays::of(&self.manifest, it).with_lengths(0, 0));
        let of_edges = of_edges.map(|(array, _)| (array.file, array.dtype, &[][..]));
        let features =
            self.manifest.features.iter().map(|it| (&it.file[..], it.dtype, &it.shape[..]));
        let array = of_edges.chain(features).find(|&(name, ..)| name == file);
        let listed = self.manifest.parts.get(part).and_then(|it| Some((it, it.files.get(file)?)));
        let Some(((_, dtype, shape), (stored, listed))) = array.zip(listed) else {
            let problem = format!("the graph has no array {file} in a part {part}");
            return Err(Error::invalid(problem, "its manifest lists the parts and their files"));
        };
        require_dtype::<T>(file, dtype)?;
        let row_bytes =
            shape.iter().fold(dtype.bytes() as u64, |all, &more| all.saturating_mul(more));
        let rows = listed.bytes.saturating_sub(HEADER_BYTES as u64) / row_bytes.max(1);
        let path = self.folder.join(&stored.path).join(file);
        let file = ArrayReader::file(&path, dtype, &[&[rows], shape].concat())?;
        // SAFETY: a graph's files are never changed once they are committed.
        Ok(MappedArray(unsafe { Mmap::map(&file) }.cannot("read", path)?, PhantomData))
    }
}

pub(super) fn require_dtype<T: Scalar>(name: &str, dtype: Dtype) -> Result<()> {
    if dtype == T::DTYPE {
        return Ok(());
    }
    let problem = format!("{name} holds {dtype}, not {}", T::DTYPE);
    Err(Error::invalid(problem, "ask for the type that the manifest gives"))
}
