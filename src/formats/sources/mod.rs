//! All of a job's files as one sequence of rows, which workers read in consecutive shares.

mod shares;
mod totals;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use xxhash_rust::xxh3::xxh3_64;

use super::columns::{Columns, Role};
use super::declared_types::{DeclaredTypes, typed_tables};
use super::features::{Feature, FeatureFiles};
use super::filter::Condition;
use super::filter::list_table;
use super::heading::default_name;
use super::input::Input;
use super::listing::{ListedFile, Listing, Pipes, list};
use super::neighbours::{
    adopt_known_headers, align_endpoints, require_no_node_table, require_one_space, share_keys,
};
use super::options::BadRows;
use super::room::{Appetite, Intake, Measure};
use super::source::{Body, Source};
use super::text::{TextFile, is_feed};
use crate::Result;
use crate::error::{InputError, count, describe};
use crate::graph::{Column, RowLimit, WeightType};
use crate::storage::is_url;

/// A folder's files tend to be alike, so a few of their warnings say it all.
const MAX_WARNINGS: usize = 5;

/// A job's input files, listed and sniffed: everything that is known before the rows are read.
#[derive(Debug, Default)]
pub struct Sources {
    /// The files of each table in turn. A list of nodes follows its edges.
    sources: Vec<Source>,
    tables: Vec<TableFiles>,
    weight_type: Option<WeightType>,
}

/// The files that one [`Input`] names.
#[derive(Debug)]
struct TableFiles {
    /// Its indices among the sources, without its list of nodes.
    files: Range<usize>,
    bad_rows: BadRows,
    max_bad_rows: Option<RowLimit>,
    min_rows: u64,
}

// Workers share one.
const _: fn(&Sources) -> &(dyn Send + Sync) = |sources| sources;

impl Sources {
    /// Lists each table's files and works out the format and columns of each. The tables of edges
    /// come first.
    pub fn open(tables: &[Input], pipes: &Pipes) -> Result<Sources> {
        let mut all = Sources::default();
        tables.iter().try_for_each(|input| all.add(input, pipes))?;
        let given = tables.iter().find_map(|input| input.weight_type);
        all.weight_type = common_weight_type(&all.sources)?.map(|own| given.unwrap_or(own));
        Ok(all)
    }

    /// Adds a table. After opening, that must be one of nodes.
    pub fn add(&mut self, input: &Input, pipes: &Pipes) -> Result<()> {
        let first = self.sources.len();
        match input.node_columns.as_ref().map(|columns| columns.count) {
            Some(Some(count)) => self.sources.push(Source::numbers(count)),
            _ if input.paths.is_empty() => return Err(InputError::NoInput.into()),
            Some(None) => {
                self.add_files(list_table(input, Role::Nodes, pipes)?, Role::Nodes, input)?;
                require_one_space(&self.sources[first..])?;
            }
            None => {
                let listing = list_table(input, Role::Edges, pipes)?;
                let is_found = listing.is_found;
                self.add_files(listing, Role::Edges, input)?;
                adopt_known_headers(&mut self.sources[first..], input)?;
                require_no_node_table(&mut self.sources[first..], is_found)?;
                align_endpoints(&mut self.sources[first..], input);
            }
        }
        self.tables.push(TableFiles {
            files: first..self.sources.len(),
            bad_rows: input.bad_rows.unwrap_or(BadRows::Fail),
            max_bad_rows: input.max_bad_rows,
            min_rows: input.min_rows.filter(|_| input.node_columns.is_none()).unwrap_or(0),
        });
        // A line of an adjacency list makes a node, even if it makes no edge.
        let has_lists = |source: &&Source| source.text().is_some_and(TextFile::names_nodes);
        let lists = self.sources[first..].iter().filter(has_lists);
        let of_nodes = |source: &Source| {
            let columns = Columns { ids: source.columns.ids[..1].into(), ..Columns::default() };
            Source::new(source.file.clone(), Role::Nodes, source.body.clone(), columns)
        };
        self.sources.extend(lists.map(of_nodes).collect::<Vec<_>>());

        let list_of_nodes = Input { format: None, filter: None, ..input.clone() };
        self.add_files(
            list(input.nodes.as_slice(), &list_of_nodes, pipes)?,
            Role::Nodes,
            &list_of_nodes,
        )
    }

