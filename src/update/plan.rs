//! Changes, checked against their files and against the graph.
//!
//! The removals and the additions are each read as a job is, with the graph's own options.

use std::collections::BTreeSet;

use super::recall;
use super::stored_types::adopt_stored_types;
use crate::formats::{Condition, Input};
use crate::graph::{Domain, EdgeType};
use crate::plan::outline::Outline;
use crate::plan::{
    Changes, GraphOptions, Intake, Missing, NodeTable, Nodes, Partition, Plan, Purpose, Recipe,
    Stored, WEIGHT,
};
use crate::steps::catalog::Step;
use crate::steps::plan_nodes;
use crate::store::{Graph, Manifest, StoredFeature};
use crate::{Error, Result};

const MAX_KEY_BYTES: usize = 200;

/// What to change. Making one reads the start of each file, and nothing else.
pub struct UpdatePlan {
    pub graph: Graph,
    pub key: Option<String>,
    pub removals: Option<Plan>,
    /// Conditions on stored edges that are to go, each with the types that it is for.
    pub expiries: Vec<(Condition, BTreeSet<usize>)>,
    /// Each with how to read its files, if it has any.
    pub removed_nodes: Vec<(Nodes, Option<Plan>)>,
    pub additions: Option<Plan>,
    /// One for each table that replaces the features of stored nodes.
    pub refreshes: Vec<Plan>,
    pub missing: Missing,
    /// The last file of a followed folder that the changes are from.
    pub followed: Option<String>,
    doubts: Vec<String>,
}

impl UpdatePlan {
    pub fn new(
        graph: Graph,
        changes: &Changes,
        followed: Option<String>,
        intake: Intake,
    ) -> Result<UpdatePlan> {
        let mut plan = UpdatePlan {
            graph,
            key: changes.key.clone(),
            removals: None,
            expiries: Vec::new(),
            removed_nodes: Vec::new(),
            additions: None,
            refreshes: Vec::new(),
            missing: changes.missing,
            followed,
            doubts: Vec::new(),
        };
        // The files of an update that is done may be long gone.
        if !plan.is_repeat() {
            plan.check(changes)?;
            plan.open(changes, intake).map_err(|error| changes.origin.place(error))?;
        }
        Ok(plan)
    }

    /// Whether the graph holds it already.
    pub fn is_repeat(&self) -> bool {
        self.key.as_ref().is_some_and(|key| self.graph.manifest().keys.contains_key(key))
    }

    fn check(&self, changes: &Changes) -> Result<()> {
        require_updatable(&self.graph)?;
        let refreshes = changes.nodes.iter().any(|table| table.stored == Stored::Replace);
        let removes = !(changes.remove.is_empty() && changes.remove_nodes.is_empty());
        let is_of_nodes =
            !changes.nodes.is_empty() || !changes.masks.is_empty() || changes.assignment.is_some();
        let (problem, help) = match changes.add.is_empty() && !refreshes {
            _ if self
                .key
                .as_ref()
                .is_some_and(|key| key.trim().is_empty() || key.len() > MAX_KEY_BYTES) =>
            {
                (
                    "the update's key is empty, or has over 200 bytes",
                    "give it a short name, such as its day",
                )
            }
            true if !removes && self.followed.is_none() => (
                "the update has no edges to add or remove",
                "pass `--add FILE`, `--remove FILE` or both; or `--node-table FILE --stored replace` for stored nodes",
            ),
            true if is_of_nodes => (
                "the update describes new nodes, but adds no edges",
                "pass `--add FILE` too, which may be empty; or `--stored replace` for stored nodes",
            ),
            _ if changes
                .remove_nodes
                .iter()
                .any(|it| *it == Nodes { node_type: it.node_type.clone(), ..Nodes::default() }) =>
            {
                (
                    "the update does not say which nodes to remove",
                    "give [[remove-nodes]] `paths`, `ids` or a `where`",
                )
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(problem, help))
    }

    fn open(&mut self, changes: &Changes, intake: Intake) -> Result<()> {
        let graph = &self.graph;
        let manifest = graph.manifest();
        let outline = Outline::of_manifest(manifest);
        let (expiries, removals): (Vec<_>, Vec<_>) =
            changes.remove.iter().partition(|it| it.paths.is_empty() && it.filter.is_some());
        for table in expiries {
            self.expiries.extend(plan_expiry(manifest, &outline, table, &mut self.doubts)?);
        }
        self.removals = (!removals.is_empty())
            .then(|| plan_removals(graph, &removals, intake, &mut self.doubts))
            .transpose()?;
        for nodes in &changes.remove_nodes {
            self.removed_nodes.push((nodes.clone(), plan_nodes(nodes, &outline, intake)?));
        }
        let recalled = |table| recall::node_table(manifest, table, intake, &mut self.doubts);
        let nodes = Vec::from_iter(changes.nodes.iter().map(recalled));
        for table in nodes.iter().filter(|table| table.stored == Stored::Replace) {
            self.refreshes.push(plan_refresh(graph, table, changes.missing, intake)?);
        }
        if !(changes.add.is_empty() && nodes.is_empty()) {
            self.additions = Some(plan_additions(graph, changes, nodes, intake, &mut self.doubts)?);
        }
        Ok(())
    }

    /// How it reads each of its tables.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        let of_nodes = self.removed_nodes.iter().flat_map(|(_, plan)| plan);
        self.removals.iter().chain(&self.additions).chain(of_nodes).chain(&self.refreshes)
    }

