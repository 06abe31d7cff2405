//! GraphBolt's sampling graph, as `torch.save` would write it: a ZIP of a pickle and its tensors.

use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::{Named, Tensor};
use crate::Result;
use crate::error::IoContext;
use crate::graph::Dtype;
use crate::storage::Handle;
use crate::store::FileWriter;

/// The version of the sampling graph's state that DGL 2.1 and later expect.
const STATE_VERSION: u64 = 6199;

/// The state of a `FusedCSCSamplingGraph`: dictionaries of tensors.
pub struct SamplingGraph<'a>(Vec<(&'static str, Named<'a>)>);

impl<'a> SamplingGraph<'a> {
    /// From `indptr`, `indices` and any `type_per_edge`, and the attributes of nodes and edges.
    pub fn new(mut structure: Named<'a>, [nodes, edges]: [Named<'a>; 2]) -> Self {
        let version = Tensor::from_values(Dtype::I64, 1, [STATE_VERSION]);
        structure.insert(0, ("version_number".into(), version));
        SamplingGraph(vec![
            ("independent_tensors", structure),
            ("node_attributes", nodes),
            ("edge_attributes", edges),
        ])
    }

    /// Adds the names of the node types and of the edge types.
    pub fn name_types(&mut self, nodes: &[String], edges: &[String]) {
        let scalar = |(name, number): (&String, u64)| {
            (
                name.clone(),
                Tensor::new(Dtype::I64, Vec::new(), move |sink| sink(&number.to_le_bytes())),
            )
        };
        for (key, names) in [("node_type_to_id", nodes), ("edge_type_to_id", edges)] {
            self.0.push((key, names.iter().zip(0..).map(scalar).collect()));
        }
    }

    /// Returns the file's size. A ZIP's writer goes back to each entry's header, so the archive is
    /// made in the folder `temp` first. `check` may stop it.
    pub fn write(
        self,
        mut out: FileWriter,
        temp: &Path,
        check: impl Fn() -> Result<()>,
    ) -> Result<u64> {
        let archive = tempfile::tempfile_in(temp).cannot("write in", temp)?;
        let mut zip = ZipWriter::new(BufWriter::new(archive));
        let mut add = |name: &str, tensor: Tensor| {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .last_modified_time(DateTime::default())
                .large_file(tensor.bytes() >= u32::MAX.into())
                .with_alignment(64);
            zip.start_file(format!("archive/{name}"), options)
                .map_err(io::Error::from)
                .cannot("write in", temp)?;
            tensor.write(&mut |bytes| check().and(zip.write_all(bytes).cannot("write in", temp)))
        };
        for (name, bytes) in
            [("data.pkl", self.pickle()), ("byteorder", "little".into()), ("version", "3\n".into())]
        {
            add(name, Tensor::from_values(Dtype::U8, bytes.len() as u64, bytes))?;
        }
        let tensors = self.0.into_iter().flat_map(|(_, tensors)| tensors).enumerate();
        tensors
            .into_iter()
            .try_for_each(|(key, (_, tensor))| add(&format!("data/{key}"), tensor))?;
        let finish = || {
            let mut archive = zip.finish()?.into_inner()?;
            archive.rewind().map(|()| Handle::File(archive))
        };
        out.copy_from(finish().cannot("write in", temp)?, temp, &check)?;
        out.finish_file()
    }

    fn pickle(&self) -> Vec<u8> {
        let mut keys = 0..;
        let mut tensors = |named: &Named| {
            let numbered = named.iter().zip(&mut keys);
            dictionary(numbered.map(|((name, values), key)| (&name[..], tensor(values, key))))
        };
        let state = dictionary(self.0.iter().map(|(name, named)| (*name, tensors(named))));
        let class = text("__torch__.torch.classes.graphbolt.FusedCSCSamplingGraph");
        let inner = object("torch", "ScriptObject", tuple([state, class]));
        let module = "dgl.graphbolt.impl.fused_csc_sampling_graph";
        let graph = object(module, "FusedCSCSamplingGraph", dictionary([("_c_csc_graph", inner)]));
        [b"\x80\x02", &graph[..], b"."].concat()
    }
}

// Each of these gives the opcodes, in pickle's protocol 2, that leave one value on the stack.

/// A vector or a scalar whose bytes are the archive's entry numbered `key`.
fn tensor(tensor: &Tensor, key: u64) -> Vec<u8> {
    const PERSISTENT_ID: &[u8] = b"Q";
    const FALSE: &[u8] = b"\x89";
    let storage = match tensor.dtype {
        Dtype::U8 => "ByteStorage",
        Dtype::I8 => "CharStorage",
        Dtype::I16 => "ShortStorage",
        Dtype::I32 => "IntStorage",
        Dtype::I64 => "LongStorage",
        Dtype::F16 => "HalfStorage",
        Dtype::F32 => "FloatStorage",
        Dtype::F64 => "DoubleStorage",
    };
    let len = integer(tensor.shape.iter().product());
    let storage = tuple([
        text("storage"),
        global("torch", storage),
        text(&key.to_string()),
        text("cpu"),
        len,
    ]);
    let arguments = tuple([
        [&storage, PERSISTENT_ID].concat(),
        integer(0),
        tuple(tensor.shape.iter().map(|&length| integer(length))),
        tuple(tensor.shape.iter().map(|_| integer(1))),
        FALSE.into(),
        call(global("collections", "OrderedDict"), tuple([])),
    ]);
    call(global("torch._utils", "_rebuild_tensor_v2"), arguments)
}

fn object(module: &str, class: &str, state: Vec<u8>) -> Vec<u8> {
    [&global(module, class)[..], b")\x81", &state, b"b"].concat()
}

fn call(function: Vec<u8>, arguments: Vec<u8>) -> Vec<u8> {
    [&function[..], &arguments, b"R"].concat()
}

fn dictionary<'a>(items: impl IntoIterator<Item = (&'a str, Vec<u8>)>) -> Vec<u8> {
    let items: Vec<_> =
        items.into_iter().flat_map(|(key, value)| [text(key), value].concat()).collect();
    [b"}(", &items[..], b"u"].concat()
}

fn tuple(items: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    [b"(", &items.into_iter().flatten().collect::<Vec<_>>()[..], b"t"].concat()
}

fn global(module: &str, name: &str) -> Vec<u8> {
    format!("c{module}\n{name}\n").into()
}

fn text(text: &str) -> Vec<u8> {
    [b"X", &(text.len() as u32).to_le_bytes()[..], text.as_bytes()].concat()
}

fn integer(value: u64) -> Vec<u8> {
    [&b"\x8a\x08"[..], &value.to_le_bytes()].concat()
}
