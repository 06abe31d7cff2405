//! Hive's partitions: a folder named `key=value` gives the rows below it a column.

use std::collections::HashSet;
use std::path::Path;

use percent_encoding::percent_decode;

use super::ListedFile;
use crate::formats::columns::names_asked_for;
use crate::formats::input::Input;
use crate::formats::{endpoints, names};

const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

type Key = (String, Option<Vec<u8>>);

/// Gives each file its partition. `roots` says how many names of each path the user spelled out.
///
/// A folder among those, such as `run=3`, may be no part of the table. It counts only if it tells
/// the files apart, is a column that the job asks for, or is named as an endpoint with only other
/// keys below it.
pub fn find_partitions(files: &mut [ListedFile], roots: &[usize], input: &Input) {
    let Some(first) = files.first() else { return };
    let mut common: HashSet<_> = keys(&first.name).map(|(_, key)| key).collect();
    for file in files.iter() {
        common.retain(|known| keys(&file.name).any(|(_, key)| key == *known));
    }
    let folders = first.name.iter().rev().skip(1);
    let nearest = folders.take_while(|folder| folder.as_encoded_bytes().contains(&b'=')).count();
    let nearest: Vec<_> = Vec::from_iter(keys(&first.name))
        .into_iter()
        .rev()
        .take(nearest)
        .map(|(_, key)| key.0)
        .collect();
    common.retain(|(name, _)| {
        let is_endpoint =
            input.node_columns.is_none() && nearest.contains(name) && endpoints::is_usual(name);
        !(is_endpoint || names_asked_for(input).any(|asked| names::is_same(asked, name)))
    });
    for (file, &root) in files.iter_mut().zip(roots) {
        let own = keys(&file.name).filter(|(depth, key)| *depth >= root || !common.contains(key));
        file.partition = own.map(|(_, key)| key).collect();
        file.partition.shrink_to_fit();
    }
}

/// The keys in the names of a file's folders, each with its place in the path.
fn keys(file: &Path) -> impl Iterator<Item = (usize, Key)> {
    let folders = file.parent().into_iter().flatten().enumerate();
    folders.filter_map(|(depth, folder)| {
        let name = folder.as_encoded_bytes();
        let (key, value) = name.split_at(memchr::memchr(b'=', name).filter(|&at| at > 0)?);
        let value = (&value[1..] != NULL).then(|| percent_decode(&value[1..]).collect());
        Some((depth, (percent_decode(key).decode_utf8_lossy().into(), value)))
    })
}

pub fn keys_above(file: &Path) -> Vec<Key> {
    keys(file).map(|(_, key)| key).collect()
}
