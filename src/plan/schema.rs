//! A job's types and tables, checked against each other and against their files.

use std::collections::BTreeSet;

use super::{
    Intake, Masks, Missing, NodeTable, Recipe, Remembered, Repeated, Selection, Split, Stored,
    Subject, TRAIN_MASK, Unmatched, Vector,
};
use crate::formats::{Feature, FeatureFiles, Field, Input, LABEL_NAMES, Rest, Sources};
use crate::graph::{Domain, Dtype, EdgeType, Id};
use crate::{Error, Result};

/// The most node types in a graph, so that their numbers fit a byte.
const MAX_NODE_TYPES: usize = 256;

/// The most tables in a job, well within what a request for a number can name.
const MAX_TABLES: usize = 1 << 14;

/// What each of a job's tables holds. Those of edges are numbered first, then those of nodes.
#[derive(Default)]
pub struct Schema {
    /// Empty in an untyped graph, whose nodes all count as type 0.
    pub node_types: Vec<String>,
    pub edge_tables: Vec<EdgeTable>,
    pub node_tables: Vec<JoinedTable>,
    pub splits: Vec<Split>,
    pub vectors: Vec<Vector>,
    pub remembered: Remembered,
    /// How many rows of edges the graph had read before these tables.
    pub rows_before: u64,
}

pub struct EdgeTable {
    /// Its relation is `*` if a column names them. An untyped graph has none.
    pub edge_type: Option<EdgeType>,
    /// The node types of the sources and of the targets.
    pub ends: [u8; 2],
    pub features: Vec<FeatureFiles>,
}

/// A table whose rows are joined to the nodes by id.
pub struct JoinedTable {
    /// What messages call it.
    pub name: String,
    pub node_type: u8,
    pub purpose: Purpose,
    pub missing: Missing,
    pub unmatched: Unmatched,
    pub repeated: Repeated,
    pub stored: Stored,
    pub features: Vec<FeatureFiles>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Features,
    /// It lists the nodes of this mask.
    Mask(&'static str),
    /// Its one feature is each node's part.
    Assignment,
    /// It has new features for some stored nodes.
    Refresh,
}

impl JoinedTable {
    /// A table of nothing but ids, each of which is a node.
    pub fn of_ids(node_type: u8) -> JoinedTable {
        JoinedTable {
            name: "the list of nodes".into(),
            node_type,
            purpose: Purpose::Features,
            missing: Missing::Zero,
            unmatched: Unmatched::Keep,
            repeated: Repeated::First,
            stored: Stored::Keep,
            features: Vec::new(),
        }
    }

    /// The files with a column that marks the training nodes, and its place among their fields.
    pub fn training_column(&self) -> Option<(&FeatureFiles, usize)> {
        let marks = |field: &Field| {
            field.is_split()
                || field.name == Split::CHOICE
                || (field.name == TRAIN_MASK && !field.is_label)
        };
        self.features.iter().find_map(|files| Some((files, files.fields.iter().position(marks)?)))
    }

