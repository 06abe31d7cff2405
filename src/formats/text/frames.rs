//! Finds the frames of a bgzf or zstd file from their headers alone. Each is compressed by itself,
//! so several workers can share such a file.

use std::io::{self, Read, Take};
use std::ops::Range;

use super::compression::{Compression, zstd_window};
use crate::storage::Handle;

/// A reader decodes a frame from its start, so sharing gains nothing if one holds more text than
/// this, or more than one part in so many of the whole.
const MAX_FRAME_TEXT: u64 = 256 << 20;
const LEAST_PARTS: u64 = 3;

/// To name a bad row's line takes a second decoder. Any worker has room for two with this window.
const MAX_WINDOW: u64 = 4 << 20;

/// About how many of the places between frames are remembered.
const REMEMBERED: u64 = 4096;

/// How much some frames take in the file, and how much text they hold.
#[derive(Debug, Default, Clone, Copy)]
struct Size {
    stored: u64,
    text: u64,
}

#[derive(Debug)]
pub struct Frames {
    /// What lies before each remembered place, from the file's start to its end.
    places: Vec<Size>,
}

impl Frames {
    /// Those of a `file` of this `size`, if they are small and all state their sizes. Whatever is
    /// damaged is left for the decompressor to report.
    pub fn find(file: &Handle, size: u64, compression: Compression) -> Option<Frames> {
        let measure = match compression {
            Compression::Gzip => bgzf_block,
            Compression::Zstd(_) => zstd_frame,
            _ => return None,
        };
        let (mut at, mut largest) = (Size::default(), 0);
        let mut places = vec![at];
        while at.stored < size {
            let frame = measure(file, at.stored)?;
            at = Size { stored: at.stored + frame.stored, text: at.text + frame.text };
            largest = largest.max(frame.text);
            if at.stored == size || at.stored - places.last()?.stored > size / REMEMBERED {
                places.push(at);
            }
        }
        (at.stored == size && largest * LEAST_PARTS <= at.text).then_some(Frames { places })
    }

    pub fn text_len(&self) -> u64 {
        self.places.last().map_or(0, |end| end.text)
    }

    /// The text from not long before `offset` on, and where that starts. `decode` gives the text
    /// of a range of the file.
    pub fn read_near<D>(&self, offset: u64, decode: D) -> (FramedText<D>, u64) {
        let first = self.places.partition_point(|place| place.text < offset).saturating_sub(1);
        let places = self.places[first..].iter().rev().copied().collect();
        let text: Box<dyn Read + Send> = Box::new(io::empty());
        (FramedText { places, decode, text: text.take(0) }, self.places[first].text)
    }
}

/// Holds the text between each two places to its stated length. A reader may stop before the end
/// of a frame, where the decoder would notice, and the workers' shares would then leave a gap.
pub struct FramedText<D> {
    /// Those yet to come, the last first.
    places: Vec<Size>,
    decode: D,
    text: Take<Box<dyn Read + Send>>,
}

impl<D: FnMut(Range<u64>) -> io::Result<Box<dyn Read + Send>>> Read for FramedText<D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.text.read(buffer)?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            } else if self.text.limit() > 0 || self.text.get_mut().read(&mut [0])? > 0 {
                return Err(io::Error::other("a frame is not of the size that it states"));
            }
            let [.., end, start] = self.places[..] else { return Ok(0) };
            self.places.pop();
            self.text = (self.decode)(start.stored..end.stored)?.take(end.text - start.text);
        }
    }
}

fn read<const N: usize>(file: &Handle, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// A gzip member whose one extra field, `BC`, has its stored size. Any member ends with its text's.
fn bgzf_block(file: &Handle, start: u64) -> Option<Size> {
    let [0x1f, 0x8b, 8, 4, .., 6, 0, b'B', b'C', 2, 0, low, high] = read::<18>(file, start)? else {
        return None;
    };
    let stored = u64::from(u16::from_le_bytes([low, high])) + 1;
    let text = u32::from_le_bytes(read(file, (start + stored).checked_sub(4)?)?);
    Some(Size { stored, text: text.into() })
}

/// A frame's header has the size of its text. The stored size takes a walk over its blocks.
fn zstd_frame(file: &Handle, start: u64) -> Option<Size> {
    const REPEATED_BYTE: u32 = 1;
    let flags = match read::<8>(file, start)? {
        [0x50..=0x5f, 0x2a, 0x4d, 0x18, skipped @ ..] => {
            return Some(Size { stored: 8 + u64::from(u32::from_le_bytes(skipped)), text: 0 });
        }
        [0x28, 0xb5, 0x2f, 0xfd, flags, ..] => usize::from(flags),
        _ => return None,
    };
    let (one_segment, checksum) = (flags >> 5 & 1, flags >> 2 & 1);
    let header_len = 6 - one_segment + [0, 1, 2, 4][flags & 3] + [one_segment, 2, 4, 8][flags >> 6];
    let mut header = vec![0; header_len];
    file.read_exact_at(&mut header, start).ok()?;
    let text = zstd::zstd_safe::get_frame_content_size(&header).ok()?;
    let text = text.filter(|&text| text <= MAX_FRAME_TEXT && zstd_window(&header) <= MAX_WINDOW)?;

    let mut stored = header_len as u64;
    loop {
        let [low, middle, high] = read(file, start + stored)?;
        let block = u32::from_le_bytes([low, middle, high, 0]);
        let (is_last, kind, len) = (block & 1 == 1, block >> 1 & 3, block >> 3);
        stored += 3 + u64::from(if kind == REPEATED_BYTE { 1 } else { len });
        if is_last {
            return Some(Size { stored: stored + 4 * checksum as u64, text });
        } else if len == 0 {
            // Zeros would otherwise be walked three bytes at a time.
            return None;
        }
    }
}
