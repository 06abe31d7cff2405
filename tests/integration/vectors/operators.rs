//! Calls the operator that a case names.

use graphmill::sparse::{
    self, Array, BinaryOp, Coo, Device, Float, Index, Labor, LaborSample, On, Reduce, Sampling,
    Sorted, Tensor,
};
use serde_json::{Value, json};

use super::values::{Codec, Number, Refusal, Result, items, numbers, range, size, sizes};

/// Where the width of the indices is in a saved matrix, counted in hexadecimal digits.
const SAVED_WIDTH: std::ops::Range<usize> = 106..108;

pub fn run(op: &str, inputs: &Value, device: &Device) -> Result<Value> {
    let holders = [inputs, &inputs["m"], &inputs["x"], &inputs["parts"][0]];
    let saved_width = inputs["hex"].as_str().and_then(|hex| hex.get(SAVED_WIDTH));
    if holders.iter().any(|holder| holder["dtype"] == "i32") || saved_width == Some("20") {
        run_as::<i32>(op, inputs, &Codec(device))
    } else {
        run_as::<i64>(op, inputs, &Codec(device))
    }
}

fn run_as<I: Index + Number>(op: &str, inputs: &Value, codec: &Codec) -> Result<Value> {
    let m = || codec.matrix::<I>(&inputs["m"]);
    let ids = |name: &str| codec.array::<I>(&inputs[name]);
    let flag = |name: &str| inputs[name].as_bool().unwrap();
    let parts = || items(&inputs["parts"]).map(|m| codec.matrix(m)).collect::<Result<Vec<_>>>();

    let matrix: Coo<I> = match op {
        "transpose" => m()?.transpose(),
        "reorder" => m()?.reorder(ids("new_row_ids"), ids("new_col_ids"))?,
        "sort" => {
            m()?.sort(if flag("sort_column") { Sorted::ByRowAndCol } else { Sorted::ByRow })?
        }
        "line_graph" => m()?.line_graph(flag("backtracking"))?,
        "slice_row_range" => m()?.slice_row_range(range(&inputs["start"], &inputs["end"])?)?,
        "slice_rows" => m()?.slice_rows(ids("rows"))?,
        "slice_matrix" => m()?.slice_matrix(ids("rows"), ids("cols"))?,
        "remove" => m()?.remove(ids("edge_ids"))?,
        "union" => Coo::union(&parts()?)?,
        "disjoint_union" => Coo::disjoint_union(&parts()?)?,
        "slice_chunk" => {
            let [edges, rows, cols] = ["edge_range", "row_range", "col_range"]
                .map(|name| range(&inputs[name][0], &inputs[name][1]));
            m()?.slice_chunk(edges?, rows?, cols?)?
        }
        "top_k" => {
            let (k, weights) = (i64::read(&inputs["k"]), codec.weights(&inputs["weights"]));
            m()?.top_k(ids("rows"), k, weights.as_ref(), flag("ascending"))?
        }
        "sample_rows" | "sample_rows_per_type" => sampler(op, inputs, codec)?(0)?,
        "load" => {
            let hex = inputs["hex"].as_str().unwrap();
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
            let bytes: Vec<u8> = (0..hex.len()).step_by(2).map(byte).collect();
            Coo::load(&bytes[..])?.to_device(codec.0)?
        }
        _ => return other_results::<I>(op, inputs, codec),
    };
    Ok(json!({ "m": codec.write_matrix(&matrix) }))
}