    /// The error for a row that is missing, repeated or unmatched. A table of features has a
    /// `rule` that allows it.
    pub fn mismatch(&self, problem: &'static str, id: Id, rule: &'static str) -> Error {
        let help = match self.purpose {
            Purpose::Features | Purpose::Refresh => rule,
            Purpose::Mask(_) => {
                "list nodes by their ids, each once and in one mask; flags go in a feature"
            }
            Purpose::Assignment => "give each node's part once",
        };
        Error::TableMismatch { table: self.name.clone(), problem, id: id.to_string(), help }
    }
}

impl Schema {
    /// Opens all of a job's files. Its own node types follow those that are `known`.
    pub fn open(recipe: &Recipe, intake: Intake, known: &[String]) -> Result<(Schema, Sources)> {
        let mut schema = Schema { node_types: known.into(), ..Schema::default() };
        let (mut inputs, mut sources) = open_edges(recipe, intake)?;
        inputs.iter().try_for_each(|input| schema.add_edges(input, recipe))?;
        if schema.add_edge_masks(recipe, &mut inputs)? {
            sources = Sources::open(&inputs, intake.pipes)?;
        }
        for (table, input) in inputs.iter().enumerate() {
            schema.doubt_edges(table, input, recipe, &mut sources);
            let edge_type = schema.edge_tables[table].edge_type.clone();
            schema
                .remembered
                .add_edges(&Input { edge_type, ..input.clone() }, sources.header(table).0);
        }
        // Only a count makes a type without edges: a table of one is more likely a slip.
        for name in
            recipe.nodes.iter().filter_map(|table| table.count.and(table.node_type.as_deref()))
        {
            if !schema.node_types.is_empty() {
                schema.declare(name)?;
            }
        }
        let features = recipe.nodes.iter().map(|table| (table.clone(), Purpose::Features));
        let tables =
            features.chain(schema.add_node_masks(recipe)?).chain(schema.assignments(recipe)?);
        for (mut table, purpose) in tables.collect::<Vec<_>>() {
            let input = table.input(match purpose {
                Purpose::Features | Purpose::Refresh => Rest::Features,
                Purpose::Mask(_) => Rest::Refused,
                Purpose::Assignment => Rest::Part,
            });
            let name = table_name(&table)?;
            sources.add(&input, intake.pipes)?;
            let space = sources.declared_types(inputs.len()).spaces.pop().flatten();
            table.node_type = table.node_type.or(space.filter(|it| schema.node_types.contains(it)));
            schema.add_nodes(name, &table, purpose)?;
            if purpose == Purpose::Features {
                schema.remembered.add_nodes(&table, sources.header(inputs.len()).0);
            }
            inputs.push(input);
        }

        if inputs.len() > MAX_TABLES {
            return Err(Error::invalid(
                format!("a job has at most {MAX_TABLES} tables"),
                "name the relations in a column, with `relation`",
            ));
        }

        schema.open_features(recipe, &inputs, &sources, intake)?;
        Ok((schema, sources))
    }

    /// The number of id spaces.
    pub fn num_node_types(&self) -> usize {
        self.node_types.len().max(1)
    }

    /// The node types of a table's two ends. A table of nodes has the same at both.
    pub fn ends(&self, table: usize) -> [u8; 2] {
        self.joined(table)
            .map_or_else(|| self.edge_tables[table].ends, |nodes| [nodes.node_type; 2])
    }

    /// The table of this number, if it is one of nodes.
    pub fn joined(&self, table: usize) -> Option<&JoinedTable> {
        self.node_tables.get(table.checked_sub(self.edge_tables.len())?)
    }

    /// Each table of nodes, with its number.
    pub fn all_joined(&self) -> impl Iterator<Item = (usize, &JoinedTable)> {
        (self.edge_tables.len()..).zip(&self.node_tables)
    }

    pub fn has_edge_features(&self) -> bool {
        self.edge_tables.iter().any(|table| !table.features.is_empty())
            || self.splits.iter().any(|split| split.subject.0 == Domain::Edge)
    }

    pub fn split_of(&self, subject: Subject) -> Option<&Split> {
        self.splits.iter().find(|split| split.subject == subject)
    }

    pub fn has_training_nodes(&self) -> bool {
        let marks = |table: &JoinedTable| {
            table.purpose == Purpose::Mask(TRAIN_MASK) || table.training_column().is_some()
        };
        let is_drawn = |split: &Split| {
            split.subject.0 == Domain::Node && split.is_drawn() && split.masks.train.is_some()
        };
        self.splits.iter().any(is_drawn) || self.node_tables.iter().any(marks)
    }

    /// The labels that the drawn masks of a node type go by, if it has both.
    pub fn target_for_masks(&self, node_type: u8) -> Option<&Field> {
        self.split_of((Domain::Node, node_type.into())).filter(|split| split.is_drawn())?;
        let tables = self.node_tables.iter().filter(|table| table.node_type == node_type);
        let fields = tables.flat_map(|table| &table.features).flat_map(|files| &files.fields);
        let rank = |field: &&Field| {
            LABEL_NAMES
                .iter()
                .position(|it| it.eq_ignore_ascii_case(&field.name))
                .unwrap_or(usize::MAX)
        };
        fields.filter(|field| field.is_target).min_by_key(rank)
    }

