//! Keeps each worker's state after a stage, so that a job that was killed can resume.
//!
//! A file holds the job's fingerprint, the state's plain fields, each of its spools and a
//! checksum. One that is cut short, damaged or another job's counts as absent.

use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3Default;

use super::Stage;
use crate::Result;
use crate::cluster::CancelToken;
use crate::error::IoContext;
use crate::memory::{Page, Pages, Scratch, SpoolWriter};
use crate::storage::{self, Handle, Writer};

const EXTENSION: &str = "graphmill-checkpoint";
const BUFFER_BYTES: usize = 256 << 10;

/// What a worker holds between two stages. Its spools are `#[serde(skip)]`, and saved separately.
pub trait State: Serialize + DeserializeOwned {
    fn spools(&mut self) -> Vec<&mut Pages>;
}

/// A job's checkpoint folder.
pub struct Checkpoint {
    folder: PathBuf,
    fingerprint: u128,
}

impl Checkpoint {
    /// The stages whose results are kept.
    pub const STAGES: [Stage; 3] = [Stage::Read, Stage::Number, Stage::Exchange];

    /// `fingerprint` covers everything that the saved states depend on.
    pub fn new(folder: &Path, fingerprint: u128) -> Result<Checkpoint> {
        storage::make_folder(folder).cannot("create", folder)?;
        Ok(Checkpoint { folder: folder.into(), fingerprint })
    }

    /// Whether a worker's state after `stage` is there, whole, and this job's.
    pub fn holds(&self, stage: Stage, worker: usize, cancel: &CancelToken) -> bool {
        let intact = || {
            let mut file = Handle::open(&self.path(stage, worker))?;
            if u128::from_le_bytes(read_array(&mut file)?) != self.fingerprint {
                return Ok(false);
            }
            let mut hasher = Xxh3Default::new();
            let mut buffer = vec![0; BUFFER_BYTES];
            let mut left = file.size()?.saturating_sub(file.stream_position()? + 8);
            while left > 0 && cancel.check().is_ok() {
                let piece = &mut buffer[..left.min(BUFFER_BYTES as u64) as usize];
                file.read_exact(piece)?;
                hasher.update(piece);
                left -= piece.len() as u64;
            }
            io::Result::Ok(u64::from_le_bytes(read_array(&mut file)?) == hasher.digest())
        };
        intact().unwrap_or(false)
    }

    pub fn save(
        &self,
        stage: Stage,
        worker: usize,
        state: &mut impl State,
        cancel: &CancelToken,
    ) -> Result<()> {
        let path = self.path(stage, worker);
        let mut file =
            BufWriter::with_capacity(BUFFER_BYTES, Writer::create(&path).cannot("create", &path)?);
        file.write_all(&self.fingerprint.to_le_bytes()).cannot("write", &path)?;
        let mut hasher = Xxh3Default::new();
        let mut write_piece = |bytes: &[u8]| {
            for bytes in [&(bytes.len() as u64).to_le_bytes(), bytes] {
                hasher.update(bytes);
                file.write_all(bytes).cannot("write", &path)?;
            }
            cancel.check()
        };
        write_piece(&bincode::serialize(state).expect("a state is plain data"))?;
        for spool in state.spools() {
            spool.clone().for_each(&mut write_piece)?;
            write_piece(&[])?;
        }
        let checksum = hasher.digest().to_le_bytes();
        file.write_all(&checksum)
            .and_then(|()| file.into_inner().map_err(io::Error::from)?.finish())
            .cannot("write", &path)
    }

    /// Loads a state that it [`holds`](Checkpoint::holds).
    pub fn load<T: State>(
        &self,
        stage: Stage,
        worker: usize,
        scratch: &Scratch,
        cancel: &CancelToken,
    ) -> Result<T> {
        let path = self.path(stage, worker);
        let mut file =
            BufReader::with_capacity(BUFFER_BYTES, Handle::open(&path).cannot("read", &path)?);
        read_array::<16>(&mut file).cannot("read", &path)?;
        let mut piece = Vec::with_capacity(Page::CAPACITY);
        read_piece(&mut file, &mut piece).cannot("read", &path)?;
        let mut state: T =
            bincode::deserialize(&piece).map_err(io::Error::other).cannot("read", &path)?;
        for spool in state.spools() {
            let mut writer = SpoolWriter::<u8>::new(scratch);
            while read_piece(&mut file, &mut piece).cannot("read", &path)? > 0 {
                cancel.check()?;
                let mut page = scratch.pool().page()?;
                page.append(&piece);
                writer.push_page(page)?;
            }
            *spool = writer.finish()?.pages;
        }
        Ok(state)
    }

    /// Removes a worker's states before `stage`. One that stays only takes space.
    pub fn remove_before(&self, stage: Stage, worker: usize) {
        for earlier in Self::STAGES.into_iter().filter(|&earlier| earlier < stage) {
            let _ = storage::remove_file(&self.path(earlier, worker));
        }
    }

    /// Removes every state, whichever job and worker saved it, and nothing else.
    pub fn clear(&self) {
        let paths = storage::entries(&self.folder).into_iter().flatten();
        for path in paths.filter(|path| path.extension() == Some(EXTENSION.as_ref())) {
            let _ = storage::remove_file(&path);
        }
    }

    fn path(&self, stage: Stage, worker: usize) -> PathBuf {
        self.folder.join(format!("{stage}-{worker:05}.{EXTENSION}"))
    }
}

fn read_array<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

fn read_piece(file: &mut impl Read, piece: &mut Vec<u8>) -> io::Result<usize> {
    let length = u64::from_le_bytes(read_array(file)?);
    piece.clear();
    file.take(length).read_to_end(piece)
}