    /// What was ambiguous at the start of its files.
    pub fn warnings(&self) -> Vec<String> {
        let read_once = self.plans().take(self.plans().count() - self.refreshes.len());
        read_once.flat_map(|plan| plan.sources.warnings()).chain(self.doubts.clone()).collect()
    }
}

/// What a step makes of a graph depends on the whole input, so changed edges would not give what the
/// job would.
pub fn require_updatable(graph: &Graph) -> Result<()> {
    let Some(step) = graph.manifest().steps.iter().find(|step| !Step::only_reads(&step.op)) else {
        return Ok(());
    };
    Err(Error::invalid(
        format!(
            "{} cannot be updated: it has been through the step `{}`, which changes would bypass",
            graph.folder().display(),
            step.op
        ),
        "keep a graph that is built without such steps up to date, or run the job again",
    ))
}

/// Without a type, a condition is for the edges that have all that it reads.
fn plan_expiry(
    manifest: &Manifest,
    outline: &Outline,
    table: &Input,
    doubts: &mut Vec<String>,
) -> Result<Option<(Condition, BTreeSet<usize>)>> {
    let Some(condition) = &table.filter else { return Ok(None) };
    let named = Vec::from_iter(table.edge_type.iter().map(EdgeType::to_string));
    let mut types = EdgeType::choose(&manifest.edge_types, &named).map_err(|name| {
        Error::invalid(
            format!("the graph has no edges of the type {name}"),
            "`inspect` lists the types",
        )
    })?;
    let reverses = manifest.reverse_types();
    types.extend(Vec::from_iter(
        types.iter().filter(|_| manifest.options.undirected).map(|&at| reverses[at].0),
    ));
    outline.filters(condition, Domain::Edge, &types)?;
    for name in condition.columns().filter(|&name| name != WEIGHT) {
        let own =
            || manifest.features.iter().filter(|it| it.domain == Domain::Edge && it.name == name);
        types.retain(|&at| own().any(|it| it.covers(Domain::Edge, at)));
        if own().any(|it| it.coding.as_ref().is_some_and(|coding| coding.transform.is_some())) {
            doubts.push(format!(
                "`where` compares {name} as it is stored, which is after its transform"
            ));
        }
        let is_of_first_row = |it: &StoredFeature| {
            it.time.is_some() && it.coding.as_ref().is_none_or(|coding| coding.duplicates.is_none())
        };
        if manifest.accounting.edges_merged > 0 && own().any(is_of_first_row) {
            doubts.push(format!(
                "edges have been merged, and {name} is that of each one's first row; to go by the latest, build with `duplicates = \"max\"` for it"
            ));
        }
    }
    Ok(Some((condition.clone(), types)))
}

fn plan_removals(
    graph: &Graph,
    tables: &[&Input],
    intake: Intake,
    doubts: &mut Vec<String>,
) -> Result<Plan> {
    let pairs = |table: &&Input| {
        let table = Input { features: Vec::new(), nodes: None, ..unweighted(table) };
        unweighted(&recall::edge_columns(graph.manifest(), &table, intake, doubts))
    };
    let mut recipe = recipe_of(graph, tables.iter().map(pairs).collect())?;
    (recipe.graph.drop_self_loops, recipe.output.edge_ids) = (false, false);
    open(graph, &recipe, intake)
}

fn plan_additions(
    graph: &Graph,
    changes: &Changes,
    nodes: Vec<NodeTable>,
    intake: Intake,
    doubts: &mut Vec<String>,
) -> Result<Plan> {
    let manifest = graph.manifest();
    let weight_type = manifest.given_weight_type();
    if weight_type.is_none() && changes.add.iter().any(|table| table.weight.is_some()) {
        return Err(Error::invalid("the graph takes no weights", "leave `--weight` out"));
    }
    let rule = manifest.options.partition;
    if matches!(rule, Partition::Hash | Partition::Range) && changes.assignment.is_some() {
        return Err(Error::invalid(
            "the graph's rule leaves no choice of a new node's part",
            "leave `--assignment` out",
        ));
    }
    let weighted = |table: &Input| match (
        recall::edge_columns(manifest, table, intake, doubts),
        weight_type,
    ) {
        (table, Some(_)) => Input { weight_type, ..table },
        (table, None) => unweighted(&table),
    };
    let mut recipe = recipe_of(graph, changes.add.iter().map(weighted).collect())?;
    (recipe.nodes, recipe.masks) = (nodes, recall::node_masks(manifest, &changes.masks));
    recipe.output.assignment = changes.assignment.clone();
    if changes.missing == Missing::Zero {
        recipe.nodes.iter_mut().for_each(|table| table.missing = Missing::Zero);
    }
    let tables = if recipe.edges.is_empty() {
        vec![&mut recipe.input]
    } else {
        recipe.edges.iter_mut().collect()
    };
    for table in tables.into_iter().filter(|table| !table.paths.is_empty()) {
        recipe.masks.extend(recall::edge_features(manifest, table, changes, intake, doubts)?);
    }
    let mut plan = open(graph, &recipe, intake)?;
    if plan.weight_type != manifest.weight_type && plan.sources.estimated_rows() > 0 {
        return Err(Error::invalid(
            "the graph has weights, but the edges to add have none",
            "name their column with `--weight`",
        ));
    }
    // Every rule but the hash is applied by the update, so to the numbering it is an assignment.
    plan.partition = if rule == Partition::Hash { rule } else { Partition::Assignment };
    plan.schema.rows_before = manifest.accounting.rows_read;
    adopt_stored_types(manifest, &mut plan)?;
    Ok(plan)
}

