//! What makes two runs the same job: for ranks that meet, and for a checkpoint.

use std::collections::BTreeMap;
use std::hash::Hash;

use serde_json::json;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::Result;
use crate::error::IoContext;
use crate::job::Job;
use crate::plan::{Changes, Config, Export, Plan};
use crate::steps::Program;
use crate::storage::Handle;
use crate::store::{Graph, Options};
use crate::update::UpdatePlan;

/// A job, as words that every rank must agree on. An error names the aspect that differs.
pub type Aspects = BTreeMap<String, String>;

/// What any task's ranks must agree on.
pub fn of_place(config: &Config, processes: usize, workers: usize) -> Aspects {
    Aspects::from([
        ("version".into(), env!("CARGO_PKG_VERSION").into()),
        ("number of processes".into(), processes.to_string()),
        ("number of workers".into(), workers.to_string()),
        ("use of a checkpoint".into(), config.checkpoint.is_some().to_string()),
    ])
}

pub fn of_export(graph: &Graph, export: &Export) -> Aspects {
    Aspects::from([
        ("inputs".into(), of_graph(graph)),
        (
            "option export".into(),
            json!([
                json!(export.to),
                export.graphbolt,
                export.graphbolt_only,
                export.no_weights,
                export.labels
            ])
            .to_string(),
        ),
    ])
}

/// Paths are left out, since hosts may mount the same files in different places.
fn of_build(job: &Job, plan: &Plan) -> Result<Aspects> {
    let mut aspects = Aspects::from([
        ("inputs".into(), of_files(plan)?),
        ("option parts".into(), plan.parts.to_string()),
    ]);
    let mut job = job.clone();
    job.paths_mut().for_each(|path| *path = "a file".into());
    job.input.paths.clear();
    let tables =
        json!({"edges": job.edges, "nodes": job.nodes, "masks": job.masks, "export": job.exports});
    for options in [json!(job.input), tables, json!(Options::of(plan))] {
        let options = options.as_object().into_iter().flatten();
        aspects.extend(
            options.map(|(key, value)| {
                (format!("option {}", key.replace('_', "-")), value.to_string())
            }),
        );
    }
    Ok(aspects)
}

pub fn of_job(job: &Job, program: &Program) -> Result<Aspects> {
    let mut aspects = program.build().map_or(Ok(Aspects::new()), |plan| of_build(job, plan))?;
    let mut job = job.clone();
    job.paths_mut().for_each(|path| *path = "a file".into());
    let files = program.plans().map(of_files).collect::<Result<Vec<_>>>()?;
    let inputs = [files, program.graphs().map(of_graph).collect()].concat();
    aspects.insert("inputs".into(), inputs.join(", "));
    let fields =
        program.plans().flat_map(|plan| plan.schema.features()).flat_map(|files| &files.fields);
    let earlier = json!([
        json!(job.nodes),
        json!(job.masks),
        fields.map(|it| json!([it.coding, it.classes])).collect::<Vec<_>>()
    ]);
    aspects.insert("features".into(), format!("{:016x}", xxh3_64(earlier.to_string().as_bytes())));
    aspects.insert("steps".into(), json!([json!(job.steps), json!(job.exports)]).to_string());
    Ok(aspects)
}

pub fn of_update(changes: &Changes, plan: &UpdatePlan) -> Result<Aspects> {
    let mut changes = changes.clone();
    changes.paths_mut().for_each(|path| *path = "a file".into());
    let files = plan.plans().map(of_files).collect::<Result<Vec<_>>>()?;
    Ok(Aspects::from([
        ("inputs".into(), [files, vec![of_graph(&plan.graph)]].concat().join(", ")),
        ("changes".into(), json!(changes).to_string()),
    ]))
}

pub fn of_renumbering(graph: &Graph) -> Aspects {
    Aspects::from([("inputs".into(), of_graph(graph))])
}

fn of_graph(graph: &Graph) -> String {
    let manifest =
        xxh3_64(&serde_json::to_vec(graph.manifest()).expect("a manifest is plain data"));
    format!("the graph with manifest {manifest:016x}")
}

fn of_files(plan: &Plan) -> Result<String> {
    let mut samples = Xxh3Default::new();
    for file in plan.stored_files() {
        sample(&file.open()?, file.size, &mut samples).cannot("read", &file.name)?;
        file.partition.iter().for_each(|key| key.hash(&mut samples));
    }
    let count = plan.stored_files().count();
    let bytes: u64 = plan.stored_files().map(|file| file.size).sum();
    Ok(format!("{count} file(s) of {bytes} bytes with sample {:016x}", samples.digest()))
}

/// Hashes a file's size and its two ends.
fn sample(file: &Handle, size: u64, hasher: &mut Xxh3Default) -> std::io::Result<()> {
    let mut end = vec![0; size.min(4096) as usize];
    for offset in [0, size - end.len() as u64] {
        file.read_exact_at(&mut end, offset)?;
        (size, xxh3_64(&end)).hash(hasher);
    }
    Ok(())
}

/// Also covers where the inputs are and when they changed, and how large the saved runs may be.
pub fn fingerprint(aspects: &Aspects, plan: &Plan, work_bytes: usize) -> u128 {
    let mut hasher = Xxh3Default::new();
    (aspects, work_bytes).hash(&mut hasher);
    plan.stored_files().for_each(|file| (&file.path, file.stamp()).hash(&mut hasher));
    hasher.digest128()
}