/// The operators whose result is not just a matrix.
fn other_results<I: Index + Number>(op: &str, inputs: &Value, codec: &Codec) -> Result<Value> {
    let m = || codec.matrix::<I>(&inputs["m"]);
    let ids = |name: &str| codec.array::<I>(&inputs[name]);
    let list = |array: &Array<I>| codec.write_array(array);
    let dims = || sizes(&inputs["dims"], "invalid_argument");
    let sparse_dim = || size(&inputs["sparse_dim"], "invalid_argument");
    Ok(match op {
        "validate" => json!({ "has_data": m()?.has_data(), "is_empty": m()?.is_empty() }),
        "save" => {
            let mut bytes = Vec::new();
            m()?.save(&mut bytes)?;
            json!({ "hex": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>() })
        }
        "is_sorted" => {
            let found = m()?.is_sorted()?;
            json!({ "row_sorted": found >= Sorted::ByRow, "col_sorted": found > Sorted::ByRow })
        }
        "has_duplicate" => json!({ "value": m()?.has_duplicate()? }),
        "is_nonzero" => {
            let found = m()?.is_nonzero(ids("rows"), ids("cols"))?.into_vec()?;
            json!({ "found": found.into_iter().map(|found| found == 1).collect::<Value>() })
        }
        "get_data" => json!({ "data": list(&m()?.get_data(ids("rows"), ids("cols"))?) }),
        "get_data_and_indices" => {
            let all = m()?.get_data_and_indices(ids("rows"), ids("cols"))?;
            json!({ "rows": list(&all.rows), "cols": list(&all.cols), "data": list(&all.data) })
        }
        "row_nnz" => json!({ "counts": list(&m()?.row_nnz(ids("rows"))?) }),
        "row_data_and_indices" => {
            let found = m()?.row_data_and_indices(I::read(&inputs["row"]))?;
            json!({ "cols": list(&found.cols), "data": list(&found.data) })
        }
        "to_csr" => {
            let csr = m()?.to_csr()?;
            let [indptr, indices] = [csr.indptr(), csr.indices()].map(list);
            let data = csr.data().map_or(json!([]), list);
            json!({ "indptr": indptr, "indices": indices, "data": data, "sorted": csr.sorted() })
        }
        "coalesce" => {
            let merged = m()?.coalesce()?;
            json!({ "m": codec.write_matrix(&merged.matrix), "counts": list(&merged.counts) })
        }
        "to_simple" => {
            let simple = m()?.to_simple()?;
            let (m, counts) = (codec.write_matrix(&simple.matrix), list(&simple.counts));
            json!({ "m": m, "counts": counts, "edge_map": list(&simple.edge_map) })
        }
        "disjoint_partition" => {
            let [edges, rows, cols] = ["edge_offsets", "row_offsets", "col_offsets"]
                .map(|name| sizes(&inputs[name], "out_of_range"));
            let parts = m()?.disjoint_partition(&edges?, &rows?, &cols?)?;
            json!({ "parts": parts.iter().map(|m| codec.write_matrix(m)).collect::<Value>() })
        }
        "sample_labor" => {
            let sample = labor::<I>(inputs, codec)?(None)?;
            let importances = sample.importances.map(|all| codec.write_array(&all));
            json!({ "m": codec.write_matrix(&sample.matrix), "importances": importances })
        }
        "labor_variate" => {
            let (seeds, vertex) = (numbers(&inputs["random_seed"]), i64::read(&inputs["vertex"]));
            let contribution = f64::read(&inputs["seed2_contribution"]);
            json!({ "variate": sparse::labor_variate(&seeds, contribution, vertex)? })
        }
        "spmm" | "sddmm" if inputs["lhs"]["dtype"] == "f32" || inputs["rhs"]["dtype"] == "f32" => {
            product::<I, f32>(op, &m()?, inputs, codec)?
        }
        "spmm" | "sddmm" => product::<I, f64>(op, &m()?, inputs, codec)?,
        "reindex" => reindex::<I>(inputs, codec)?,
        "flatten" => {
            let keys = sparse::flatten(&codec.arrays(&inputs["coords"]), &dims()?, sparse_dim()?)?;
            let strides = sparse::strides(&dims()?, sparse_dim()?)?.into_iter().map(I::write);
            json!({ "keys": list(&keys), "strides": strides.collect::<Value>() })
        }
        "unflatten" => {
            let coords = sparse::unflatten(ids("keys"), &dims()?, sparse_dim()?)?;
            json!({ "coords": coords.iter().map(list).collect::<Value>() })
        }
        "hash_rows" => {
            let [num_hash, mod_by] =
                ["num_hash", "mod_by"].map(|name| size(&inputs[name], "invalid_argument"));
            let out =
                sparse::hash_rows::<I>(&codec.tensor(&inputs["x"])?, num_hash?, mod_by? as u64)?;
            json!({ "out": codec.write_tensor(&out) })
        }
        _ => return Err(Refusal::UnknownOperation),
    })
}

/// A sampler that lacks only its seed.
pub type Sampler<I> = Box<dyn Fn(u64) -> sparse::Result<Coo<I>>>;

pub fn sampler<I: Index + Number>(op: &str, inputs: &Value, codec: &Codec) -> Result<Sampler<I>> {
    let (m, rows) = (codec.matrix::<I>(&inputs["m"])?, codec.array::<I>(&inputs["rows"]));
    let replace = inputs["replace"] == true;
    let how = move |seed| Sampling::new(seed).replace(replace);
    Ok(match op {
        "sample_rows" => {
            let (fanout, weights) =
                (i64::read(&inputs["fanout"]), codec.weights(&inputs["weights"]));
            Box::new(move |seed| m.sample_rows(&rows, fanout, weights.as_ref(), &how(seed)))
        }
        "sample_rows_per_type" => {
            let [offsets, fanouts] = ["type_offsets", "fanouts"].map(|name| numbers(&inputs[name]));
            let weights: Vec<_> = items(&inputs["weights"]).map(|all| codec.weights(all)).collect();
            Box::new(move |seed| {
                m.sample_rows_per_type(&rows, &offsets, &fanouts, &weights, &how(seed))
            })
        }
        "sample_labor" => {
            let sample = labor(inputs, codec)?;
            Box::new(move |seed| Ok(sample(Some(seed))?.matrix))
        }
        _ => return Err(Refusal::UnknownOperation),
    })
}

