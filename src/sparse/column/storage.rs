//! Where a column's items are: in ordinary memory, in page-locked memory, or on a GPU.

use std::sync::Arc;

use bytemuck::Pod;

use super::host::{Span, Word};
use super::{Column, Kind};
use crate::gpu::{self, Buffer, Item, PageLock, Stream, View};
use crate::sparse::{Device, Error, Result};

pub enum Storage {
    Host(Host),
    Gpu(Buffer),
}

pub struct Host {
    /// It comes first so that it is dropped first.
    lock: Option<PageLock>,
    memory: Memory,
}

/// A vector keeps the alignment that it was allocated with, so each size of item has its own.
enum Memory {
    One(Vec<u8>),
    Four(Vec<u32>),
    Eight(Vec<u64>),
}

/// Evaluates `body` with `items` bound to the vector of `memory`.
macro_rules! with_vec {
    ($memory:expr, $items:ident => $body:expr) => {
        match $memory {
            Memory::One($items) => $body,
            Memory::Four($items) => $body,
            Memory::Eight($items) => $body,
        }
    };
}

impl Host {
    fn from_vec<T: Pod>(items: Vec<T>) -> Host {
        let memory = match size_of::<T>() {
            1 => Memory::One(bytemuck::cast_vec(items)),
            4 => Memory::Four(bytemuck::cast_vec(items)),
            _ => Memory::Eight(bytemuck::cast_vec(items)),
        };
        Host { lock: None, memory }
    }

    pub fn zeros(kind: Kind, len: usize) -> Result<Host> {
        Ok(match kind.size() {
            1 => Host::from_vec(zeros::<u8>(len)?),
            4 => Host::from_vec(zeros::<u32>(len)?),
            _ => Host::from_vec(zeros::<u64>(len)?),
        })
    }

    fn bytes(&self) -> &[u8] {
        with_vec!(&self.memory, items => bytemuck::cast_slice(items))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        with_vec!(&mut self.memory, items => bytemuck::cast_slice_mut(items))
    }
}

/// A vector of zeros, or an error where the system has no room for it.
pub fn zeros<T: Pod>(len: usize) -> Result<Vec<T>> {
    let refused = |()| Error::OutOfMemory { bytes: len as u128 * size_of::<T>() as u128 };
    let mut items = bytemuck::try_zeroed_vec::<T>(len).map_err(refused)?;
    crate::huge_pages::advise(items.as_mut_ptr().cast(), size_of_val(&items[..]));
    Ok(items)
}

pub fn size_of_column(kind: Kind, len: usize) -> Result<usize> {
    let bytes = len as u128 * kind.size() as u128;
    bytes.try_into().map_err(|_| Error::OutOfMemory { bytes })
}

impl Column {
    pub fn from_vec<T: Word>(items: Vec<T>) -> Column {
        let len = items.len();
        Column::new(Storage::Host(Host::from_vec(items)), T::KIND, len)
    }

    /// Copies nothing if the column is all that is left of a vector.
    pub fn into_vec<T: Word>(self) -> Result<Vec<T>> {
        let mut column = self.to_device(&Device::CPU)?;
        drop(self);
        let Storage::Host(host) = column.own()? else { unreachable!("it is on the host") };
        host.lock = None;
        Ok(with_vec!(&mut host.memory, items => bytemuck::cast_vec(std::mem::take(items))))
    }

    /// The bytes of its items, unless it is on a GPU.
    pub fn bytes(&self) -> Option<&[u8]> {
        let Storage::Host(host) = &*self.storage else { return None };
        let size = self.kind.size();
        Some(&host.bytes()[self.items.start * size..self.items.end * size])
    }

    pub fn device(&self) -> Device {
        Device(self.stream().cloned())
    }

    pub(super) fn stream(&self) -> Option<&Arc<Stream>> {
        self.buffer().map(|buffer| &buffer.stream)
    }

    pub fn buffer(&self) -> Option<&Buffer> {
        match &*self.storage {
            Storage::Host(_) => None,
            Storage::Gpu(buffer) => Some(buffer),
        }
    }

    /// Where its first item is, if it is on a GPU.
    pub fn device_address(&self) -> Option<u64> {
        Some(self.buffer()?.address + (self.items.start * self.kind.size()) as u64)
    }

    pub(super) fn view(&self) -> View<'_> {
        let buffer = self.buffer().expect("the columns of one call share a device");
        buffer.view(self.items.clone(), self.kind.size(), self.kind as u64)
    }

    /// The same items on `device`. Copies nothing if they are there already.
    pub fn to_device(&self, device: &Device) -> Result<Column> {
        let storage = match (&*self.storage, &device.0) {
            _ if self.device() == *device => return Ok(self.clone()),
            (Storage::Gpu(_), Some(_)) => return self.to_device(&Device::CPU)?.to_device(device),
            (Storage::Gpu(buffer), None) => Storage::Host(match self.kind.size() {
                1 => self.download::<u8>(buffer)?,
                4 => self.download::<u32>(buffer)?,
                _ => self.download::<u64>(buffer)?,
            }),
            (Storage::Host(host), stream) => {
                let (stream, bytes) = stream.as_ref().zip(self.bytes()).expect("it is an upload");
                let memory = match host.lock {
                    _ if bytes.is_empty() => return Column::on_gpu(stream, self.kind, 0),
                    Some(_) => stream.upload_pinned(bytes)?,
                    None => stream.upload(bytes)?,
                };
                Storage::Gpu(Buffer::new(stream, memory))
            }
        };
        Ok(Column::new(storage, self.kind, self.len()))
    }

    fn download<T: Item>(&self, buffer: &Buffer) -> Result<Host> {
        let mut items = zeros::<T>(self.len())?;
        items.clear();
        buffer.download(self.items.clone(), &mut items)?;
        Ok(Host::from_vec(items))
    }

    /// Its storage, which is first copied unless it is this column's alone, and all of it.
    pub(super) fn own(&mut self) -> Result<&mut Storage> {
        let is_whole = match &*self.storage {
            Storage::Host(host) => host.bytes().len() == self.len() * self.kind.size(),
            Storage::Gpu(_) => true,
        };
        if !is_whole || Arc::get_mut(&mut self.storage).is_none() {
            *self = self.copy_as(self.kind)?;
        }
        Ok(Arc::get_mut(&mut self.storage).expect("a copy is not shared"))
    }

    /// All of a column on the host, to be changed in place.
    pub(super) fn span(&mut self) -> Result<Span<'_>> {
        let kind = self.kind;
        let Storage::Host(host) = self.own()? else { unreachable!("it is on the host") };
        Ok(Span::new(kind, host.bytes_mut()))
    }

    pub fn is_pinned(&self) -> bool {
        matches!(&*self.storage, Storage::Host(Host { lock: Some(_), .. }))
    }

    /// Page-locks or releases a column on the host that is not empty. Its clones stay as they are.
    pub fn set_pinned(&mut self, pinned: bool) -> Result<()> {
        if pinned != self.is_pinned() {
            let stream = pinned.then(|| gpu::shared_stream(None)).transpose()?;
            let Storage::Host(host) = self.own()? else { unreachable!("it is on the host") };
            // SAFETY: the lock is dropped before the memory, and before that is taken away.
            let lock = stream.map(|stream| unsafe { PageLock::new(&stream, host.bytes()) });
            host.lock = lock.transpose()?;
        }
        Ok(())
    }
}
