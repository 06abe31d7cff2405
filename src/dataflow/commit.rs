//! The last stage: checksums the files, waits for the disk, and puts the output in place.
//!
//! A finished dataflow is not yet a success. The first worker commits only when every worker has
//! reported, and the edges that were read equal those accounted for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::bucket::EdgeCounts;
use super::features::Joined;
use super::write::Written;
use super::{Stage, Summary, Worker, run_record};
use crate::error::IoContext;
use crate::graph::scale;
use crate::job::Layout;
use crate::store::{
    self, Accounting, BLOCK_BYTES, FORMAT_VERSION, Manifest, Options, Part, REJECTED_FILE, Staging,
    StoredFile,
};
use crate::{Error, Result};

/// The folder that rank 0 made for the new output, which every rank must be able to see.
pub fn find_staged_folder<P>(worker: &mut Worker<P>, output: &Path) -> Result<PathBuf> {
    let names =
        worker.peers.gather(&worker.context.staging.map(|staging| staging.name().to_owned()))?;
    let folder = store::beside(output)?.1.join(names[0].as_deref().unwrap_or_default());
    if !folder.is_dir() {
        let problem = format!("{} is not the folder that rank 0 writes to", output.display());
        return Err(Error::invalid(
            problem,
            "give every rank the same output, on a file system that they share",
        ));
    }
    Ok(folder)
}

/// Checksums the parts of `manifest` that list no files yet, and some `other` files, and lists
/// them in it. Returns how many bytes this worker read.
pub fn seal<P>(
    worker: &mut Worker<P>,
    manifest: &mut Manifest,
    folder: &Path,
    other: impl IntoIterator<Item = (Option<usize>, String)>,
) -> Result<u64> {
    let is_new = |part: &usize| manifest.parts[*part].files.is_empty();
    let of_parts = manifest.files_of_parts().filter(|(part, _)| part.as_ref().is_some_and(is_new));
    let files: Vec<_> = of_parts.chain(other).collect();
    let bytes = add_files(worker, manifest, folder, &files)?;
    if worker.peers.index == 0 {
        manifest.check().map_err(|problem| Error::Bug { message: problem.into() })?;
    }
    Ok(bytes)
}

/// Commits a build. `warnings` are those that only the whole input showed.
pub fn commit(
    worker: &mut Worker,
    mut manifest: Manifest,
    warnings: Vec<String>,
    folder: &Path,
) -> Result<Summary> {
    let rejected = (manifest.accounting.rows_rejected > 0).then(|| (None, REJECTED_FILE.into()));
    worker
        .stage(Stage::Commit, |worker| Ok(((), seal(worker, &mut manifest, folder, rejected)?)))?;
    let sources = &worker.plan.sources;
    let run =
        run_record::gather(worker, sources.columns(), [sources.warnings(), warnings].concat())?;
    conclude(worker, |staging| staging.commit(&manifest, &run))?;
    Ok(Summary { manifest, run })
}

/// Has the first worker `commit`, and the others wait for that.
pub fn conclude<P>(
    worker: &mut Worker<P>,
    commit: impl FnOnce(&Staging) -> Result<()>,
) -> Result<()> {
    let committer = worker.context.staging.filter(|_| worker.peers.index == 0);
    committer.map_or(Ok(()), commit)?;
    // Once the output is in place the job has succeeded, even if another rank dies just now.
    worker
        .peers
        .gather(&())
        .map(drop)
        .or_else(|error| if committer.is_some() { Ok(()) } else { Err(error) })
}

