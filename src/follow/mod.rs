//! Follows a stream of changes: tells what each batch does to the graph, and now and then *folds*
//! the batches into a new generation.
//!
//! A fold is an update, and its commit also records the last file that it holds. So after a kill, a
//! folder's changes are applied exactly once. Between folds only the changes are in memory, and a
//! fold forgets them.

mod base;
mod components;
mod event;
mod folder;
mod journal;
mod live;
mod source;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::base::Base;
use self::components::Components;
use self::event::Event;
use self::live::{Admitted, Live};
use self::source::{Arrival, Batch, Source};
use crate::cluster::{Placement, Seat};
use crate::engine::prepared::Prepared;
use crate::engine::task::Task;
use crate::engine::{Runner, peer_timeout, spill_folder};
use crate::formats::Pipes;
use crate::graph::Domain;
use crate::hooks::fault_point;
use crate::memory::release_freed_memory;
use crate::plan::{Changes, Config, MASKS, Missing, Partition, ReadMasks};
use crate::storage::{is_folder, is_url};
use crate::store::{Graph, Manifest, REMOVED, Staging, drop_generations};
use crate::update::require_updatable;
use crate::{Error, Result};

/// The index of the ids gets one part in so many of the budget.
const INDEX_SHARE: usize = 3;

/// What the process takes besides that index and the batches that wait for a fold.
const OTHER_BYTES: usize = 32 << 20;

/// What those batches may take of a `budget`: the rest, and no less than the index.
fn journal_room(budget: usize) -> usize {
    let index = budget / INDEX_SHARE;
    (budget - index).saturating_sub(OTHER_BYTES).max(index)
}

/// The least budget with that much room.
fn budget_for(journal: usize) -> usize {
    INDEX_SHARE * journal.min((journal + OTHER_BYTES).div_ceil(INDEX_SHARE - 1))
}

/// What to follow, and when to fold.
#[derive(schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Follow {
    /// The graph's folder
    pub dir: PathBuf,
    /// A folder that files of changes arrive in, or `-` for standard input
    pub source: PathBuf,
    /// End when the folder has no further file, and do not wait for one
    pub once: bool,
    /// The most changes from standard input in a batch; a blank line or a pause also ends one
    pub batch: NonZeroUsize,
    /// How many nodes of greatest degree to show
    pub top: u16,
    /// Fold after this many changes
    pub fold_changes: usize,
    /// Fold when a change has waited this long
    pub fold_every: Duration,
    /// How many generations to keep besides the present one
    pub keep: usize,
    /// With `zero`, a graph may have features: new nodes and edges get zeros
    pub missing: Missing,
    /// What else to keep current
    pub view: Option<View>,
}

/// Something of the whole graph that is kept current on request.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum View {
    /// Each node's weak component. It holds the whole graph in memory
    Components,
}