    pub fn num_tables(&self) -> usize {
        self.edge_tables.len() + self.node_tables.len()
    }

    pub fn features(&self) -> impl Iterator<Item = &FeatureFiles> {
        let edges = self.edge_tables.iter().flat_map(|table| &table.features);
        edges.chain(self.node_tables.iter().flat_map(|table| &table.features))
    }

    fn add_edges(&mut self, input: &Input, recipe: &Recipe) -> Result<()> {
        let relation = if input.relation.is_some() { EdgeType::ANY } else { "to" };
        let edge_type = match &input.edge_type {
            Some(_) if recipe.graph.bipartite => {
                return Err(Error::invalid(
                    "the edges have a type, and are also called bipartite",
                    "leave `bipartite` out: the type says what the two sides are",
                ));
            }
            Some(given) if given.is_pattern() != input.relation.is_some() => {
                let problem = format!("the type {given} does not suit the edges' columns");
                return Err(Error::invalid(
                    problem,
                    "write `*` for the relation exactly when a `relation` column names it",
                ));
            }
            Some(given) => Some(given.clone()),
            None if !recipe.edges.is_empty() => {
                return Err(Error::invalid(
                    "an [[edges]] table has no type",
                    "give it one, such as `type = \"user:buys:item\"`",
                ));
            }
            None if recipe.graph.bipartite => Some(EdgeType::new("src", relation, "dst")),
            None => input.relation.as_ref().map(|_| EdgeType::new("node", relation, "node")),
        };
        let mut ends = [0; 2];
        if let Some(EdgeType { src, relation, dst }) = &edge_type {
            ends = [self.declare(src)?, self.declare(dst)?];
            if relation != EdgeType::ANY {
                require_plain(relation)?;
            }
        }
        if ends[0] != ends[1] && input.nodes.is_some() {
            return Err(Error::invalid(
                "a list of nodes does not say which side of a bipartite graph each is on",
                "in a job file, give each side a [[nodes]] table with its `type`",
            ));
        }
        self.edge_tables.push(EdgeTable { edge_type, ends, features: Vec::new() });
        Ok(())
    }

    /// Warns of what a table's file says of its edges, and the job does not.
    fn doubt_edges(&self, table: usize, input: &Input, recipe: &Recipe, sources: &mut Sources) {
        let declared = sources.declared_types(table);
        let [src, dst] = self.edge_tables[table].ends;
        if let Some(column) = declared.relation {
            sources.warn(
                table,
                &format!("its column {column:?} names relations, and is not read as that"),
            );
        }
        let type_of = |end: u8| self.node_types.get(usize::from(end));
        let is_other_type = |(space, end): (&Option<String>, u8)| {
            space
                .as_ref()
                .is_some_and(|space| self.node_types.contains(space) && Some(space) != type_of(end))
        };
        if src == dst && declared.spaces.first() != declared.spaces.last() {
            sources.warn(table, "its ends are in two id spaces, and are read as one");
        } else if declared.spaces.iter().zip([src, dst]).any(is_other_type) {
            sources.warn(table, "its id spaces are not the node types that its ends are read as");
        }
        if sources.is_undirected(table) && !recipe.graph.undirected && input.src.is_none() {
            sources.warn(
                table,
                "its edges have no direction, and are read one way; `undirected` adds the other",
            );
        }
    }

    fn add_nodes(&mut self, name: String, table: &NodeTable, purpose: Purpose) -> Result<()> {
        let &NodeTable { missing, unmatched, repeated, stored, .. } = table;
        let node_type = self.find(table.node_type.as_deref())?;
        self.node_tables.push(JoinedTable {
            name,
            node_type,
            purpose,
            missing,
            unmatched,
            repeated,
            stored,
            features: Vec::new(),
        });
        Ok(())
    }

