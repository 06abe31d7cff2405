//! DGL's own files: a dictionary of tensors, and a graph of one node type and one edge type.
//!
//! Fields follow one another with no padding. Most are 64-bit words.

use super::{Named, Sink, Tensor};
use crate::Result;
use crate::formats::dgl::{ARRAY_MAGIC, COO_MAGIC, CSR_MAGIC};
use crate::graph::Dtype;

const TENSORS: u64 = 0xDD5A_9FBE_3FA2_443F;
const GRAPH_FILE: u64 = 0xDD2E_4FF0_46B4_A13F;
const HETEROGRAPH: u64 = 0xDD58_9FBE_3522_4ABF;
const UNIT_GRAPH: u64 = 0xDD2E_60F0_F6B4_A127;
const METAGRAPH: u64 = 0xDD3C_5FFE_2004_6ABF;

/// A graph file's header is padded to this, and then says where its one graph starts.
const HEADER_BYTES: usize = 4096;
const GRAPH_AT: u64 = HEADER_BYTES as u64 + 16;

/// The formats that are stored (COO) and those that DGL may derive (all), each with a mark.
const STORED_FORMATS: u64 = 1 << 32 | 1;
const ALLOWED_FORMATS: u64 = 1 << 32 | 7;

pub fn write_tensors(out: Sink, tensors: Named) -> Result<()> {
    words(out, &[TENSORS, tensors.len() as u64])?;
    named(out, tensors)
}

/// A graph of `nodes`, with the attributes of its nodes and of its edges.
pub fn write_graph(
    out: Sink,
    nodes: u64,
    [src, dst]: [Tensor; 2],
    attributes: [Named; 2],
) -> Result<()> {
    words(out, &[GRAPH_FILE, 2, 2, 1])?;
    out(&[0; HEADER_BYTES - 32])?;
    words(out, &[GRAPH_AT, 0, HETEROGRAPH])?;
    metagraph(out)?;
    words(out, &[1, UNIT_GRAPH, STORED_FORMATS, ALLOWED_FORMATS])?;
    metagraph(out)?;
    words(out, &[COO_MAGIC, nodes, nodes])?;
    [src, dst, integers(&[])].into_iter().try_for_each(|tensor| array(out, tensor))?;
    // Neither its rows nor its columns are said to be sorted.
    out(&[0, 0])?;
    words(out, &[1, nodes])?;
    for attributes in attributes {
        words(out, &[1])?;
        named(out, attributes)?;
    }
    for name in ["_N", "_E"] {
        words(out, &[1])?;
        text(out, name)?;
    }
    // The index of the file's graphs again, between two copies of its size.
    words(out, &[16, 1, GRAPH_AT, 16])
}

/// The graph of the types: one node, with one edge to itself.
fn metagraph(out: Sink) -> Result<()> {
    words(out, &[METAGRAPH, CSR_MAGIC, 1, 1])?;
    [&[0, 1][..], &[0], &[0]].into_iter().try_for_each(|values| array(out, integers(values)))?;
    out(&[0])
}

fn integers(values: &[u64]) -> Tensor<'_> {
    Tensor::from_values(Dtype::I64, values.len() as u64, values.iter().copied())
}

fn named(out: Sink, tensors: Named) -> Result<()> {
    words(out, &[tensors.len() as u64])?;
    tensors.into_iter().try_for_each(|(name, tensor)| {
        text(out, &name)?;
        array(out, tensor)
    })
}

fn array(out: Sink, tensor: Tensor) -> Result<()> {
    const ON_THE_CPU: [u32; 2] = [1, 0];
    let kind = if tensor.dtype.is_float() { 2 } else { u8::from(tensor.dtype == Dtype::U8) };
    words(out, &[ARRAY_MAGIC, 0])?;
    out(bytemuck::bytes_of(&ON_THE_CPU))?;
    out(&(tensor.shape.len() as u32).to_le_bytes())?;
    out(&[kind, 8 * tensor.dtype.bytes() as u8, 1, 0])?;
    words(out, &tensor.shape)?;
    words(out, &[tensor.bytes()])?;
    tensor.write(out)
}

fn text(out: Sink, text: &str) -> Result<()> {
    words(out, &[text.len() as u64])?;
    out(text.as_bytes())
}

fn words(out: Sink, words: &[u64]) -> Result<()> {
    out(bytemuck::cast_slice(words))
}