impl Runner {
    /// Follows until the source ends or the runner is interrupted, and then folds what is left.
    /// `print` takes each line of JSON.
    pub(crate) fn follow(
        &self,
        follow: &Follow,
        config: &Config,
        mut print: impl FnMut(&str) -> Result<()>,
    ) -> Result<()> {
        let mut emit = |event: &Event| {
            print(&(serde_json::to_string(event).expect("an event is plain data") + "\n"))
        };
        let (placement, mut seat) = self.place(config)?;
        if let Placement::Member { .. } = placement {
            return Err(Error::invalid(
                "`follow` runs on one machine",
                "leave `--hosts` out, or apply the changes with `update`",
            ));
        }
        // A fold must not be refused for what was known before the first batch was acknowledged.
        peer_timeout(config)?;
        let empty_fold = follow.fold(Changes::default(), Some(String::new()));
        let staging = empty_fold.begin(config, seat)?;
        let graph = Graph::open(&follow.dir)?.interrupt_on(&self.interrupt);
        follow.require_followable(&graph)?;
        let limit = seat.memory;
        if follow.view.is_some() {
            Components::require_room_for(graph.manifest(), limit)?;
            seat.memory = components::others_share(limit);
        }
        Prepared::new(&empty_fold, config, Pipes::NONE, seat, &self.cancel())?;
        graph.verify_checksums()?;

        let budget = seat.memory as usize;
        let room = journal_room(budget);
        let mut source = Source::open(follow, graph.manifest(), room)?;
        if is_url(&follow.source) && !is_folder(&follow.source) {
            self.progress.warn(&format!("{} has no objects yet", follow.source.display()));
        }
        let base =
            Base::new(graph, &spill_folder(config, &follow.dir)?, (budget / INDEX_SHARE) as u64)?;
        let live = Live::new(base, follow.top.into(), None)?;
        let workers = config.workers.unwrap_or(seat.cores);
        let load = |View::Components| Components::new(&live, workers, limit, &self.cancel());
        let (components, members) = follow.view.map(load).transpose()?.unzip();
        let live = Some(live);
        // An interruption ends the following, and must let its last fold finish.
        let runner = Runner {
            program: self.program.clone(),
            environment: self.environment,
            host_bytes: self.host_bytes,
            ..Runner::embedded()
        };
        let mut follower = Follower {
            follow,
            config,
            seat,
            runner,
            staging,
            live,
            components,
            waiting: None,
            room,
        };
        emit(&Event { components: members.unwrap_or_default(), ..follower.live().overview() })?;

        let ending = loop {
            let due =
                follower.waiting.as_ref().and_then(|of| of.since.checked_add(follow.fold_every));
            let batch = match source.next(due, &self.interrupt, &*self.progress) {
                Ok(Arrival::Batch(batch)) => batch,
                Ok(Arrival::Due) => {
                    follower.fold()?.iter().try_for_each(&mut emit)?;
                    continue;
                }
                Ok(Arrival::End) => break Ok(()),
                Err(error) => break Err(error),
            };
            if !follower.has_room_for(&batch) {
                follower.fold()?.iter().try_for_each(&mut emit)?;
            }
            let first_new = follower.live().num_nodes();
            let admitted = match follower.admit(&batch) {
                Ok(admitted) => admitted,
                Err(error) => break Err(error),
            };
            if let Err(error) = follower.apply(batch, admitted, first_new)?.and_then(|it| emit(&it))
            {
                break Err(error);
            }
            if follower.is_full() {
                follower.fold()?.iter().try_for_each(&mut emit)?;
            }
        };
        let folded = follower.fold()?.iter().try_for_each(&mut emit);
        ending.and(folded)
    }
}

impl Follow {
    /// The update that commits `changes`, which end with the file `followed`.
    fn fold(&self, changes: Changes, followed: Option<String>) -> Task {
        let changes = Box::new(Changes { missing: self.missing, ..changes });
        Task::Update { graph: self.dir.clone(), changes, followed }
    }

    fn require_followable(&self, graph: &Graph) -> Result<()> {
        require_updatable(graph)?;
        let manifest = graph.manifest();
        let feature = manifest.features.iter().find(|feature| {
            let reads_columns =
                |masks: &ReadMasks| masks.keys.edges.is_some() && !masks.keys.columns().is_empty();
            let is_read =
                feature.domain == Domain::Edge && manifest.input.masks.iter().any(reads_columns);
            feature.name != REMOVED && (is_read || !MASKS.contains(&&feature.name[..]))
        });
        let (lacking, help) = match feature {
            _ if manifest.options.partition == Partition::Assignment => {
                ("a new node's part".into(), "apply them with `update --assignment`")
            }
            _ if !manifest.node_types.is_empty() && manifest.edge_types.is_empty() => {
                ("the graph's first edge type".into(), "add its first edges with `update`")
            }
            Some(feature) if self.missing != Missing::Zero => (
                format!("the graph's feature {:?}", feature.name),
                "pass `--missing zero`, or apply them with `update`",
            ),
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("followed changes cannot give {lacking}"), help))
    }
}