fn plan_refresh(
    graph: &Graph,
    table: &NodeTable,
    missing: Missing,
    intake: Intake,
) -> Result<Plan> {
    let mut recipe = recipe_of(graph, Vec::new())?;
    recipe.nodes.push(NodeTable {
        missing: if missing == Missing::Zero { missing } else { table.missing },
        ..table.clone()
    });
    recipe.masks = recall::node_masks(graph.manifest(), &[]);
    recipe.masks.retain(|masks| !masks.columns().is_empty());
    let mut plan = open(graph, &recipe, intake)?;
    adopt_stored_types(graph.manifest(), &mut plan)?;
    plan.schema.node_tables[0].purpose = Purpose::Refresh;
    Ok(plan)
}

fn unweighted(table: &Input) -> Input {
    Input { no_weights: true, weight: None, weight_type: None, ..table.clone() }
}

/// A recipe that reads `tables` as the graph's own job would have.
fn recipe_of(graph: &Graph, mut tables: Vec<Input>) -> Result<Recipe> {
    let manifest = graph.manifest();
    let mut recipe = Recipe::default();
    let options = &manifest.options;
    recipe.graph = GraphOptions {
        undirected: options.undirected,
        drop_self_loops: options.drop_self_loops,
        duplicates: options.duplicates,
        order: options.order,
        ..GraphOptions::default()
    };
    (recipe.output.parts, recipe.output.edge_ids) = (manifest.parts.len(), options.edge_ids);
    recipe.earlier = Some(manifest.earlier_features());
    recipe.has_no_edges = tables.is_empty();
    if !manifest.node_types.is_empty() || tables.is_empty() {
        for table in tables.iter_mut().filter(|table| table.edge_type.is_none()) {
            table.edge_type = Some(implied_type(manifest, table.relation.is_some())?);
        }
        recipe.edges = tables;
    } else if let [Input { edge_type: None, relation: None, .. }] = tables[..] {
        recipe.input = tables.remove(0);
    } else {
        return Err(Error::invalid(
            "the graph has no types, but the changes have some, or several tables",
            "list all files to add in one table without a type, and all to remove in another",
        ));
    }
    Ok(recipe)
}

/// The one type that a table of edges can have, or with a column of relations the one pattern.
fn implied_type(manifest: &Manifest, has_relations: bool) -> Result<EdgeType> {
    let is_reverse = |edge_type: &EdgeType| {
        let reverses = |other: &EdgeType| other != edge_type && other.reversed() == *edge_type;
        manifest.options.undirected
            && edge_type.src != edge_type.dst
            && manifest.edge_types.iter().any(reverses)
    };
    let mut types: Vec<_> =
        manifest.edge_types.iter().filter(|of| !is_reverse(of)).cloned().collect();
    if has_relations {
        types.iter_mut().for_each(|of| of.relation = EdgeType::ANY.into());
        types.dedup();
    }
    match &types[..] {
        [only] => Ok(only.clone()),
        _ => Err(Error::invalid(
            "the changes do not say which of the graph's edge types they have",
            "pass `--type SOURCE:RELATION:TARGET`, or `--relation COLUMN`; `inspect` lists the types",
        )),
    }
}

fn open(graph: &Graph, recipe: &Recipe, intake: Intake) -> Result<Plan> {
    let known = &graph.manifest().node_types;
    let plan = Plan::with_node_types(recipe, intake, known)?;
    let names_sources = recipe.edge_inputs().iter().any(|table| table.src.is_some());
    if let Some(feed) = plan.sources.feed()?.filter(|_| !names_sources) {
        return Err(Error::invalid(
            format!("the rows of {} start with `+` or `-`, which `update` ignores", feed.display()),
            "apply it with `follow DIR - < FILE`, or name its columns with `--src` and `--dst`",
        ));
    }
    match plan.schema.node_types.get(known.len()) {
        None => Ok(plan),
        Some(name) => Err(Error::invalid(
            format!("the graph has no node type {name}, and an update cannot add one"),
            format!("choose from {}, or build the graph again", known.join(", ")),
        )),
    }
}