/// The manifest, without its files. This is also where the workers wait for each other's writes.
pub fn describe(worker: &mut Worker, written: &Written, joined: Joined) -> Result<Manifest> {
    let counts = worker.peers.gather(&written.counts)?;
    let total = |count: fn(&EdgeCounts) -> u64| counts.iter().map(count).sum::<u64>();
    let (plan, Written { nodes, input, sorted, .. }) = (worker.plan, written);
    let (totals, num_edges) = (&input.totals, sorted[0].part_edges.iter().sum());
    let is_typed = !plan.schema.node_types.is_empty();
    let part = |index: usize| {
        let rows = nodes.part_rows(index);
        Part {
            path: Part::folder_name(index),
            rows: vec![[rows.start, rows.end]],
            num_edges: sorted[0].part_edges[index],
            num_in_edges: plan
                .layout
                .contains(&Layout::Csc)
                .then(|| sorted[sorted.len() - 1].part_edges[index]),
            nodes_by_type: if is_typed { nodes.type_sizes[index].clone() } else { Vec::new() },
            nodes_by_range: Vec::new(),
            files: BTreeMap::new(),
        }
    };
    Ok(Manifest {
        format: Manifest::FORMAT.into(),
        version: FORMAT_VERSION,
        num_nodes: nodes.total,
        num_edges,
        id_type: nodes.id_type,
        index_type: written.index_type,
        weight_type: plan.weight_type,
        node_types: plan.schema.node_types.clone(),
        edge_types: input.edge_types.all.clone(),
        edges_by_type: worker.peers.add_up(&sorted[0].by_type)?,
        features: joined.features,
        node_tables: joined.tables,
        steps: Vec::new(),
        options: Options::of(plan),
        update: None,
        accounting: Accounting {
            rows_read: totals.rows_read,
            rows_rejected: totals.rows_rejected,
            edges_mirrored: totals.edges_mirrored,
            edges_reversed: total(|counts| counts.reversed),
            self_loops_dropped: total(|counts| counts.dropped),
            edges_merged: total(|counts| counts.received).saturating_sub(num_edges),
            edges_stored: num_edges,
            comment_lines: totals.comment_lines,
            ..Accounting::default()
        },
        checksum_block_bytes: BLOCK_BYTES,
        parts: (0..plan.parts).map(part).collect(),
        files: BTreeMap::new(),
    })
}

/// Checksums and syncs an equal share of the blocks of `files`, and on the first worker lists them
/// in the manifest. Each is named within a part's folder, or else within the graph's. Returns the
/// share's size.
pub fn add_files<P>(
    worker: &mut Worker<P>,
    manifest: &mut Manifest,
    folder: &Path,
    files: &[(Option<usize>, String)],
) -> Result<u64> {
    let (index, workers) = (worker.peers.index, worker.peers.count);
    let within = |part: Option<usize>| part.map_or("", |part| &manifest.parts[part].path);
    let paths: Vec<_> =
        files.iter().map(|(part, name)| folder.join(within(*part)).join(name)).collect();
    let (mut shares, mut bytes_read) = (Vec::new(), 0);
    for (number, path) in paths.iter().enumerate() {
        worker.peers.fate.check()?;
        worker.meter(Stage::Commit).show(number as u64, files.len() as u64);
        // Opening a file, unlike asking for its size, makes a network file system look afresh.
        let bytes =
            std::fs::File::open(path).and_then(|file| file.metadata()).cannot("read", path)?.len();
        // The turns rotate, so that files of one block do not all fall to one worker.
        let turn = ((index + number) % workers) as u64;
        let [first, end] =
            [turn, turn + 1].map(|turn| scale(bytes.div_ceil(BLOCK_BYTES), turn, workers as u64));
        if first < end {
            shares.push((
                number,
                first,
                bytes,
                store::checksum_blocks(path, BLOCK_BYTES, first..end)?,
            ));
            bytes_read += bytes.min(end * BLOCK_BYTES) - first * BLOCK_BYTES;
        }
    }
    sync_files(worker, folder, &paths)?;

    let mut shares = worker.peers.gather_on_first(&shares)?.concat();
    shares.sort_unstable();
    for (number, _, bytes, checksums) in shares {
        let (part, name) = &files[number];
        let listed = part.map_or(&mut manifest.files, |part| &mut manifest.parts[part].files);
        listed
            .entry(name.into())
            .or_insert(StoredFile { bytes, xxh3: Vec::new() })
            .xxh3
            .extend(checksums);
    }
    Ok(bytes_read)
}

/// Each host has its own unwritten pages, so each process's workers sync all files between them.
fn sync_files<P>(worker: &Worker<P>, folder: &Path, files: &[PathBuf]) -> Result<()> {
    let local_workers = worker.local_workers();
    let with_folders =
        files.iter().flat_map(|file| file.ancestors().take_while(|path| *path != folder));
    let paths = BTreeSet::from_iter(with_folders).into_iter();
    paths.skip(worker.peers.index % local_workers).step_by(local_workers).try_for_each(|path| {
        worker.peers.fate.check()?;
        store::sync(path).cannot("write", path)
    })
}
