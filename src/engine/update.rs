//! Changes a stored graph: by an update, by renumbering it, or by dropping its old generations.

use std::path::Path;

use super::Runner;
use super::resources::require_room_to_plan;
use super::task::Task;
use crate::Error;
use crate::Result;
use crate::cluster::Machine;
use crate::cluster::Placement;
use crate::plan::{Changes, Config};
use crate::store::{
    Contents, Dropped, Manifest, Staging, StoredUpdate, drop_generations, roll_back,
};
use crate::worker::Summary;

impl Runner {
    /// Renumbers a graph, unless its present generation is a renumbering. Doing it twice in a row,
    /// as a retry would, would drop the map from the old numbers.
    pub(crate) fn renumber_once(&self, graph: &Path, config: &Config) -> Result<Manifest> {
        require_room_to_plan(&[graph.into()], 0, false, config, self.place(config)?.1)?;
        let present = Some(Manifest::read(graph)?).filter(|it| it.new_numbers().is_some());
        present.map_or_else(|| Ok(self.renumber(graph, config)?.manifest), Ok)
    }

    /// Does what [`compact`](crate::compact()) does.
    pub(crate) fn compact(&self, graph: &Path, keep: usize, config: &Config) -> Result<Dropped> {
        let seat =
            Placement::Local { processes: 1 }.seat(config, self.environment, Machine::this());
        require_room_to_plan(&[graph.into()], 0, false, config, seat)?;
        // In a bucket, other writers may go on.
        let begin = || Staging::begin(graph, true, Contents::Generation);
        let _sole_writer = (!crate::storage::is_url(graph)).then(begin).transpose()?;
        let cancel = self.cancel();
        drop_generations(graph, keep, || cancel.check())
    }

    /// Does what [`rollback`](crate::rollback()) does. Given a `key`, it undoes only the update of that
    /// key, and nothing if the graph does not hold it. Also returns the update that it undid.
    pub(crate) fn rollback(
        &self,
        graph: &Path,
        key: Option<&str>,
    ) -> Result<(Manifest, Option<StoredUpdate>)> {
        let staging = Staging::begin(graph, true, Contents::Generation)?;
        let present = Manifest::read(graph)?;
        match key.map(|key| (key, present.keys.get(key))) {
            Some((_, None)) => Ok((present, None)),
            Some((key, Some(&made))) if made != present.generation() => Err(Error::invalid(
                format!(
                    "the update {key:?} made generation {made}, and the present one is {}",
                    present.generation()
                ),
                "roll the later ones back first",
            )),
            _ => {
                let cancel = self.cancel();
                Ok((roll_back(graph, &present, &staging, || cancel.check())?, present.update))
            }
        }
    }

    /// Does what [`update`](crate::update()) does. In a cluster, every rank makes this call.
    pub fn update(
        &self,
        graph: impl AsRef<Path>,
        changes: &Changes,
        config: &Config,
    ) -> Result<Summary> {
        let graph = graph.as_ref().into();
        let changes = Box::new(changes.clone());
        self.perform(&Task::Update { graph, changes, followed: None }, config)
    }

    /// Balances the parts of the graph in the folder `graph` and numbers its nodes as a build would,
    /// in a new generation. [`StoredUpdate::new_numbers`](crate::StoredUpdate::new_numbers) names
    /// the map. In a cluster, every rank makes this call.
    pub fn renumber(&self, graph: impl AsRef<Path>, config: &Config) -> Result<Summary> {
        self.perform(&Task::Renumber { graph: graph.as_ref().into() }, config)
    }
}
