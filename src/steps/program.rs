//! A job with steps, checked from end to end. Making one reads the start of each file, no more.

use std::collections::BTreeSet;
use std::path::Path;

use super::catalog::Step;
use super::require::{Checked, Fault, fault, plain};
use super::{Effect, Reads};
use crate::Error;
use crate::Result;
use crate::formats::{Input, STDIN};
use crate::graph::Domain;
use crate::plan::file::Origin;
use crate::plan::outline::{Outline, Outlined};
use crate::plan::{Intake, Nodes, Plan, Recipe, Stored};
use crate::store::{Graph, Manifest, REMOVED};
use crate::worker::Shape;

/// The readers' advice names flags, which are for the job's own input.
const AS_KEYS: &str = "a step takes its options as keys, as in `{ paths = [\"file.csv\"], header = true }`, with `id` for a list's column";

const RENUMBERING: &str = "the updated graph's nodes get new numbers; to have a map from the old ones, run `compact --renumber` first";

/// What to compute.
pub struct Program {
    pub start: Start,
    /// The tables of nodes that it adds to a built graph.
    pub attached: Option<Plan>,
    pub steps: Vec<PlannedStep>,
    /// Of its last graph.
    pub outline: Outline,
    /// Reshaping needs one range of numbers in each part, which an updated graph has not.
    pub renumbers_first: bool,
    /// The most that any of its graphs has.
    pub shape: Shape,
}

/// Where the first step's graph comes from.
pub enum Start {
    Build(Box<Plan>),
    Graph(Box<Graph>),
}

pub struct PlannedStep {
    pub step: Step,
    /// What messages call it.
    pub name: String,
    /// How to read its files, if it names any.
    pub table: Option<Plan>,
    /// The built graph that it names.
    pub other: Option<Graph>,
}

impl Program {
    /// One without steps, which builds the `recipe` unless it starts `from` a built graph.
    pub fn new(recipe: &Recipe, from: Option<&Path>, intake: Intake) -> Result<Program> {
        let start = match from {
            None => Start::Build(Box::new(Plan::new(recipe, intake)?)),
            Some(folder) => Start::Graph(Box::new(Graph::open(folder)?)),
        };
        let mut outline = match &start {
            Start::Build(plan) => Outline::of_plan(plan),
            Start::Graph(graph) => Outline::of_manifest(graph.manifest()),
        };
        let has_tables = from.is_some() && !(recipe.nodes.is_empty() && recipe.masks.is_empty());
        let attached =
            has_tables.then(|| plan_attached(recipe, &mut outline, intake)).transpose()?;
        let shape = Shape::of_outline(&outline);
        Ok(Program { start, attached, steps: Vec::new(), outline, renumbers_first: false, shape })
    }

    /// Checks and adds the `steps` of the job file `origin`, whose tables of edges are `own`.
    pub fn add_steps(
        &mut self,
        steps: &[Step],
        origin: &Origin,
        own: &[Input],
        intake: Intake,
    ) -> Result<()> {
        self.renumbers_first = steps.iter().any(|step| step.describe().effect.reshapes())
            && matches!(&self.start, Start::Graph(graph) if !graph.is_in_number_order() || graph.manifest().features.iter().any(|it| it.name == REMOVED));
        for (index, mut step) in steps.iter().cloned().enumerate() {
            let name = format!("step {} ({})", index + 1, step.op());
            let refuse = |Fault { key, problem, help }| Error::BadStep {
                step: name.clone(),
                problem,
                place: origin.quote_step(index, key),
                help,
            };
            check_place(&step, &steps[..index]).map_err(refuse)?;
            check_reads(&mut step, self.renumbers_first).map_err(refuse)?;
            let table = step.reads().table(&self.outline, own).map_err(refuse)?;
            let table = table.map(|table| table.plan(&self.outline, intake));
            let table = table.transpose().map_err(|error| blame(&name, error))?;
            let other = step.stored_graph().map(Graph::open).transpose()?;
            let stored = other.as_ref().map(|other| Outline::of_manifest(other.manifest()));
            let read = stored.or(table.as_ref().map(Outline::of_plan));
            step.operation().check(&mut self.outline, read.as_ref()).map_err(refuse)?;
            self.shape = self.shape.or(Shape::of_outline(&self.outline));
            self.steps.push(PlannedStep { step, name, table, other });
        }
        Ok(())
    }

