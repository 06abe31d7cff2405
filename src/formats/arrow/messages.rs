//! Finds the messages of an Arrow file or stream, and what decoding each takes, from their headers.

use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::convert::try_fb_to_schema;
use arrow_ipc::reader::read_footer_length;
use arrow_ipc::{Block, root_as_footer, root_as_message};
use arrow_schema::{ArrowError, Schema};

use super::{CONTINUATION, MAGIC};
use crate::storage::Handle;

type Result<T> = std::result::Result<T, ArrowError>;

/// Far above that of the widest table.
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Messages {
    file: Handle,
    size: u64,
    pub schema: Schema,
    /// In the order in which they are to be decoded.
    pub all: Vec<Message>,
}

pub struct Message {
    pub block: Block,
    /// `None` for a dictionary.
    pub rows: Option<u64>,
    /// As stored, and again as decompressed.
    pub bytes: u64,
}

impl Messages {
    /// Those of a `file` of this `size`.
    pub fn read(file: Handle, size: u64) -> Result<Messages> {
        let mut messages = Messages { file, size, schema: Schema::empty(), all: Vec::new() };
        if *messages.bytes(0, MAGIC.len() as u64)? == *MAGIC {
            messages.follow_footer()?;
        } else {
            let mut offset = 0;
            while let Some(next) = messages.add(offset)? {
                offset = next;
            }
        }
        Ok(messages)
    }

    pub fn load(&self, block: &Block) -> Result<Buffer> {
        self.bytes(block.offset() as u64, block.metaDataLength() as u64 + block.bodyLength() as u64)
    }

    fn follow_footer(&mut self) -> Result<()> {
        let end = self.size.saturating_sub(10);
        let len = read_footer_length(self.array(end)?)? as u64;
        let footer = self.header(end.checked_sub(len).ok_or_else(cut_short)?, len)?;
        let footer = root_as_footer(&footer).map_err(damage)?;
        self.schema = try_fb_to_schema(footer.schema().ok_or_else(cut_short)?)?;
        for block in footer.dictionaries().into_iter().chain(footer.recordBatches()).flatten() {
            self.add(block.offset() as u64)?.ok_or_else(cut_short)?;
        }
        Ok(())
    }

    /// Notes the message at `offset`, and returns where it ends, unless the stream ends there.
    fn add(&mut self, offset: u64) -> Result<Option<u64>> {
        if offset == self.size {
            return Ok(None);
        }
        let prefix = if self.array(offset)? == CONTINUATION { 8 } else { 4 };
        let len = u64::from(u32::from_le_bytes(self.array(offset + prefix - 4)?));
        if len == 0 {
            return Ok(None);
        }
        let header = self.header(offset + prefix, len)?;
        let header = root_as_message(&header).map_err(damage)?;
        let body = offset + prefix + len;
        let end = body.checked_add(header.bodyLength() as u64).filter(|&end| end <= self.size);
        let end = end.ok_or_else(cut_short)?;
        if let Some(schema) = header.header_as_schema() {
            self.schema = try_fb_to_schema(schema)?;
            return Ok(Some(end));
        }
        let dictionary = header.header_as_dictionary_batch().and_then(|it| it.data());
        let batch = header.header_as_record_batch().or(dictionary).ok_or_else(cut_short)?;
        let mut bytes = end - offset;
        for buffer in
            batch.buffers().filter(|_| batch.compression().is_some()).into_iter().flatten()
        {
            // A compressed buffer starts with its full length.
            if buffer.length() > 0 {
                let length = self.array(body.saturating_add(buffer.offset() as u64))?;
                bytes = bytes.saturating_add(i64::from_le_bytes(length).max(0) as u64);
            }
        }
        let rows = u64::try_from(batch.length()).map_err(damage)?;
        let block = Block::new(offset as i64, (prefix + len) as i32, header.bodyLength());
        self.all.push(Message { block, rows: dictionary.is_none().then_some(rows), bytes });
        Ok(Some(end))
    }

    fn header(&self, offset: u64, len: u64) -> Result<Buffer> {
        if len > MAX_HEADER_BYTES {
            Err(damage("a header is too long"))
        } else {
            self.bytes(offset, len)
        }
    }

    fn array<const N: usize>(&self, offset: u64) -> Result<[u8; N]> {
        Ok(*self.bytes(offset, N as u64)?.first_chunk().expect("it has that length"))
    }

    fn bytes(&self, offset: u64, len: u64) -> Result<Buffer> {
        offset.checked_add(len).filter(|&end| end <= self.size).ok_or_else(cut_short)?;
        let mut bytes = MutableBuffer::from_len_zeroed(len as usize);
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

pub fn damage(cause: impl ToString) -> ArrowError {
    ArrowError::IpcError(cause.to_string())
}

fn cut_short() -> ArrowError {
    damage("a part of it is missing")
}