    fn add_files(&mut self, listing: Listing, role: Role, input: &Input) -> Result<()> {
        let needs_names =
            input.node_columns.is_some() || !input.features.is_empty() || input.filter.is_some();
        let edges = || self.edges().find(|source| source.estimated_rows > 0)?.text();
        let habits = if role == Role::Nodes { edges() } else { None };
        let are_objects = listing.files.iter().any(|file| is_url(&file.path));
        let files: Vec<_> = listing.files.into_iter().enumerate().collect();
        let mut opened = map_on_threads(&files, are_objects, |(index, file)| {
            let mut source = Source::open(file.clone(), role, input, habits)?;
            if !needs_names && *index > 0 && DeclaredTypes::of(&source.columns).is_empty() {
                source.columns.names = Vec::new();
            }
            Ok(source)
        })?;
        if needs_names {
            share_keys(&mut opened);
        }
        if let Some(condition) = &input.filter {
            bind(condition, &input.features, &mut opened)?;
        }
        if let Some(first) = opened.first_mut() {
            first.warnings.extend(listing.warnings);
        }
        self.sources.append(&mut opened);
        Ok(())
    }

    /// The tables that its only one, which was opened from `input`, is to be read as, if its headers
    /// declare types.
    pub fn typed_tables(&self, input: &Input, is_bipartite: bool) -> Option<Vec<Input>> {
        typed_tables(&self.sources[self.tables[0].files.clone()], input, is_bipartite)
    }

    /// What the header of a table's first file declares.
    pub fn declared_types(&self, table: usize) -> DeclaredTypes {
        DeclaredTypes::of(&self.sources[self.tables[table].files.start].columns)
    }

    /// Adds a warning about a table's first file.
    pub fn warn(&mut self, table: usize, doubt: &str) {
        let first = &mut self.sources[self.tables[table].files.start];
        first.warnings.push(format!("{}: {doubt}", first.file.name.display()));
    }

    /// Whether a table's first file says that its edges have no direction.
    pub fn is_undirected(&self, table: usize) -> bool {
        self.sources[self.tables[table].files.start].matrix().is_some_and(|it| it.is_undirected)
    }

    /// The features of a table, which was opened from `input`: those that it declares, and the rest.
    pub fn features(&self, table: usize, input: &Input) -> Result<Vec<Feature>> {
        let sources = &self.sources[self.tables[table].files.clone()];
        let rest_of = |source: &Source| match &input.node_columns {
            Some(table) => table
                .features(&source.columns, &input.features)
                .map_err(|problem| source.file.bad_columns(problem)),
            None => Ok(Vec::new()),
        };
        let mut filled =
            sources.iter().filter(|source| source.estimated_rows > 0 && source.columns.width > 0);
        let rest = filled.next().map_or(Ok(Vec::new()), rest_of)?;
        for source in filled {
            if let Some(extra) = rest_of(source)?.iter().find(|feature| !rest.contains(feature)) {
                let what = format!(
                    "the column {:?}, which the table's first file has not, or not there",
                    extra.name
                );
                return Err(source.file.unsupported(what, "list the `features` to keep").into());
            }
        }
        Ok([&input.features[..], &rest].concat())
    }

    /// Finds some `features` in the files of such a table.
    pub fn open_features(
        &self,
        table: usize,
        features: &[Feature],
        input: &Input,
        intake: Intake,
    ) -> Result<Vec<FeatureFiles>> {
        let files = self.tables[table].files.clone();
        FeatureFiles::open(&self.sources[files.clone()], files.start, features, input, intake)
    }

    /// The one type that all weights are read as, if there are weights.
    pub fn weight_type(&self) -> Option<WeightType> {
        self.weight_type
    }

    /// Whether every weight is an `f32` as it is read.
    pub fn has_single_weights(&self) -> bool {
        let mut filled = self.edges().filter(|source| source.estimated_rows > 0);
        matches!(self.weight_type, Some(WeightType::F32 | WeightType::F64))
            && filled.all(|source| source.weight_type == Some(WeightType::F32))
    }

    /// The columns used, in words, for the summary: `src = "from", dst = "to", no weights`.
    pub fn columns(&self) -> String {
        let mut used = self.edges().filter(|source| !source.columns.ids.is_empty());
        let Some(first) = used.next() else { return "none".into() };
        match used.find(|other| other.columns.to_string() != first.columns.to_string()) {
            None => first.columns.to_string(),
            Some(other) => {
                format!("{}; in {}: {}", first.columns, other.file.name.display(), other.columns)
            }
        }
    }

    /// Whether the first file of a table has all these `columns`.
    pub fn has_columns(&self, table: usize, columns: &[Column]) -> bool {
        self.sources[self.tables[table].files.start].columns.locate_all(columns).is_ok()
    }

    /// What tells that file's own header from another, and whether it has one.
    pub fn header(&self, table: usize) -> (String, bool) {
        let Columns { names, width, implied, .. } =
            &self.sources[self.tables[table].files.start].columns;
        let own = Vec::from_iter(
            (0..width - implied.len())
                .map(|at| names.get(at).cloned().unwrap_or_else(|| default_name(at))),
        );
        let is_named = own.iter().enumerate().any(|(at, name)| *name != default_name(at));
        (format!("{:016x}", xxh3_64(own.join("\n").to_lowercase().as_bytes())), is_named)
    }

