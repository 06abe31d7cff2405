//! `--dry-run`: the plan, the first rows as parsed, and estimates. Nothing is written.

use std::collections::BTreeSet;
use std::path::Path;

use bytesize::ByteSize;

use super::outcome::Outcome;
use super::{note, text};
use crate::cluster::{CancelToken, Seat};
use crate::engine::{Resources, copy_pipes, rehearse, spill_folder};
use crate::error::IoContext;
use crate::formats::{Reading, Rejected, Room, Share};
use crate::graph::{Batch, Direction, Id, Ids, Number};
use crate::plan::{Partition, Plan};
use crate::steps::Start;
use crate::store::{Arrays, IndexType, Options};
use crate::{Config, Error, Job, Result, Runner};

const ROWS_SHOWN: usize = 5;

pub fn describe(job: &Job, config: &Config) -> Result<Outcome> {
    let mut job = job.expanded()?;
    let output =
        job.output.path.as_ref().map_or("not named yet".into(), |path| path.display().to_string());
    // Any free place will do for the checks.
    let unnamed = job.output.path.is_none().then(tempfile::tempdir).transpose();
    let unnamed = unnamed.cannot("write in", std::env::temp_dir())?;
    job.output.path = job.output.path.or(unnamed.as_ref().map(|folder| folder.path().join("out")));
    let copies = (!job.pipes().is_empty()).then(tempfile::tempdir).transpose();
    let copies = copies.cannot("write in", std::env::temp_dir())?;
    let place = |name: &str| Ok(copies.as_ref().expect("there are pipes").path().join(name));
    let pipes = copy_pipes(job.pipes(), place, &CancelToken::default())?;
    let (_, seat) = Runner::new().place(config)?;
    let (program, resources) = rehearse(&job, config, seat, &pipes)?;
    program.warnings().iter().for_each(|warning| note("warning", warning));

    let spill =
        spill_folder(config, if unnamed.is_some() { Path::new("out") } else { job.check()? })?;
    let room = Room::new(resources.budget.reader_bytes, spill);
    let mut fields = match &program.start {
        Start::Build(plan) => {
            build(plan, program.columns(), &output, &room.folder, seat, &resources)
        }
        Start::Graph(graph) => {
            vec![("from", text::size_of_graph(graph.manifest())), ("output", output)]
        }
    };
    fields.extend(program.steps.iter().map(|planned| {
        let result =
            planned.step.result().map_or(String::new(), |name| format!(" -> results/{name}"));
        let exchanges = planned.step.describe().exchanges;
        ("step", format!("{} (exchanges {exchanges}){result}", planned.step.op()))
    }));
    fields.extend(
        job.exports.iter().map(|export| {
            ("export", format!("{}: {}", export.path.display(), text::name(export.to)))
        }),
    );
    let fallback = resources.device_fallback.map_or(String::new(), |why| format!(" ({why})"));
    let workers = resources.devices.len();
    let names = BTreeSet::from_iter(resources.devices.iter().map(|device| device.name()));
    let device = Vec::from_iter(names).join(", ");
    fields.push(("workers", format!("{} x {workers} on {device}{fallback}", seat.processes)));
    let rows = program.build().map(|plan| first_rows(plan, &room)).transpose()?;
    let mut outcome = Outcome::of_fields(&fields);
    if let Some(rows) = rows {
        outcome.text += &format!("\nfirst rows\n{rows}");
        outcome.json["first_rows"] = rows.lines().map(str::trim).collect();
    }
    Ok(outcome)
}

