//! Puts an output in place in a bucket, where nothing can be renamed.
//!
//! Each writer has a *data folder* of its own within the output, and a lease there. A graph's files
//! stay in it: the commit is one put of a manifest that names them, on the condition that the manifest
//! is still the one that the writer began with. A trainer needs an export's files under fixed names,
//! so those are copied out of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bytes::Bytes;
use tempfile::TempDir;

use super::data_folders::{below, is_fenced, new_data_folder, remove_abandoned};
use crate::error::IoContext;
use crate::hooks::fault_point;
use crate::storage::{self, Handle, If, Version, Writer, found, locked, object};
use crate::store::contents::{EXPORT_FILE, ExportList};
use crate::store::generation::{PREVIOUS_FILE, PathSet};
use crate::store::lease::{LEASE_FILE, Lease};
use crate::store::{Contents, MANIFEST_FILE, Manifest, RUN_FILE, disk, write_json};
use crate::{Error, Result};

/// The largest object that a store copies by itself.
const MOST_COPIED_BYTES: u64 = 5_000_000_000;

pub struct InBucket {
    output: PathBuf,
    contents: Contents,
    overwrite: bool,
    state: Mutex<State>,
    /// An export has one writer at a time.
    _sole_writer: Option<Lease>,
}

#[derive(Default)]
struct State {
    /// Of the data folder.
    name: String,
    /// Held for as long as what is in that folder may be removed.
    lease: Option<Lease>,
    /// The manifest that the output had at the start, and the generation that is being written.
    base: Option<(Bytes, Version)>,
    generation: u64,
    /// An output that is one file shows once this is finished.
    file: Option<Writer>,
    temp: Option<TempDir>,
}

impl InBucket {
    pub fn begin(output: &Path, overwrite: bool, contents: Contents) -> Result<InBucket> {
        let output = storage::normal_url(output).cannot("write", output)?;
        let sole = (contents == Contents::Export).then(|| Lease::take(&output, &output, || Ok(())));
        let staging = InBucket {
            output,
            contents,
            overwrite,
            state: Mutex::default(),
            _sole_writer: sole.transpose()?,
        };
        staging.renew()?;
        locked(&staging.state)
            .lease
            .iter()
            .try_for_each(|it| it.require_conditions(&staging.output))?;
        Ok(staging)
    }

    pub fn renew(&self) -> Result<()> {
        let output = &self.output;
        let mut state = locked(&self.state);
        self.clear(&mut state, &PathSet::default());
        if self.contents == Contents::File {
            self.contents.require_replaceable(output, self.overwrite)?;
            let try_to_write =
                || object(output).and_then(|it| it.abort_upload(&it.begin_upload()?));
            return try_to_write().cannot("write", output);
        }
        // Read first, so that a manifest which comes after the check makes the commit fail.
        let path = output.join(MANIFEST_FILE);
        let base = found(object(&path).and_then(|it| it.get())).cannot("read", &path)?;
        let generation = match (&base, self.contents) {
            (Some((text, _)), Contents::Generation) => {
                Manifest::parse(output, &path, text)?.generation() + 1
            }
            _ => self.contents.require_replaceable(output, self.overwrite).map(|()| 0)?,
        };
        let name = new_data_folder(generation).cannot("write", output)?;
        let lease = Some(Lease::take(&output.join(&name), output, || Ok(()))?);
        *state = State { name, lease, base, generation, ..State::default() };
        Ok(())
    }

    pub fn staged(&self) -> PathBuf {
        self.output.join(&locked(&self.state).name)
    }

    pub fn temporary_file(&self, name: &str, temp: &Path) -> Result<PathBuf> {
        Ok(match &mut locked(&self.state).temp {
            Some(folder) => folder.path().join(name),
            none => {
                let folder =
                    std::fs::create_dir_all(temp).and_then(|()| tempfile::tempdir_in(temp));
                none.insert(folder.cannot("write in", temp)?).path().join(name)
            }
        })
    }

