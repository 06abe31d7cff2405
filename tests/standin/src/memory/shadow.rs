//! Remembers who last touched each byte, and decides whether the next access is allowed.
//!
//! Time is a logical clock that ticks at launches, block barriers and warp barriers. Two accesses
//! race if one writes, they are not both volatile or atomic, and no tick that both threads took
//! part in lies between them. A race is found whichever of the two happened to run first.

use std::fmt;

use super::Violation;

/// A thread's block above its 10 bits within that block.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Thread(u32);

impl Thread {
    /// The most blocks whose threads can be told apart.
    pub const MAX_BLOCKS: u32 = 1 << 22;

    pub fn new(block: u32, thread: u32) -> Self {
        Thread(block << 10 | thread)
    }

    fn block(self) -> u32 {
        self.0 >> 10
    }

    fn warp(self) -> u32 {
        self.0 >> 5
    }

    fn lane(self) -> usize {
        self.0 as usize % 32
    }
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "block {}, thread {}", self.block(), self.0 % 1024)
    }
}

/// One access. The default, at time 0, stands for none.
#[derive(Default, Clone, Copy)]
struct Stamp {
    thread: Thread,
    /// The time, above one bit for a strong access.
    time_and_strength: u32,
}

impl Stamp {
    fn time(self) -> u32 {
        self.time_and_strength >> 1
    }

    fn is_strong(self) -> bool {
        self.time_and_strength & 1 != 0
    }
}

/// A thread about to access memory, and the last times it synchronised with others.
pub struct Accessor<'a> {
    pub thread: Thread,
    /// The access is volatile or atomic.
    pub strong: bool,
    pub now: u32,
    pub launched: u32,
    pub block_synced: u32,
    /// With each lane of its warp.
    pub lanes_synced: &'a [u32; 32],
}

impl Accessor<'_> {
    fn stamp(&self) -> Stamp {
        Stamp { thread: self.thread, time_and_strength: self.now << 1 | u32::from(self.strong) }
    }

    /// Whether `earlier` comes before this access in every possible schedule.
    #[inline]
    fn follows(&self, earlier: Stamp) -> bool {
        let (time, other) = (earlier.time(), earlier.thread);
        time < self.launched
            || other == self.thread
            || (other.block() == self.thread.block() && time < self.block_synced)
            || (other.warp() == self.thread.warp() && time < self.lanes_synced[other.lane()])
    }

    #[inline]
    fn check(&self, earlier: Stamp, access: &'static str) -> Result<(), Violation> {
        if self.follows(earlier) || (self.strong && earlier.is_strong()) {
            return Ok(());
        }
        Err(Violation::Race { access, by: earlier.thread })
    }
}

#[derive(Default, Clone, Copy)]
struct Cell {
    writer: Stamp,
    reader: Stamp,
    /// An earlier read that `reader` does not cover. Without it, a thread could hide another's
    /// read by reading before it writes.
    other_reader: Stamp,
}

/// The history of one allocation, in cells as wide as its narrowest access so far.
pub struct Shadow {
    cells: Vec<Cell>,
    /// A cell covers `1 << cell_bits` bytes.
    cell_bits: u32,
}

impl Shadow {
    /// The time of every write by the host. Launches come later.
    pub const HOST_TIME: u32 = 1;

    pub fn new(bytes: usize) -> Self {
        Shadow { cells: vec![Cell::default(); bytes.div_ceil(8)], cell_bits: 3 }
    }

    #[inline]
    pub fn read(&mut self, offset: usize, bytes: usize, by: &Accessor) -> Result<(), Violation> {
        for cell in self.cells(offset, bytes) {
            if cell.writer.time() == 0 {
                return Err(Violation::Uninitialised);
            }
            by.check(cell.writer, "write")?;
            let covers = by.follows(cell.reader) && (!by.strong || cell.reader.is_strong());
            if !covers && cell.reader.time() >= by.launched {
                cell.other_reader = cell.reader;
            }
            cell.reader = by.stamp();
        }
        Ok(())
    }

    #[inline]
    pub fn write(&mut self, offset: usize, bytes: usize, by: &Accessor) -> Result<(), Violation> {
        for cell in self.cells(offset, bytes) {
            by.check(cell.writer, "write")?;
            by.check(cell.reader, "read")?;
            by.check(cell.other_reader, "read")?;
            cell.writer = by.stamp();
        }
        Ok(())
    }

    pub fn host_read(&mut self, offset: usize, bytes: usize) -> Result<(), Violation> {
        let written = self.cells(offset, bytes).iter().all(|cell| cell.writer.time() != 0);
        written.then_some(()).ok_or(Violation::Uninitialised)
    }

    pub fn host_write(&mut self, offset: usize, bytes: usize) {
        let writer = Stamp { time_and_strength: Self::HOST_TIME << 1, ..Stamp::default() };
        self.cells(offset, bytes).fill(Cell { writer, ..Cell::default() });
    }

    pub fn written_since(&self, offset: usize, time: u32) -> bool {
        self.cells[offset >> self.cell_bits].writer.time() >= time
    }

    /// The cells of exactly these bytes, which are split first if they would cover more.
    #[inline]
    fn cells(&mut self, offset: usize, bytes: usize) -> &mut [Cell] {
        let alignment = (offset | bytes).trailing_zeros();
        if alignment < self.cell_bits {
            self.split(alignment);
        }
        &mut self.cells[offset >> self.cell_bits..(offset + bytes) >> self.cell_bits]
    }

    #[cold]
    fn split(&mut self, cell_bits: u32) {
        let shift = self.cell_bits - cell_bits;
        self.cells = (0..self.cells.len() << shift).map(|i| self.cells[i >> shift]).collect();
        self.cell_bits = cell_bits;
    }
}