/// LABOR with the case's seeds, or with one given in their place.
fn labor<I: Index + Number>(
    inputs: &Value,
    codec: &Codec,
) -> Result<impl Fn(Option<u64>) -> sparse::Result<LaborSample<I>> + use<I>> {
    let (m, rows) = (codec.matrix::<I>(&inputs["m"])?, codec.array::<I>(&inputs["rows"]));
    let (fanout, weights) = (i64::read(&inputs["fanout"]), codec.weights(&inputs["weights"]));
    let mut how = Labor::default()
        .iterations(i64::read(&inputs["iterations"]))
        .seed2_contribution(f64::read(&inputs["seed2_contribution"]));
    if !inputs["random_seed"].is_null() {
        how = how.random_seed(numbers(&inputs["random_seed"]));
    }
    if !inputs["nids"].is_null() {
        how = how.nids(codec.array(&inputs["nids"]));
    }
    Ok(move |seed: Option<u64>| {
        // Neighbouring seeds of one PCG stream are alike, so they are spread out first.
        let spread = |seed: u64| xxhash_rust::xxh64::xxh64(&seed.to_le_bytes(), 0) as i64;
        let reseeded = seed.map(|seed| how.clone().random_seed([spread(seed)]));
        m.sample_labor(&rows, fanout, weights.as_ref(), reseeded.as_ref().unwrap_or(&how))
    })
}

fn product<I: Index + Number, T: Float + Number>(
    op: &str,
    m: &Coo<I>,
    inputs: &Value,
    codec: &Codec,
) -> Result<Value> {
    let [lhs, rhs] = ["lhs", "rhs"].map(|side| {
        (!inputs[side].is_null()).then(|| codec.tensor::<T>(&inputs[side])).transpose()
    });
    let (lhs, rhs, name) = (lhs?, rhs?, inputs["binary_op"].as_str().unwrap());
    if op == "sddmm" {
        let lhs = lhs.as_ref().map(|lhs| on(&inputs["lhs_target"], lhs));
        let rhs = rhs.as_ref().map(|rhs| on(&inputs["rhs_target"], rhs));
        return Ok(json!({ "out": codec.write_tensor(&m.sddmm(binary_op(name, lhs, rhs)?)?) }));
    }
    let reduce = match inputs["reduce"].as_str().unwrap() {
        "sum" => Reduce::Sum,
        "max" => Reduce::Max,
        "min" => Reduce::Min,
        _ => return Err(Refusal::UnknownOperation),
    };
    let found = m.spmm(binary_op(name, lhs.as_ref(), rhs.as_ref())?, reduce)?;
    let [arg_row, arg_edge] = [&found.arg_row, &found.arg_edge]
        .map(|arg| Some(codec.write_array(arg.as_ref()?.values())));
    Ok(json!({ "out": codec.write_tensor(&found.out), "arg_row": arg_row, "arg_edge": arg_edge }))
}

fn on<'a, T: Float>(target: &Value, features: &'a Tensor<T>) -> On<'a, T> {
    match target.as_str().unwrap() {
        "row" => On::Row(features),
        "edge" => On::Edge(features),
        "col" => On::Col(features),
        other => panic!("the target {other}"),
    }
}

fn binary_op<A>(name: &str, lhs: Option<A>, rhs: Option<A>) -> Result<BinaryOp<A>> {
    Ok(match (name, lhs, rhs) {
        ("add", Some(lhs), Some(rhs)) => BinaryOp::Add(lhs, rhs),
        ("sub", Some(lhs), Some(rhs)) => BinaryOp::Sub(lhs, rhs),
        ("mul", Some(lhs), Some(rhs)) => BinaryOp::Mul(lhs, rhs),
        ("div", Some(lhs), Some(rhs)) => BinaryOp::Div(lhs, rhs),
        ("dot", Some(lhs), Some(rhs)) => BinaryOp::Dot(lhs, rhs),
        ("copy_lhs", Some(lhs), _) => BinaryOp::CopyLhs(lhs),
        ("copy_rhs", _, Some(rhs)) => BinaryOp::CopyRhs(rhs),
        _ => return Err(Refusal::UnknownOperation),
    })
}

fn reindex<I: Index + Number>(inputs: &Value, codec: &Codec) -> Result<Value> {
    let nodes = codec.array::<I>(&inputs["nodes"]);
    let [neighbors, counts] = ["neighbors", "counts"].map(|name| codec.arrays(&inputs[name]));
    let found = match inputs["buffer_len"].as_u64() {
        None => sparse::reindex(nodes, &neighbors, &counts)?,
        Some(len) => {
            let vacant = vec![-1; len as usize];
            let mut buffers =
                [(); 2].map(|()| Array::from(&vacant[..]).to_device(codec.0).unwrap());
            let found = sparse::reindex_with_buffers(nodes, &neighbors, &counts, &mut buffers);
            assert!(buffers.iter().all(|buffer| *buffer == vacant[..]), "a buffer was not reset");
            found?
        }
    };
    let [src, dst, nodes] = [found.src, found.dst, found.nodes].map(|ids| codec.write_array(&ids));
    Ok(json!({ "src": src, "dst": dst, "out_nodes": nodes }))
}
