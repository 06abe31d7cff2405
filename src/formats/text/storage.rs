//! Turns a stored file into UTF-8: decompresses it and decodes it, on a thread of its own.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::compression::{Compression, needs_more_memory};
use super::frames::Frames;
use super::read_ahead::{CHUNK_BYTES, ReadAhead};
use crate::error::InputError;
use crate::formats::listing::ListedFile;
use crate::formats::options;
use crate::storage::Handle;
use crate::storage::is_refusal;

/// How a file's text is stored.
#[derive(Debug, Clone)]
pub struct Storage {
    compression: Option<Compression>,
    encoding: &'static Encoding,
    /// The length of the byte order mark.
    mark: u64,
    /// They are looked for only in a file that is to be shared.
    frames: Arc<OnceLock<Option<Frames>>>,
}

/// How many stored bytes a reader has taken since this was last asked.
#[derive(Debug, Default, Clone)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    pub fn take(&self) -> u64 {
        self.0.swap(0, Ordering::Relaxed)
    }
}

impl Storage {
    /// Goes by the file's `first` bytes. A byte order mark overrules the `given` encoding.
    pub fn of(
        file: &ListedFile,
        first: &[u8],
        given: Option<options::Encoding>,
    ) -> Result<Storage, InputError> {
        let compression = Compression::of(file, first)?;
        let raw = Storage { compression, encoding: UTF_8, mark: 0, frames: Arc::default() };
        let mut start = first.to_vec();
        if compression.is_some() {
            start.clear();
            let reader = raw.decompress(file.open()?, &Progress::default());
            let read = reader.and_then(|reader| reader.take(16).read_to_end(&mut start));
            read.map_err(|error| raw.explain(file, error))?;
        }
        if let Some(what) = foreign_format(&start) {
            let remedy = "unpack it, or export it as text, Parquet or Arrow";
            return Err(file.unsupported(what, remedy));
        }
        let (encoding, mark) =
            Encoding::for_bom(&start).unwrap_or((given.map_or(UTF_8, |given| given.0), 0));
        Ok(Storage { encoding, mark: mark as u64, ..raw })
    }

    /// Whether the text is stored as it is.
    pub fn is_plain(&self) -> bool {
        self.compression.is_none() && !self.is_transcoded()
    }

    /// The length of the text, if it can be read from any offset without much that comes before.
    pub fn seekable_len(&self, file: &ListedFile) -> Option<u64> {
        let len = match self.compression {
            _ if self.is_transcoded() => return None,
            None => file.size,
            Some(compression) => {
                let find = || Frames::find(&file.open().ok()?, file.size, compression);
                self.frames.get_or_init(find).as_ref()?.text_len()
            }
        };
        Some(len.saturating_sub(self.mark))
    }

    /// What its decompressor keeps of the text.
    pub fn window_bytes(&self) -> u64 {
        self.compression.map_or(0, Compression::window_bytes)
    }

    /// A guess at the length of the text.
    pub fn estimated_len(&self, file: &ListedFile) -> u64 {
        file.size * if self.compression.is_some() { 3 } else { 1 }
    }

    /// Bytes that are invalid in the file's encoding have become U+FFFD.
    pub fn is_transcoded(&self) -> bool {
        self.encoding != UTF_8
    }

    /// The text from `offset` on.
    pub fn open(
        &self,
        file: &ListedFile,
        offset: u64,
        progress: &Progress,
    ) -> Result<Box<dyn Read + Send>, InputError> {
        let mut handle = file.open()?;
        let open = || -> io::Result<Box<dyn Read + Send>> {
            let wanted = self.mark + offset;
            if self.is_plain() {
                handle.seek(SeekFrom::Start(wanted))?;
                // Every worker must see the same text, even if the file is still growing.
                return Ok(Box::new(handle.take(file.size.saturating_sub(wanted))));
            } else if self.is_transcoded() {
                let text = DecodeReaderBytesBuilder::new()
                    .encoding(Some(self.encoding))
                    .strip_bom(true)
                    .bom_override(true)
                    .build(self.decompress(handle, progress)?);
                // A read of very few bytes can lose the mark for a last character that is cut off.
                return Ok(Box::new(skip(io::BufReader::new(text), offset)?));
            }
            let (Some(compression), Some(Some(frames))) = (self.compression, self.frames.get())
            else {
                return skip(self.decompress(handle, progress)?, wanted);
            };
            let progress = progress.clone();
            let (text, start) = frames.read_near(wanted, move |stored: Range<u64>| {
                handle.seek(SeekFrom::Start(stored.start))?;
                let file = Counted { file: handle.try_clone()?, progress: progress.clone() };
                compression.open(file.take(stored.end - stored.start))
            });
            Ok(Box::new(skip(text, wanted - start)?))
        };
        open().map_err(|error| self.explain(file, error))
    }

    /// As [`Storage::open`], but any decoding worth a thread runs beside the caller.
    pub fn open_ahead(
        &self,
        file: &ListedFile,
        offset: u64,
        progress: &Progress,
    ) -> Result<Box<dyn Read + Send>, InputError> {
        let text = self.open(file, offset, progress)?;
        if self.is_plain() || file.size < CHUNK_BYTES as u64 {
            return Ok(text);
        }
        Ok(Box::new(
            ReadAhead::spawn(|handover| handover.pass(text)).map_err(|error| file.io(error))?,
        ))
    }

    /// The error for a failed read: the system's, or else the decompressor's.
    pub fn explain(&self, file: &ListedFile, error: io::Error) -> InputError {
        match self.compression.filter(|_| !is_refusal(&error)) {
            Some(_) if needs_more_memory(&error) => file.unsupported(
                "an archive whose later part needs a larger window than its first",
                "compress it again, as a whole",
            ),
            Some(compression) => file.damaged(compression.name(), error),
            None => file.io(error),
        }
    }

    fn decompress(&self, file: Handle, progress: &Progress) -> io::Result<Box<dyn Read + Send>> {
        let stored = Counted { file, progress: progress.clone() };
        match self.compression {
            Some(compression) => compression.open(stored),
            None => Ok(Box::new(stored)),
        }
    }
}

fn skip<R: Read>(mut text: R, bytes: u64) -> io::Result<R> {
    io::copy(&mut (&mut text).take(bytes), &mut io::sink()).map(|_| text)
}

/// What a file is, if it starts like something that is no text.
fn foreign_format(start: &[u8]) -> Option<&'static str> {
    Some(match start {
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel .xls workbook",
        [b'F', b'E', b'A', b'1', _, 0, ..] => "a Feather file of version 1",
        [0x04, 0x22, 0x4d, 0x18, ..] => "an LZ4 archive",
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', ..] => {
            "an archive inside an archive"
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] => "a Parquet file as text, or inside an archive",
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => "a NumPy array as text, or inside an archive",
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => {
            "an Arrow file as text, or inside an archive"
        }
        _ => return None,
    })
}

struct Counted {
    file: Handle,
    progress: Progress,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.file.read(buffer)?;
        self.progress.0.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

impl Seek for Counted {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