/// What building the first graph takes.
fn build(
    plan: &Plan,
    columns: String,
    output: &str,
    spill: &Path,
    seat: Seat,
    resources: &Resources,
) -> Vec<(&'static str, String)> {
    let rows = plan.sources.estimated_rows();
    let (held, stored) = estimate(plan, rows);
    let spill =
        match (held / seat.processes as u64).saturating_sub(resources.budget.resident_bytes()) {
            0 => "no edges spill".into(),
            bytes => format!("about {} spills to {}", ByteSize(bytes), spill.display()),
        };
    let switches = [
        (plan.graph.bipartite, "bipartite, "),
        (plan.graph.undirected, "undirected, "),
        (plan.graph.drop_self_loops, "no self loops, "),
    ];
    let switches: String =
        switches.into_iter().filter_map(|(on, name)| on.then_some(name)).collect();
    let layout: Vec<_> = plan.layout.iter().map(text::name).collect();
    let locality = if plan.partition == Partition::Locality { "partition, " } else { "" };
    let mut fields = vec![
        (
            "input",
            format!(
                "{} of {}, about {}",
                text::count(plan.sources.files().len() as u64, "file"),
                ByteSize(plan.sources.total_bytes()),
                text::count(rows, "row")
            ),
        ),
        ("columns", columns),
        (
            "graph",
            format!(
                "{switches}duplicates: {}, order: {}, weights: {}",
                text::name(plan.graph.duplicates),
                text::name(plan.graph.order),
                text::name(plan.weight_type)
            ),
        ),
        (
            "output",
            format!(
                "{output}: {} by {}, as {}",
                text::count(plan.parts as u64, "part"),
                text::name(plan.partition),
                layout.join(", ")
            ),
        ),
        (
            "stages",
            format!(
                "read, number (exchanges ids), {locality}exchange (edges), sort, write, commit"
            ),
        ),
        (
            "memory",
            format!(
                "about {} of edges, besides the ids; each process may use {}",
                ByteSize(held),
                ByteSize(resources.budget.limit)
            ),
        ),
        (
            "disk",
            format!(
                "at most about {} of edges, besides ids and features; {spill}",
                ByteSize(stored)
            ),
        ),
    ];
    let types = plan.schema.edge_tables.iter().filter_map(|table| table.edge_type.as_ref());
    fields.extend(types.map(|edge_type| ("type", edge_type.to_string())));
    fields.extend(
        plan.schema
            .features()
            .flat_map(|files| &files.fields)
            .filter(|it| it.is_stored() || it.is_split())
            .map(|field| {
                let values = if let Some(transform) = field.coding.transform {
                    text::name(transform)
                } else if field.is_label {
                    "labels".into()
                } else if field.is_time {
                    "times".into()
                } else {
                    format!("{} x {}", field.len(), field.dtype)
                };
                (
                    "feature",
                    format!("{}: {values}, {} a row", field.name, ByteSize(field.bytes() as u64)),
                )
            }),
    );
    fields
}

/// The bytes that the edges take on their way, and when stored if none merge.
fn estimate(plan: &Plan, rows: u64) -> (u64, u64) {
    let edges = rows.saturating_mul(if plan.graph.undirected { 2 } else { 1 });
    let directions = Direction::all_of(&plan.layout);
    let arrays = directions.iter().map(|&direction| {
        Arrays::new(
            direction,
            &Options::of(plan),
            IndexType::Int32,
            plan.weight_type,
            plan.schema.edge_tables.len(),
        )
    });
    let stored = arrays
        .flat_map(|arrays| arrays.with_lengths(0, edges))
        .map(|(array, len)| array.offset(len))
        .fold(0, u64::saturating_add);
    (edges.saturating_mul((8 * plan.edge_columns() * directions.len()) as u64), stored)
}

fn first_rows(plan: &Plan, room: &Room) -> Result<String> {
    let mut preview = Preview {
        lines: Vec::new(),
        weights: plan.sources.weight_type().map(|weight_type| weight_type.number()),
    };
    match plan
        .sources
        .read(Share { index: 0, count: 1, start: None, batch_rows: 1024, room }, &mut preview)
        .end
    {
        Ok(_) | Err(Error::Interrupted) => Ok(preview.lines.concat()),
        Err(error) => Err(error),
    }
}

/// Takes a few rows, and then stops the reader.
struct Preview {
    lines: Vec<String>,
    weights: Option<Number>,
}

impl Reading for Preview {
    fn deliver(&mut self, batch: &mut Batch, _: u64) -> Result<()> {
        let id = |at: usize| match &batch.ids {
            Ids::Signed(ids) => ids[at].cast_signed().to_string(),
            Ids::Unsigned(ids) => ids[at].to_string(),
            Ids::Text { bytes, spans } => {
                format!("{:?}", Id::Text(spans[at].of(bytes)).to_string())
            }
        };
        let edges = if batch.declares.is_some() { 0 } else { batch.ids.len() / 2 };
        for edge in (0..edges).take(ROWS_SHOWN - self.lines.len()) {
            let weight = match self.weights {
                None => String::new(),
                Some(Number::Float) => format!("  {:?}", f64::from_bits(batch.weights[edge])),
                Some(Number::Integer) => format!("  {}", batch.weights[edge].cast_signed()),
            };
            self.lines.push(format!("  {} -> {}{weight}\n", id(2 * edge), id(2 * edge + 1)));
        }
        if self.lines.len() < ROWS_SHOWN { Ok(()) } else { Err(Error::Interrupted) }
    }

    fn reject(&mut self, _: Rejected) -> Result<()> {
        Ok(())
    }
}