    /// Adds the masks of edges, and to their `inputs` what is read for them. Says whether there are any.
    fn add_edge_masks(&mut self, recipe: &Recipe, inputs: &mut [Input]) -> Result<bool> {
        for masks in &recipe.masks {
            let Some(name) = &masks.edges else { continue };
            let types =
                Vec::from_iter(self.edge_tables.iter().map(|table| table.edge_type.as_ref()));
            let tables =
                Vec::from_iter((0..types.len()).filter(|&table| masks.are_for(types[table])));
            if masks.node_type.is_some()
                || masks.selections().any(|(_, it)| matches!(it, Selection::File(_)))
            {
                return Err(Error::invalid(
                    "masks of `edges` take no node `type`, and no files of ids",
                    "give each a fraction or a `where`",
                ));
            } else if tables.is_empty() {
                let known =
                    String::from_iter(types.iter().flatten().take(20).map(|it| format!("{it}, ")));
                let help = format!(
                    "set `edges` to {known}or to true for all; a column of relations is split as a whole"
                );
                return Err(Error::invalid(
                    format!("the masks are for the edges {name}, which no table has"),
                    help.replace("to or to", "to"),
                ));
            }
            for table in tables {
                let name = self.edge_tables[table]
                    .edge_type
                    .as_ref()
                    .map_or(EdgeType::ANY.into(), EdgeType::to_string);
                let split = Split::new(
                    (Domain::Edge, table),
                    &Masks { edges: Some(name), ..masks.clone() },
                )?;
                let read = split.features(&inputs[table].features);
                inputs[table].features.extend(read);
                if self.split_of(split.subject).is_some() {
                    return Err(chosen_apart());
                }
                self.splits.push(split);
            }
        }
        Ok(!self.splits.is_empty())
    }

    /// Adds the masks of nodes that follow from a rule, and returns the tables of those that are listed.
    fn add_node_masks(&mut self, recipe: &Recipe) -> Result<Vec<(NodeTable, Purpose)>> {
        let mut tables = Vec::new();
        let mut masked = BTreeSet::new();
        for masks in recipe.masks.iter().filter(|masks| masks.edges.is_none()) {
            let node_type = self.find(masks.node_type.as_deref())?;
            let listed = Vec::from_iter(masks.selections().filter_map(|(name, selection)| {
                let Selection::File(path) = selection else { return None };
                let table = NodeTable {
                    node_type: masks.node_type.clone(),
                    missing: Missing::Zero,
                    unmatched: Unmatched::Fail,
                    ..NodeTable::new([path])
                };
                Some((table, Purpose::Mask(name)))
            }));
            let has_rules = listed.len() < masks.selections().count() || masks.time.is_some();
            if (has_rules && !listed.is_empty()) || !masked.insert(node_type) {
                return Err(chosen_apart());
            } else if has_rules {
                self.splits.push(Split::new((Domain::Node, node_type.into()), masks)?);
            }
            tables.extend(listed);
        }
        Ok(tables)
    }

    /// A table of ids and parts for each node type, if the job assigns them.
    fn assignments(&self, recipe: &Recipe) -> Result<Vec<(NodeTable, Purpose)>> {
        let Some(path) = &recipe.output.assignment else { return Ok(Vec::new()) };
        let names = self.node_types.iter().map(|name| Some(name.clone()));
        let names: Vec<_> = if self.node_types.is_empty() { vec![None] } else { names.collect() };
        let table = |name: &Option<String>| {
            let part = Feature { dtype: Some(Dtype::I64), ..Feature::new("part") };
            let table =
                match super::assignment::assignment_file(path, name.as_deref(), names.len())? {
                    (file, Some(lines)) => NodeTable {
                        count: Some(lines),
                        features: Some(vec![Feature { files: vec![file], ..part }]),
                        ..NodeTable::default()
                    },
                    (file, None) => NodeTable::new([file]),
                };
            Ok((NodeTable { node_type: name.clone(), ..table }, Purpose::Assignment))
        };
        names.iter().map(table).collect()
    }