    pub fn write_file(
        &self,
        write: impl FnOnce(&mut BufWriter<Writer>) -> Result<()>,
    ) -> Result<()> {
        locked(&self.state).file = Some(disk::fill(&self.output, write)?);
        Ok(())
    }

    /// What has been staged.
    pub fn list(&self) -> Result<BTreeMap<String, Version>> {
        let mut all = below(&self.staged())?;
        all.remove(LEASE_FILE);
        Ok(all)
    }

    pub fn commit(&self) -> Result<()> {
        match self.contents {
            Contents::File => {
                self.contents.require_replaceable(&self.output, self.overwrite)?;
                let file = locked(&self.state).file.take();
                file.map_or(Ok(()), Writer::finish).cannot("write", &self.output)
            }
            Contents::Export => self.commit_export(),
            Contents::Graph | Contents::Generation => self.commit_graph(),
        }
    }

    fn commit_graph(&self) -> Result<()> {
        let staged = self.staged();
        let manifest = Manifest::read(&staged)?.committed_from(&staged);
        // Listed first: whatever a later writer adds is not ours to remove.
        let mut replaced = Vec::new();
        if locked(&self.state).base.is_some() {
            let old = self.contents.files_in(&self.output)?;
            let is_old = |name: &String| {
                old.contains(name.as_ref()) && ![MANIFEST_FILE, RUN_FILE].contains(&name.as_str())
            };
            replaced.extend(below(&self.output)?.into_keys().filter(is_old));
        }
        self.publish(&manifest, PathSet::default())?;
        // What stays is for `compact` to remove.
        let _ = storage::remove_objects(&self.output, replaced);
        Ok(())
    }

    pub fn commit_generation(&self, manifest: &Manifest) -> Result<()> {
        let staged = self.staged();
        let state = locked(&self.state);
        let base = state.base.as_ref().filter(|_| state.generation == manifest.generation());
        let (base, name) = (base.ok_or_else(|| self.lost())?.0.clone(), state.name.clone());
        drop(state);
        let previous = Path::new(&name).join(PREVIOUS_FILE);
        let path = self.output.join(&previous);
        object(&path).and_then(|it| it.put(base, If::Always)).cannot("write", &path)?;
        let mut manifest = manifest.clone().committed_from(&staged);
        let folders =
            object(&self.output).and_then(|it| it.names()).cannot("read", &self.output)?;
        let folders = BTreeSet::from_iter(folders);
        manifest.data_folders.retain(|_, folder| folders.contains(folder) || *folder == name);
        let mut kept = PathSet::default();
        kept.extend([previous]);
        fault_point("swap", 0)?;
        self.publish(&manifest, kept)
    }

    pub fn restore(&self, previous: &Path) -> Result<()> {
        let text = storage::read(previous).cannot("read", previous)?;
        self.replace_manifest(&mut locked(&self.state), text.into())
    }

    /// Commits a `manifest`. Of the data folder, only its files and those that are `kept` stay.
    fn publish(&self, manifest: &Manifest, mut kept: PathSet) -> Result<()> {
        let mut state = locked(&self.state);
        let mut text = Vec::new();
        write_json(&mut text, manifest).cannot("write", &self.output)?;
        self.replace_manifest(&mut state, text.into())?;
        // The graph is in place, so the job has succeeded whatever happens here.
        let run = format!("{}/{RUN_FILE}", state.name);
        let _ = object(&self.output).and_then(|it| it.copy_below(&run, RUN_FILE));
        kept.extend(manifest.all_files().map(|(file, _)| file));
        self.clear(&mut state, &kept);
        Ok(())
    }

