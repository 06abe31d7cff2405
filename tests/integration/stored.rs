//! Reads an output with a NumPy reader and a Parquet reader, and none of graphmill's own code.

use std::fs::File;
use std::path::Path;

use parquet::file::reader::SerializedFileReader;
use parquet::record::Field;
use serde_json::Value;

/// A stored edge: its row, its column, the bits of its weight as an `f64`, and its edge id.
pub type Entry = (u64, u64, Option<u64>, Option<u64>);

/// A graph's folder, with its parts joined.
pub struct Stored<'a> {
    folder: &'a Path,
    pub manifest: Value,
}

impl<'a> Stored<'a> {
    pub fn open(folder: &'a Path) -> Self {
        let manifest = File::open(folder.join("manifest.json")).unwrap();
        Stored { folder, manifest: serde_json::from_reader(manifest).unwrap() }
    }

    /// Each node's id as text, and its part, in order of their numbers.
    pub fn nodes(&self) -> Vec<(String, usize)> {
        let mut nodes = Vec::new();
        for (index, part) in self.parts().iter().enumerate() {
            let file = File::open(self.file(part, "nodes.parquet")).unwrap();
            let ids = SerializedFileReader::new(file).unwrap().into_iter().map(|row| {
                match row.unwrap().into_columns().remove(0).1 {
                    Field::Str(id) => id,
                    integer => integer.to_string(),
                }
            });
            let ids: Vec<_> = ids.collect();
            assert_eq!(ids.len(), rows(part).len());
            nodes.extend(rows(part).into_iter().zip(ids).map(|(row, id)| (row, (id, index))));
        }
        nodes.sort();
        assert!(nodes.iter().map(|node| node.0).eq(0..nodes.len() as u64));
        nodes.into_iter().map(|node| node.1).collect()
    }

    /// Each node's type, in order of their numbers.
    pub fn node_types(&self) -> Vec<usize> {
        let mut types = Vec::new();
        for part in self.parts() {
            let whole = [part.get("nodes_by_type").cloned().unwrap_or([rows(part).len()].into())];
            let ranges = part["nodes_by_range"].as_array().map_or(&whole[..], Vec::as_slice);
            let runs = ranges.iter().flat_map(|sizes| sizes.as_array().unwrap().iter().enumerate());
            let of_rows = runs.flat_map(|(of, size)| vec![of; size.as_u64().unwrap() as usize]);
            types.extend(rows(part).into_iter().zip(of_rows));
        }
        types.sort();
        types.into_iter().map(|(_, node_type)| node_type).collect()
    }

    /// The entries of one layout, in stored order.
    pub fn entries(&self, layout: &str) -> Vec<Entry> {
        let prefix = if layout == "csc" { "csc_" } else { "" };
        let mut entries = Vec::new();
        for part in self.parts() {
            let array = |name: &str| numbers(&self.file(part, &format!("{prefix}{name}.npy")));
            let sources = if layout == "coo" {
                array("rows").unwrap()
            } else {
                let indptr = array("indptr").unwrap();
                assert_eq!((indptr[0], indptr.len()), (0.0, rows(part).len() + 1));
                let degrees = indptr.windows(2).map(|row| (row[1] - row[0]) as usize);
                let rows = rows(part).into_iter().zip(degrees);
                rows.flat_map(|(row, degree)| vec![row as f64; degree]).collect()
            };
            let (indices, weights, ids) = (array("indices"), array("weights"), array("edge_ids"));
            let indices = indices.unwrap();
            assert_eq!(sources.len(), indices.len());
            entries.extend((0..indices.len()).map(|at| {
                let weight = weights.as_ref().map(|weights| weights[at].to_bits());
                let id = ids.as_ref().map(|ids| ids[at] as u64);
                (sources[at] as u64, indices[at] as u64, weight, id)
            }));
        }
        entries
    }

    /// The values of an array that every part has, part by part.
    pub fn array(&self, name: &str) -> Vec<f64> {
        self.parts().iter().flat_map(|part| numbers(&self.file(part, name)).unwrap()).collect()
    }

    pub fn parts(&self) -> &[Value] {
        self.manifest["parts"].as_array().unwrap()
    }

    pub fn file(&self, part: &Value, name: &str) -> std::path::PathBuf {
        self.folder.join(part["path"].as_str().unwrap()).join(name)
    }
}

/// The numbers of a part's rows.
pub fn rows(part: &Value) -> Vec<u64> {
    let ranges: Vec<[u64; 2]> = serde_json::from_value(part["rows"].clone()).unwrap();
    ranges.into_iter().flat_map(|[start, end]| start..end).collect()
}

/// The values of a `.npy` file, if it exists. A test's integers all fit an `f64`.
pub fn numbers(path: &Path) -> Option<Vec<f64>> {
    let file = npyz::NpyFile::new(std::io::BufReader::new(File::open(path).ok()?)).unwrap();
    fn widen<T: npyz::Deserialize>(
        file: npyz::NpyFile<impl std::io::Read>,
        widen: fn(T) -> f64,
    ) -> Vec<f64> {
        file.into_vec().unwrap().into_iter().map(widen).collect()
    }
    Some(match file.dtype().descr().trim_matches('\'') {
        "|u1" => widen::<u8>(file, f64::from),
        "<i2" => widen::<i16>(file, f64::from),
        "<i4" => widen::<i32>(file, f64::from),
        "<i8" => widen(file, |value: i64| value as f64),
        "<f4" => widen::<f32>(file, f64::from),
        "<f8" => widen(file, |value: f64| value),
        other => panic!("{} holds {other}", path.display()),
    })
}
