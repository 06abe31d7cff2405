//! A new file or object that one writer fills from start to end.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::IntoRawFd;
use std::path::Path;
use std::sync::Arc;

use super::{If, Object, is_url, object};

/// What a writer holds of an object, for its first 40 GB.
pub const WRITER_BYTES: usize = 8 << 20;

pub enum Writer {
    File(File),
    Object(ObjectWriter),
}

/// Nothing shows in the bucket before it is finished. Dropping it aborts the upload.
pub struct ObjectWriter {
    object: Arc<dyn Object>,
    upload: Option<String>,
    receipts: Vec<String>,
    part: Vec<u8>,
}

impl Writer {
    pub fn create(path: &Path) -> io::Result<Writer> {
        if !is_url(path) {
            return File::create(path).map(Writer::File);
        }
        let (receipts, part) = Default::default();
        Ok(Writer::Object(ObjectWriter { object: object(path)?, upload: None, receipts, part }))
    }

    /// Waits until all of it is stored for good.
    pub fn finish(self) -> io::Result<()> {
        match self {
            Writer::File(file) => file.sync_all().and_then(|()| close(file)),
            Writer::Object(mut writer) if writer.upload.is_none() => {
                writer.object.put(std::mem::take(&mut writer.part).into(), If::Always).map(drop)
            }
            Writer::Object(mut writer) => {
                let upload = writer.send_part()?;
                writer.object.complete_upload(&upload, std::mem::take(&mut writer.receipts))?;
                writer.upload = None;
                Ok(())
            }
        }
    }
}

impl ObjectWriter {
    /// Later parts grow, so that 10,000 of them hold the largest object.
    fn part_bytes(&self) -> usize {
        WRITER_BYTES << (self.receipts.len().saturating_sub(4500) / 500).min(9)
    }

    /// Returns the upload's id.
    fn send_part(&mut self) -> io::Result<String> {
        let upload = self.upload.clone().map_or_else(|| self.object.begin_upload(), Ok)?;
        self.upload = Some(upload.clone());
        let part = std::mem::take(&mut self.part).into();
        self.receipts.push(self.object.put_part(&upload, self.receipts.len(), part)?);
        Ok(upload)
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let writer = match self {
            Writer::File(file) => return file.write(bytes),
            Writer::Object(writer) => writer,
        };
        if writer.part.len() == writer.part_bytes() && !bytes.is_empty() {
            writer.send_part()?;
        }
        let room = writer.part_bytes() - writer.part.len();
        writer.part.reserve_exact(room);
        writer.part.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for ObjectWriter {
    fn drop(&mut self) {
        // The job is failing for another cause, so a failure here has nobody to tell.
        let _ = self.upload.take().map(|upload| self.object.abort_upload(&upload));
    }
}

/// Dropping a file loses this error, which on NFS may be the only sign of a failed write.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: the descriptor is ours, and nothing uses it afterwards.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