    /// A file whose rows start with a sign, as those that `follow` reads do.
    pub fn feed(&self) -> Result<Option<&Path>> {
        for Source { file, .. } in self.edges().filter(|source| source.columns.width > 2) {
            if is_feed(&file.ends()?.0) {
                return Ok(Some(&file.name));
            }
        }
        Ok(None)
    }

    /// What was ambiguous, and the flag that settles it.
    pub fn warnings(&self) -> Vec<String> {
        let mut all = self.sources.iter().flat_map(|source| &source.warnings);
        let mut warnings: Vec<_> = all.by_ref().take(MAX_WARNINGS).cloned().collect();
        for table in &self.tables {
            let guess = self.sources[table.files.clone()].iter().find(|it| it.columns.is_guess);
            warnings.extend(guess.map(|Source { file, columns, .. }| {
                let listed = columns.names.first().map(|_| describe(&columns.names, columns.width));
                format!(
                    "{}: reading {columns}{}; pass `--src` and `--dst` to confirm that, or to choose others",
                    file.name.display(),
                    listed.map_or(String::new(), |listed| format!(", and {listed}"))
                )
            }));
        }
        if let more @ 1.. = all.count() {
            warnings.push(format!("{} about the input files left out", count(more, "warning")));
        }
        if let (0, Some(first)) = (self.estimated_rows(), self.edges().next()) {
            warnings.push(format!("{}: the input holds no edges", first.file.name.display()));
        }
        warnings
    }

    /// Every file read, in input order, the list of nodes included. Standard input is `-`.
    pub fn files(&self) -> Vec<PathBuf> {
        self.sources.iter().map(|source| source.file.name.clone()).collect()
    }

    /// Those of them that are stored: standard input in its copy.
    pub fn stored_files(&self) -> impl Iterator<Item = &ListedFile> {
        let stored = self.sources.iter().filter(|it| !matches!(it.body, Body::Numbers(_)));
        stored.map(|source| &source.file)
    }

    /// What reading their ids takes.
    pub fn appetite(&self, measure: Measure) -> Result<Appetite> {
        let are_objects = self.sources.iter().any(|source| is_url(&source.file.path));
        let each =
            map_on_threads(&self.sources, are_objects, |source| Ok(source.appetite(measure)?))?;
        Ok(each.into_iter().fold(Appetite::default(), Appetite::or))
    }

    /// The size of all files as stored. [`Reading::deliver`](super::share::Reading::deliver) counts up to about that.
    pub fn total_bytes(&self) -> u64 {
        self.sources.iter().map(|source| source.file.size).sum()
    }

    /// About how many rows there are, for `--dry-run` and for choosing a device.
    pub fn estimated_rows(&self) -> u64 {
        self.edges().fold(0, |rows, source| rows.saturating_add(source.estimated_rows))
    }

    fn edges(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| source.role == Role::Edges)
    }
}

/// Gives each file its filter. Neighbours share theirs where they can, since a list may be long.
fn bind(condition: &Condition, features: &[Feature], sources: &mut [Source]) -> Result<()> {
    let mut last = None;
    for source in sources.iter_mut().filter(|source| source.estimated_rows > 0) {
        let filter = Arc::new(condition.of_source(source, features)?);
        last = last.filter(|last| *last == filter).or(Some(filter));
        source.filter.clone_from(&last);
    }
    Ok(())
}

/// Maps a long list on a few threads. The error is that of the first item to have one.
fn map_on_threads<T: Sync, U: Send>(
    items: &[T],
    mostly_waits: bool,
    map: impl Fn(&T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    const LEAST_EACH: usize = 256;
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    let (threads, least_each) = if mostly_waits { (16, 1) } else { (threads, LEAST_EACH) };
    let map_all = |items: &[T]| items.iter().map(&map).collect::<Result<Vec<U>>>();
    let mut shares = items.chunks(items.len().div_ceil(threads).max(least_each));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(|| map_all(share))).collect();
        let mut all = map_all(own)?;
        for other in others {
            all.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(all)
    })
}

/// The type that holds the weights of all files. One without rows has no say if another has some.
fn common_weight_type(sources: &[Source]) -> Result<Option<WeightType>, InputError> {
    let filled =
        || sources.iter().filter(|source| source.role == Role::Edges && source.estimated_rows > 0);
    let Some(weighted) = filled().find(|source| source.weight_type.is_some()) else {
        let is_empty = filled().next().is_none();
        return Ok(sources.iter().find_map(|source| source.weight_type).filter(|_| is_empty));
    };
    if let Some(unweighted) = filled().find(|source| source.weight_type.is_none()) {
        let [weighted, unweighted] = [weighted, unweighted].map(|source| source.file.name.clone());
        return Err(InputError::MixedWeights { weighted, unweighted });
    }
    let agree = filled().all(|source| source.weight_type == weighted.weight_type);
    Ok(if agree { weighted.weight_type } else { Some(WeightType::F64) })
}