    /// The plan of the graph that it starts by building.
    pub fn build(&self) -> Option<&Plan> {
        match &self.start {
            Start::Build(plan) => Some(plan),
            Start::Graph(_) => None,
        }
    }

    /// How it reads each of its tables.
    pub fn plans(&self) -> impl Iterator<Item = &Plan> {
        self.build().into_iter().chain(&self.attached).chain(self.tables().map(|(_, plan)| plan))
    }

    /// The built graphs that it reads.
    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        let first = if let Start::Graph(graph) = &self.start { Some(&**graph) } else { None };
        first.into_iter().chain(self.steps.iter().filter_map(|step| step.other.as_ref()))
    }

    /// About how many edges it reads.
    pub fn estimated_rows(&self) -> u64 {
        let read = self.plans().map(|plan| plan.sources.estimated_rows());
        read.chain(self.graphs().map(|graph| graph.manifest().num_edges))
            .fold(0, u64::saturating_add)
    }

    pub fn warnings(&self) -> Vec<String> {
        let own =
            self.build().into_iter().chain(&self.attached).flat_map(|plan| plan.sources.warnings());
        let of_steps = self.tables().flat_map(|(step, plan)| {
            plan.sources
                .warnings()
                .into_iter()
                .map(move |warning| format!("{step}: {warning}; {AS_KEYS}"))
        });
        let is_unasked = self.renumbers_first
            && !self.steps.iter().any(|it| it.step.describe().effect == Effect::Repartitions);
        own.chain(of_steps).chain(is_unasked.then(|| RENUMBERING.into())).collect()
    }

    /// The columns that it reads edges and pairs from, in words.
    pub fn columns(&self) -> String {
        let own = self.build().map_or("those of the built graph".into(), |it| it.sources.columns());
        let of_edges = self.tables().filter(|(_, plan)| !plan.schema.edge_tables.is_empty());
        of_edges
            .fold(own, |all, (step, plan)| format!("{all}; in {step}: {}", plan.sources.columns()))
    }

    fn tables(&self) -> impl Iterator<Item = (&str, &Plan)> {
        self.steps.iter().filter_map(|step| Some((&step.name[..], step.table.as_ref()?)))
    }
}

impl PlannedStep {
    /// Checks it again, once the lengths of all vectors are known.
    pub(super) fn check_against(&self, graph: &Manifest) -> Result<()> {
        let stored = self.other.as_ref().map(|other| Outline::of_manifest(other.manifest()));
        let read = stored.or(self.table.as_ref().map(Outline::of_plan));
        let checked = self.step.operation().check(&mut Outline::of_manifest(graph), read.as_ref());
        checked.map_err(|Fault { problem, help, .. }| Error::StepFailed {
            step: self.name.clone(),
            problem,
            help,
        })
    }
}