    fn replace_manifest(&self, state: &mut State, text: Bytes) -> Result<()> {
        let path = self.output.join(MANIFEST_FILE);
        let manifest = object(&path).cannot("write", &path)?;
        loop {
            state.lease.iter().try_for_each(|lease| lease.require_held(&self.output))?;
            let condition = state.base.as_ref().map_or(If::Absent, |(_, it)| If::Still(it));
            let Err(error) = manifest.put(text.clone(), condition) else { return Ok(()) };
            // A try whose reply was lost may have won, and another writer may since have built on it.
            let is_ours = |now: &[u8]| {
                now.trim_ascii_end() == text.trim_ascii_end()
                    || memchr::memmem::find(now, state.name.as_bytes()).is_some()
            };
            let is_refused = error.kind() == ErrorKind::AlreadyExists;
            match (found(manifest.get()), &state.base) {
                (Ok(Some((now, _))), _) if is_ours(&now) => return Ok(()),
                (Ok(Some(now)), Some((base, _))) if is_refused && is_fenced(base, &now.0) => {
                    state.base = Some(now);
                }
                (Ok(_), _) if is_refused => return Err(self.lost()),
                _ => {
                    // It may have won, or yet win, so its files stay.
                    state.lease = None;
                    return Err(error).cannot("learn whether the commit has reached", &path);
                }
            }
        }
    }

    /// While the files are copied, the list also has the old ones, and `run.json` is absent.
    fn commit_export(&self) -> Result<()> {
        let output = &self.output;
        self.contents.require_replaceable(output, self.overwrite)?;
        let State { name: folder, lease, .. } = &*locked(&self.state);
        lease.iter().try_for_each(|lease| lease.require_held(output))?;
        let mut new = below(&output.join(folder))?;
        new.retain(|name, _| ![LEASE_FILE, EXPORT_FILE, RUN_FILE].contains(&name.as_str()));
        let mut old = below(output)?;
        let listed = self.contents.files_in(output)?;
        old.retain(|name, _| listed.contains(name.as_ref()) && name != EXPORT_FILE);
        let list = ExportList {
            graphmill_export: old.keys().chain(new.keys()).map(PathBuf::from).collect(),
        };
        let path = output.join(EXPORT_FILE);
        disk::write_file(&path, |out| write_json(out, &list).cannot("write", &path))?;
        let copy = |name: &str, size: u64| {
            let from = format!("{folder}/{name}");
            if size <= MOST_COPIED_BYTES {
                return object(output)?.copy_below(&from, name);
            }
            let mut copy = Writer::create(&output.join(name))?;
            io::copy(&mut Handle::open(&output.join(from))?, &mut copy).and_then(|_| copy.finish())
        };
        let move_in = || {
            storage::remove_file(&output.join(RUN_FILE))?;
            storage::remove_objects(output, old.into_keys().collect())?;
            let (small, large): (Vec<_>, Vec<_>) =
                new.iter().partition(|(_, it)| it.size <= MOST_COPIED_BYTES);
            storage::for_each_at_once(&small, |(name, it)| copy(name, it.size))?;
            large.iter().try_for_each(|(name, it)| copy(name, it.size))?;
            copy(EXPORT_FILE, 0).and_then(|()| copy(RUN_FILE, 0))
        };
        move_in().cannot("write", output)?;
        // What stays is for `compact` to remove.
        let _ = remove_abandoned(output, folder, || Ok(()));
        Ok(())
    }

    /// Removes what is in the data folder and not `kept`, and then the lease.
    fn clear(&self, state: &mut State, kept: &PathSet) {
        state.temp = None;
        let Some(_lease) = state.lease.take() else { return };
        let folder = self.output.join(&state.name);
        let is_spare = |name: &String| {
            name != LEASE_FILE && !kept.contains(&Path::new(&state.name).join(name))
        };
        // What stays is for `compact` to remove.
        if let Ok(all) = below(&folder) {
            let _ = storage::remove_objects(&folder, all.into_keys().filter(is_spare).collect());
        }
    }

    fn lost(&self) -> Error {
        Error::LostRace { path: self.output.clone() }
    }
}

impl Drop for InBucket {
    fn drop(&mut self) {
        self.clear(&mut locked(&self.state), &PathSet::default());
    }
}
