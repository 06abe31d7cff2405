//! The nodes of a sample, in the order that they were reached.
//!
//! Unlike a build's ids, most that are looked up here are new, and they are few. So the table is only
//! their places, which keeps it in the cache, and it is sized before each hop.

use crate::ops::{mix, prefetch};

#[derive(Clone, Copy)]
pub struct Member {
    pub number: u64,
    /// The place of its seed in a disjoint sample, and else 0.
    pub root: u32,
    /// Among the sample's nodes of its type.
    pub place: u32,
}

#[derive(Default)]
pub struct Members {
    pub all: Vec<Member>,
    /// Open addressing. A slot has one more than a place in `all`, or 0.
    slots: Vec<u32>,
}

impl Members {
    /// Makes room for so many `more`, and takes note of all so far. Of two that are the same, the
    /// first is found.
    pub fn reserve(&mut self, more: usize) {
        self.all.reserve(more);
        self.slots = vec![0; (3 * (self.all.len() + more) + 1).next_power_of_two()];
        for at in 0..self.all.len() {
            if let Err(slot) = self.find(self.all[at].number, self.all[at].root) {
                self.slots[slot] = at as u32 + 1;
            }
        }
    }

    /// A member's place in its type; or else the slot where it belongs.
    #[inline(always)]
    pub fn find(&self, number: u64, root: u32) -> Result<u32, usize> {
        let mask = self.slots.len() - 1;
        let mut slot = self.home(number, root);
        while let Some(at) = self.slots[slot].checked_sub(1) {
            let member = &self.all[at as usize];
            if (member.number, member.root) == (number, root) {
                return Ok(member.place);
            }
            slot = (slot + 1) & mask;
        }
        Err(slot)
    }

    /// Starts to load a member's slot into the cache.
    #[inline(always)]
    pub fn fetch(&self, number: u64, root: u32) {
        prefetch(self.slots.as_ptr().wrapping_add(self.home(number, root)).cast());
    }

    #[inline(always)]
    fn home(&self, number: u64, root: u32) -> usize {
        mix(mix(number, root.into()), 0) as usize & (self.slots.len() - 1)
    }

    #[inline(always)]
    pub fn insert(&mut self, slot: usize, member: Member) {
        self.all.push(member);
        self.slots[slot] = self.all.len() as u32;
    }
}