/// Opens the tables of nodes that a `recipe` adds to a built graph, and adds them to its `outline`.
fn plan_attached(recipe: &Recipe, outline: &mut Outline, intake: Intake) -> Result<Plan> {
    let plan = Plan::with_node_types(
        &Recipe { has_no_edges: true, ..recipe.clone() },
        intake,
        &outline.node_types,
    )?;
    let added = Outline::of_plan(&plan);
    if added.node_types != outline.node_types {
        return Err(Error::invalid(
            "a table has a node type that the built graph lacks",
            "`inspect` lists its types",
        ));
    }
    for new in &added.features {
        let tables = plan
            .schema
            .node_tables
            .iter()
            .filter(|table| usize::from(table.node_type) == new.owner);
        let replaces = tables.clone().any(|table| table.stored == Stored::Replace);
        let is_its = |it: &Outlined| (it.domain, it.owner) == (new.domain, new.owner);
        outline.features.retain(|it| !(replaces && is_its(it) && it.name == new.name));
        if outline
            .features
            .iter()
            .any(|it| is_its(it) && it.name.to_lowercase() == new.name.to_lowercase())
        {
            let help = "rename it, list the `features` to add, or set `stored = \"replace\"` in the [[nodes]] table";
            return Err(Error::invalid(
                format!("the built graph has a feature {} already", new.name),
                help,
            ));
        }
    }
    outline.features.extend(added.features);
    outline.has_open_lengths = added.has_open_lengths;
    Ok(plan)
}

/// Checks some `nodes` of a graph that no step chooses, and opens their files, if they have any.
pub fn plan_nodes(nodes: &Nodes, outline: &Outline, intake: Intake) -> Result<Option<Plan>> {
    let refuse = |Fault { problem, help, .. }| Error::Invalid { problem, help };
    outline.nodes(&Nodes { filter: None, ..nodes.clone() }).map_err(refuse)?;
    let named = nodes.node_type.as_ref().map(|name| outline.node_type("nodes", Some(name)));
    let types = named
        .transpose()
        .map_err(refuse)?
        .map_or(outline.all(Domain::Node), |at| BTreeSet::from([at]));
    nodes.filter.as_ref().map(|it| outline.filters(it, Domain::Node, &types)).transpose()?;
    let table = Reads::Nodes(&mut nodes.clone()).table(outline, &[]).map_err(refuse)?;
    table.map(|table| table.plan(outline, intake)).transpose()
}

/// Puts the name of a `step` on a failure of its own, or of its files.
pub(super) fn blame(step: &str, error: Error) -> Error {
    let (problem, help) = match error {
        Error::StepFailed { problem, help, .. } => (problem, help),
        Error::Input(error) => {
            let help = error.help().into_iter().chain([AS_KEYS.into()]).collect::<Vec<_>>();
            (error.to_string(), help.join("; "))
        }
        other => return other,
    };
    Error::StepFailed { step: step.into(), problem, help }
}

/// Checks a step against those `before` it.
fn check_place(step: &Step, before: &[Step]) -> Checked {
    let pinned = before.iter().find(|step| step.describe().effect == Effect::WritesNumbers);
    if let Some(op) = pinned.filter(|_| step.describe().effect.reshapes()).map(Step::op) {
        let problem = format!("it would change the numbers that the earlier {op} are written in");
        return fault("op", problem, "put it before them");
    }
    let Some(name) = step.result() else { return Ok(()) };
    let taken: BTreeSet<_> =
        before.iter().filter_map(Step::result).map(str::to_lowercase).collect();
    if taken.contains(&name.to_lowercase()) {
        return fault(
            "name",
            format!("an earlier step's result is named {name}"),
            "set another `name`",
        );
    }
    plain("name", name)
}

/// Refuses standard input; and nodes that are chosen by number, if the graph `is_renumbered`.
fn check_reads(step: &mut Step, is_renumbered: bool) -> Checked {
    let has_range = matches!(step.reads(), Reads::Nodes(nodes) if nodes.range.is_some());
    let by_number = step.describe().by_number.or(has_range.then_some("nodes"));
    if let Some(key) = by_number.filter(|_| is_renumbered) {
        let problem =
            "it chooses nodes by number, but reshaping an updated graph renumbers them first";
        fault(key, problem, "list their ids, or run `compact --renumber` and use the new numbers")
    } else if step.paths_mut().iter().any(|path| path.as_os_str() == STDIN) {
        fault("op", "a step cannot read standard input", "save it to a file")
    } else {
        Ok(())
    }
}
