//! What a step reads besides the graph, and how its files are read.

use std::path::PathBuf;

use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::nodes::Nodes;
use super::require::{Fault, fault};
use crate::formats::{BadRows, Input, Rest, Sources};
use crate::graph::{Column, Domain, EdgeType};
use crate::plan::outline::Outline;
use crate::plan::{
    Duplicates, GraphOptions, Intake, JoinedTable, NodeTable, Order, Plan, Recipe, Schema,
};

/// The keys of a step that name files.
pub enum Reads<'s> {
    Nothing,
    /// `nodes`.
    Nodes(&'s mut Nodes),
    /// `pairs` of nodes.
    Pairs(&'s mut Input),
    /// A `map` of ids, and the `type` of their nodes.
    Map(&'s mut Input, Option<&'s String>),
    /// Another graph: its `input`, or the folder that it is read `from`.
    Graph(&'s mut Input, &'s mut Option<PathBuf>),
}

/// Those files, before they are opened.
pub enum StepFiles {
    /// A list of nodes of the type at this place.
    Nodes(Box<NodeTable>, usize),
    /// Ways to read it, of which the first that finds its columns holds.
    Edges(Vec<Recipe>),
}

/// What the columns of a map are often called.
const MAP_COLUMNS: [[&str; 2]; 2] = [["old", "new"], ["old_id", "new_id"]];

impl<'s> Reads<'s> {
    pub fn paths(self) -> Vec<&'s mut PathBuf> {
        match self {
            Reads::Nothing => Vec::new(),
            Reads::Nodes(nodes) => nodes.paths.iter_mut().collect(),
            Reads::Pairs(input) | Reads::Map(input, _) => input.paths_mut().collect(),
            Reads::Graph(input, from) => input.paths_mut().chain(from).collect(),
        }
    }

    /// Its table, if it has one. `own` are the job's own tables of edges.
    pub fn table(self, outline: &Outline, own: &[Input]) -> Result<Option<StepFiles>, Fault> {
        let (key, given, mut ways) = match self {
            Reads::Nothing => return Ok(None),
            Reads::Nodes(nodes) => return list(nodes, outline),
            Reads::Pairs(pairs) => {
                let way = |pairs| with_ends("pairs", &pairs, outline).map(pairs_recipe);
                (
                    "pairs",
                    &*pairs,
                    Vec::from_iter(spellings(pairs, own, false).into_iter().map(way)),
                )
            }
            Reads::Map(map, node_type) => {
                let name = outline.node_types.get(outline.node_type("type", node_type)?);
                let edge_type = name.map(|name| EdgeType::new(name, "to", name));
                let usual = MAP_COLUMNS.map(|names| {
                    let [src, dst] = names.map(|name| Some(Column::Name(name.into())));
                    Input { src, dst, ..Input::default() }
                });
                let way = |map| {
                    Ok(pairs_recipe(Input { edge_type: edge_type.clone(), relation: None, ..map }))
                };
                let mut ways = spellings(map, &usual, false);
                ways.retain(|way| way.relation == map.relation);
                ("map", &*map, Vec::from_iter(ways.into_iter().map(way)))
            }
            Reads::Graph(input, None) => {
                let ways = spellings(input, own, true).into_iter();
                ("input", &*input, Vec::from_iter(ways.map(|input| other_recipe(input, outline))))
            }
            Reads::Graph(input, Some(_)) if *input == Input::default() => return Ok(None),
            Reads::Graph(..) => {
                return fault("from", "the other graph is given twice", "keep `input` or `from`");
            }
        };
        if given.paths.is_empty() {
            fault(
                key,
                format!("the step needs `{key}`"),
                format!("name a file: `{key} = \"file.csv\"`"),
            )
        } else if given.bad_rows == Some(BadRows::Skip) {
            fault(key, "a step cannot skip bad rows", "build the file first, and export it clean")
        } else if ways.iter().all(Result::is_err) {
            ways.pop().transpose().map(|_| None)
        } else {
            Ok(Some(StepFiles::Edges(ways.into_iter().flatten().collect())))
        }
    }
}

/// Ways to fill in the columns that `given` leaves open, in case its file names them as one of the
/// `models` does, or has a column called `relation`. The last is to leave them open.
fn spellings(given: &Input, models: &[Input], with_weights: bool) -> Vec<Input> {
    let named = |column: &Option<Column>| column.clone().filter(|it| matches!(it, Column::Name(_)));
    let relation = Input { relation: Some(Column::Name("relation".into())), ..Input::default() };
    let mut ways = Vec::new();
    for model in models.iter().chain([&relation]) {
        let mut way = given.clone();
        if (&given.src, &given.dst) == (&None, &None) {
            (way.src, way.dst) = (named(&model.src), named(&model.dst));
        }
        way.weight =
            way.weight.or(named(&model.weight).filter(|_| with_weights && !given.no_weights));
        if given.edge_type.as_ref().is_none_or(EdgeType::is_pattern) {
            ways.push(Input {
                relation: way.relation.clone().or(named(&model.relation)),
                ..way.clone()
            });
        }
        ways.push(way);
    }
    ways.retain(|way| way != given);
    ways.sort_by_key(|way| way.relation.is_none());
    ways.into_iter().chain([given.clone()]).collect()
}

