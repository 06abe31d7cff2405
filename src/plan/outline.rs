//! What a graph will hold, as far as that is known before any of its rows is read.

use std::collections::BTreeSet;

use super::{GraphOptions, MASKS, Plan, Purpose, Schema, Subject};
use crate::formats::Field;
use crate::graph::{Domain, Dtype, EdgeType, WeightType};

/// A graph's types and features. Steps are checked against it, and change it as they will the graph.
#[derive(Clone)]
pub struct Outline {
    /// Empty in an untyped graph.
    pub node_types: Vec<String>,
    /// A relation is `*` where a column names them. Empty in an untyped graph.
    pub edge_types: Vec<EdgeType>,
    pub weight_type: Option<WeightType>,
    pub features: Vec<Outlined>,
    pub has_edge_ids: bool,
    pub parts: usize,
    /// About how many files a part has besides its features.
    pub arrays: usize,
    /// What the edges of a union are read under.
    pub rules: GraphOptions,
    /// Some vectors have a place for each class, so their lengths show only when all rows are read.
    pub has_open_lengths: bool,
}

/// A feature of one node type or one edge type.
#[derive(Clone, PartialEq)]
pub struct Outlined {
    pub name: String,
    pub domain: Domain,
    /// That type, by its place in the outline.
    pub owner: usize,
    pub values: Values,
}

/// What a row of a feature is like.
#[derive(Clone, Copy, PartialEq)]
pub struct Values {
    pub dtype: Dtype,
    pub len: u64,
    pub are_labels: bool,
    pub are_times: bool,
}

impl Values {
    pub fn new(dtype: Dtype, len: u64) -> Values {
        Values { dtype, len, are_labels: false, are_times: false }
    }
}

impl Outline {
    /// Of the graph that `plan` builds.
    pub fn of_plan(plan: &Plan) -> Outline {
        let schema = &plan.schema;
        let mut outline = Outline {
            node_types: schema.node_types.clone(),
            edge_types: Vec::new(),
            weight_type: plan.weight_type,
            features: Vec::new(),
            has_edge_ids: plan.edge_ids,
            parts: plan.parts,
            arrays: 1 + plan.layout.len() * (2 + plan.edge_columns()),
            rules: plan.graph.clone(),
            has_open_lengths: false,
        };
        for (index, table) in schema.edge_tables.iter().enumerate() {
            let first = outline.edge_types.len();
            let both_ways = table.edge_type.iter().flat_map(|given| {
                let back = (plan.graph.undirected && given.src != given.dst).then(|| {
                    let relation = if given.is_pattern() { given } else { &given.reversed() };
                    EdgeType::new(&given.dst, &relation.relation, &given.src)
                });
                [given.clone()].into_iter().chain(back)
            });
            outline.edge_types.extend(both_ways);
            for owner in first..outline.edge_types.len().max(1) {
                outline.add_subject(schema, (Domain::Edge, index), owner);
            }
        }
        outline.add_node_features(schema);
        outline
    }

    /// Adds those of a `schema` that has its node types.
    pub fn add_node_features(&mut self, schema: &Schema) {
        for node_type in 0..schema.num_node_types() {
            self.add_subject(schema, (Domain::Node, node_type), node_type);
        }
        for table in &schema.node_tables {
            if let Purpose::Mask(name) = table.purpose {
                self.add(name, Domain::Node, table.node_type.into(), Values::new(Dtype::U8, 1));
            }
        }
    }

    pub fn add(&mut self, name: &str, domain: Domain, owner: usize, values: Values) {
        self.features.push(Outlined { name: name.into(), domain, owner, values });
    }

    /// The places of all node types or all edge types. An untyped graph has one of each.
    pub fn all(&self, domain: Domain) -> BTreeSet<usize> {
        let named = [self.node_types.len(), self.edge_types.len()];
        (0..named[usize::from(domain == Domain::Edge)].max(1)).collect()
    }

    /// The node types at the sources (0) or at the targets (1) of some edge types.
    pub fn ends(&self, edge_types: &BTreeSet<usize>, end: usize) -> BTreeSet<usize> {
        edge_types
            .iter()
            .map(|&at| EdgeType::ends(&self.edge_types, at, &self.node_types)[end])
            .collect()
    }

    /// `nodes`, `user nodes` or `user:buys:item edges`.
    pub fn in_words(&self, domain: Domain, owner: usize) -> String {
        let (name, noun) = match domain {
            Domain::Node => (self.node_types.get(owner).cloned(), "nodes"),
            Domain::Edge => (self.edge_types.get(owner).map(EdgeType::to_string), "edges"),
        };
        name.map_or(noun.into(), |name| format!("{name} {noun}"))
    }

    fn add_subject(&mut self, schema: &Schema, subject @ (domain, _): Subject, owner: usize) {
        let mask = Values::new(Dtype::U8, 1);
        let len = |field: &Field| if field.coding.is_hot() { field.coding.fitted().classes.len().max(2) } else { field.len() } as u64;
        for field in schema.fields(subject) {
            let is_raw = field.coding.transform.is_none();
            self.has_open_lengths |= field.coding.is_hot();
            if field.is_split() {
                MASKS.iter().for_each(|name| self.add(name, domain, owner, mask));
            } else if field.is_stored() {
                let values = Values {
                    dtype: field.stored_dtype,
                    len: len(field),
                    are_labels: field.is_label && is_raw,
                    are_times: field.is_time && is_raw,
                };
                self.add(&field.name, domain, owner, values);
            }
        }
        for (_, name) in schema.split_of(subject).iter().flat_map(|split| split.names()) {
            self.add(name, domain, owner, mask);
        }
        for vector in schema.vectors.iter().filter(|vector| vector.subject == subject) {
            let members =
                schema.fields(subject).filter(|field| vector.members.contains(&field.name));
            self.add(
                &vector.name,
                domain,
                owner,
                Values::new(vector.dtype, members.map(len).sum()),
            );
        }
    }
}
