//! Opens a job's tables, and checks their types and masks against each other and against their files.

use std::collections::BTreeSet;

use super::{
    EdgeTable, Intake, JoinedTable, Masks, Missing, NodeTable, Purpose, Recipe, Schema, Selection,
    Split, Unmatched, is_plain,
};
use crate::formats::{Feature, Input, Rest, Sources};
use crate::graph::{Domain, Dtype, EdgeType};
use crate::{Error, Result};

/// The most node types in a graph, so that their numbers fit a byte.
const MAX_NODE_TYPES: usize = 256;

/// The most tables in a job, well within what a request for a number can name.
const MAX_TABLES: usize = 1 << 14;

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

fn require_plain(name: &str) -> Result<()> {
    if is_plain(name) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("{name:?} cannot name a type"),
        "use from 1 to 50 letters, digits, `_` and `-`",
    ))
}