impl StepFiles {
    /// Opens its files, which reads the start of each.
    pub fn plan(&self, outline: &Outline, intake: Intake) -> crate::Result<Plan> {
        let (table, node_type) = match self {
            StepFiles::Edges(ways) => {
                let (last, others) = ways.split_last().expect("there is a way");
                let found = others.iter().find_map(|recipe| Plan::new(recipe, intake).ok());
                return found.map_or_else(|| Plan::new(last, intake), Ok);
            }
            StepFiles::Nodes(table, node_type) => (table, *node_type as u8),
        };
        let rest = if table.id.is_some() { Rest::Ignored } else { Rest::Refused };
        let schema = Schema {
            node_types: outline.node_types.clone(),
            node_tables: vec![JoinedTable::of_ids(node_type)],
            ..Schema::default()
        };
        let mut plan = Plan::bare(schema, Sources::open(&[table.input(rest)], intake.pipes)?);
        plan.graph.order = LIST_ORDER;
        Ok(plan)
    }
}

/// Under this order a run's local numbers have no gaps, so its ids fit in memory beside them.
const LIST_ORDER: Order = Order::FirstSeen;

fn list(nodes: &Nodes, outline: &Outline) -> Result<Option<StepFiles>, Fault> {
    if nodes.paths.is_empty() {
        return Ok(None);
    }
    let Nodes { node_type, id, header, delimiter, encoding, .. } = nodes.clone();
    let place = outline.node_type("nodes", node_type.as_ref())?;
    let table =
        NodeTable { node_type, id, header, delimiter, encoding, ..NodeTable::new(&nodes.paths) };
    Ok(Some(StepFiles::Nodes(Box::new(table), place)))
}

fn pairs_recipe(pairs: Input) -> Recipe {
    let input = Input { no_weights: true, weight: None, features: Vec::new(), ..pairs };
    let mut recipe = Recipe { input, ..Recipe::default() };
    recipe.graph.order = LIST_ORDER;
    recipe
}

/// Every row of the other graph stays an edge until it merges with this one's, in input order.
fn other_recipe(mut input: Input, outline: &Outline) -> Result<Recipe, Fault> {
    let rules = &outline.rules;
    if outline.node_types.is_empty() && input.relation.is_some() {
        return fault(
            "input",
            "the other edges have relations, and the graph has none",
            "leave `relation` out",
        );
    }
    if let ([only], None, None) = (&outline.edge_types[..], &input.edge_type, &input.relation) {
        input.edge_type = Some(only.clone()).filter(|only| !only.is_pattern());
    }
    let bipartite = rules.bipartite && input.edge_type.is_none();
    if !bipartite
        && input.edge_type.is_none()
        && input.relation.is_none()
        && !outline.node_types.is_empty()
    {
        return fault(
            "input",
            "the other edges have no type",
            "give `input` a `type`, or a `relation` column",
        );
    }
    let duplicates =
        if rules.duplicates == Duplicates::Count { rules.duplicates } else { Duplicates::Keep };
    input.weight_type =
        input.weight_type.or(outline.weight_type.filter(|_| duplicates == Duplicates::Keep));
    let mut recipe = Recipe { input, ..Recipe::default() };
    recipe.graph = GraphOptions { bipartite, duplicates, ..rules.clone() };
    recipe.output.edge_ids = outline.has_edge_ids;
    Ok(recipe)
}

/// `pairs` with a type that says which id spaces its two columns are of.
fn with_ends(key: &'static str, pairs: &Input, outline: &Outline) -> Result<Input, Fault> {
    let mut all = outline.all(Domain::Edge);
    all.retain(|&at| {
        !outline.edge_types.get(at).is_some_and(|it| it.relation.starts_with(EdgeType::REVERSED))
    });
    let edge_type =
        match (&pairs.edge_type, [0, 1].map(|end| Vec::from_iter(outline.ends(&all, end)))) {
            (Some(given), _) if given.is_pattern() => {
                [&given.src, &given.dst]
                    .into_iter()
                    .try_for_each(|end| outline.node_type(key, Some(end)).map(drop))?;
                Some(given.clone())
            }
            (Some(given), _) => {
                outline.edge_types(key, &[given.to_string()]).map(|_| Some(given.clone()))?
            }
            (None, _) if outline.node_types.is_empty() && pairs.relation.is_some() => {
                return fault(
                    key,
                    "the pairs have relations, and the graph has none",
                    "leave `relation` out",
                );
            }
            (None, _) if outline.node_types.is_empty() => None,
            (None, [src, dst]) if src.len() == 1 && dst.len() == 1 => {
                let relation = if pairs.relation.is_some() { EdgeType::ANY } else { "to" };
                Some(EdgeType::new(
                    &outline.node_types[src[0]],
                    relation,
                    &outline.node_types[dst[0]],
                ))
            }
            (None, _) => {
                let help = format!(
                    "give them one: `{key} = {{ paths = [...], type = \"{}\" }}`",
                    outline.edge_types[0]
                );
                return fault(key, "the pairs do not say their type", help);
            }
        };
    Ok(Input { edge_type, ..pairs.clone() })
}

/// Reads a table that has `paths`, or just a path, or a list of them.
pub fn paths_or_table<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<T, D::Error> {
    let table = match Value::deserialize(deserializer)? {
        Value::String(path) => json!({ "paths": [path] }),
        Value::Array(ids) if ids.iter().any(Value::is_number) => {
            return Err(D::Error::custom(
                "expected the path of a file that lists the ids, or `{ ids = [...] }`",
            ));
        }
        Value::Array(paths) => json!({ "paths": paths }),
        table => table,
    };
    T::deserialize(table).map_err(D::Error::custom)
}

/// The schema of what [`paths_or_table`] reads.
pub fn paths_or<T: JsonSchema>(generator: &mut SchemaGenerator) -> schemars::Schema {
    let [path, paths] = [String::json_schema(generator), Vec::<String>::json_schema(generator)];
    json_schema!({ "anyOf": [path, paths, generator.subschema_for::<T>()] })
}