/// The graph's sole writer.
struct Follower<'a> {
    follow: &'a Follow,
    config: &'a Config,
    seat: Seat,
    runner: Runner,
    staging: Vec<Staging>,
    /// Absent during a fold, which has the whole budget.
    live: Option<Live>,
    components: Option<Components>,
    waiting: Option<Waiting>,
    /// What the batches that wait may take.
    room: usize,
}

/// The batches since the last fold.
struct Waiting {
    since: Instant,
    changes: usize,
    bytes: usize,
    last_file: Option<String>,
}

impl Follower<'_> {
    fn live(&mut self) -> &mut Live {
        self.live.as_mut().expect("a fold that fails ends the following")
    }

    fn admit(&mut self, batch: &Batch) -> Result<Admitted> {
        let additions = batch.changes.iter().filter(|change| change.added.is_some()).count();
        self.components.iter().try_for_each(|view| view.require_room(additions as u64))?;
        self.live().admit(batch)
    }

    /// The batch's new nodes have the numbers from `first_new` on. After the inner error, which is
    /// the view's, the batch can still be folded.
    fn apply(&mut self, batch: Batch, admitted: Admitted, first_new: u64) -> Result<Result<Event>> {
        let first = || Waiting { since: Instant::now(), changes: 0, bytes: 0, last_file: None };
        let waiting = self.waiting.get_or_insert_with(first);
        waiting.changes += batch.changes.len();
        waiting.bytes += batch.bytes;
        waiting.last_file.clone_from(&batch.file);
        let mut event = self.live().apply(batch, admitted)?;
        if let Some((view, live)) = self.components.as_mut().zip(self.live.as_ref()) {
            match view.settle(live, first_new) {
                Ok(changed) => event.components = changed,
                Err(error) => {
                    self.components = None;
                    return Ok(Err(error));
                }
            }
        }
        Ok(Ok(event))
    }

    fn has_room_for(&self, batch: &Batch) -> bool {
        self.waiting.as_ref().is_none_or(|waiting| waiting.bytes + batch.bytes <= self.room)
    }

    fn is_full(&mut self) -> bool {
        let changes = self.waiting.as_ref().map_or(0, |waiting| waiting.changes);
        changes >= self.follow.fold_changes || self.live().has_first_nodes()
    }

    /// Commits the batches that wait, if any do, and starts afresh from the new generation.
    fn fold(&mut self) -> Result<Option<Event>> {
        let Some(Waiting { last_file, .. }) = self.waiting.take() else { return Ok(None) };
        let Follow { dir, keep, .. } = self.follow;
        self.staging[0].renew()?;
        let mut held = self.live().graph().manifest().clone();
        reopen(dir, &held)?;
        let journal =
            self.staging[0].temporary_file("journal", &spill_folder(self.config, dir)?)?;
        let changes = self.live().write_journal(&journal)?;
        let shown = self.live.take().map(Live::into_shown).unwrap_or_default();
        release_freed_memory();
        let is_idle = changes.add.is_empty() && last_file.is_none();
        if !is_idle {
            let task = self.follow.fold(changes, last_file);
            held = self.runner.perform_here(&task, self.config, self.seat, &self.staging)?.manifest;
            fault_point("folded", 0)?;
            match drop_generations(dir, *keep, || Ok(())) {
                // A `compact` is at work in the bucket. The next fold drops what that leaves.
                Ok(_) | Err(Error::OutputBusy { .. }) => {}
                Err(error) => return Err(error),
            }
            release_freed_memory();
        }
        let index_room = self.seat.memory / INDEX_SHARE as u64;
        let base = Base::new(reopen(dir, &held)?, &spill_folder(self.config, dir)?, index_room)?;
        let (live, event) = Live::resume(base, shown)?;
        self.live = Some(live);
        Ok((!is_idle).then_some(event))
    }
}

/// Opens the graph whose manifest a follower has `held`. In a bucket, no lock keeps other writers out.
fn reopen(dir: &Path, held: &Manifest) -> Result<Graph> {
    let graph = Graph::open(dir)?;
    match graph.manifest().is_of_same_commit(held) {
        true => Ok(graph),
        false => Err(Error::LostRace { path: dir.into() }),
    }
}