    fn declare(&mut self, name: &str) -> Result<u8> {
        require_plain(name)?;
        if !self.node_types.iter().any(|known| known == name) {
            self.node_types.push(name.into());
        }
        if self.node_types.len() > MAX_NODE_TYPES {
            return Err(Error::invalid(
                format!("a graph has at most {MAX_NODE_TYPES} node types"),
                "merge some, and keep the finer type as a feature",
            ));
        }
        self.find(Some(name))
    }

    /// The number of a node type, which need not be named if there is only one.
    fn find(&self, name: Option<&str>) -> Result<u8> {
        let known = self.node_types.join(", ");
        match (name, self.node_types.iter().position(|known| Some(&known[..]) == name)) {
            (_, Some(index)) => Ok(index as u8),
            (None, _) if self.node_types.len() <= 1 => Ok(0),
            (None, _) => Err(Error::invalid(
                "a table of nodes, or a mask, does not say its type",
                format!("set `type` to one of {known}"),
            )),
            (Some(name), _) if known.is_empty() => Err(Error::invalid(
                format!("the nodes have the type {name}, but the edges have none"),
                format!("leave it out, or give the edges one such as `{name}:links:{name}`"),
            )),
            (Some(name), _) => Err(Error::invalid(
                format!("there is no node type {name}"),
                format!("choose one of {known}"),
            )),
        }
    }
}

fn chosen_apart() -> Error {
    Error::invalid(
        "masks that are chosen apart could share nodes or edges",
        "give a type one [[masks]] table, of either rules or files",
    )
}

/// Opens the tables of edges. Files whose headers declare types make a table for each.
fn open_edges(recipe: &Recipe, intake: Intake) -> Result<(Vec<Input>, Sources)> {
    let inputs = recipe.edge_inputs();
    let sources = Sources::open(&inputs, intake.pipes)?;
    let Input { edge_type, src, dst, .. } = &recipe.input;
    let is_open = recipe.takes_declared_types
        && recipe.edges.is_empty()
        && !recipe.has_no_edges
        && edge_type.is_none()
        && src.is_none()
        && dst.is_none();
    match is_open.then(|| sources.typed_tables(&inputs[0], recipe.graph.bipartite)).flatten() {
        Some(typed) => Sources::open(&typed, intake.pipes).map(|sources| (typed, sources)),
        None => Ok((inputs, sources)),
    }
}

/// What messages call a table of nodes.
fn table_name(table: &NodeTable) -> Result<String> {
    Ok(match (table.paths.first(), table.count) {
        (None, Some(_)) if table.filter.is_some() => {
            return Err(Error::invalid(
                "a [[nodes]] table with a `count` has no columns",
                "leave `where` out",
            ));
        }
        (Some(path), None) => path.display().to_string(),
        (None, Some(count)) => {
            let mut files = table.features.iter().flatten().flat_map(|feature| &feature.files);
            let from = files.next().map_or(String::new(), |file| format!(" ({})", file.display()));
            format!(
                "the list of {count} {} nodes{from}",
                table.node_type.as_deref().unwrap_or("numbered")
            )
        }
        _ => {
            return Err(Error::invalid(
                "a [[nodes]] table must say where its ids are",
                "give it either `paths` or `count`",
            ));
        }
    })
}

/// A name that is safe in a file's name and in DGL's keys: other characters become `_`.
pub fn plain(name: &str) -> String {
    let is_plain = |letter: &char| letter.is_alphanumeric() || "_-".contains(*letter);
    let letters = name.trim().chars().take(50);
    letters.map(|letter| Some(letter).filter(is_plain).unwrap_or('_')).collect()
}

pub fn is_plain(name: &str) -> bool {
    !name.is_empty() && plain(name) == name
}

fn require_plain(name: &str) -> Result<()> {
    if is_plain(name) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("{name:?} cannot name a type"),
        "use from 1 to 50 letters, digits, `_` and `-`",
    ))
}
