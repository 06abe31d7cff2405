// The hash table that numbers ids: open addressing, with linear probing.
#pragma once

#include "xxh64.cuh"

// A fresh slot is all ones. The id that looks like a fresh slot has the extra one at the end.
struct alignas(16) Slot {
    u64 id;
    u32 number;
};
constexpr u64 VACANT = ~0ull;

// Ids may have been shared out by their hash with seed 0, which would crowd them together here.
constexpr u64 TABLE_SEED = 1;

// The first slot on the path of `id` whose `owner` is that id or vacant. Traps if there is none.
template <typename Owner>
INLINE u32 probe(u32 capacity, u64 id, Owner owner) {
    if (id == VACANT) return capacity;
    u32 slot = __umulhi(xxh64(id, TABLE_SEED) >> 32, capacity);
    for (u32 probes = 0; probes < capacity; ++probes) {
        const u64 found = owner(slot);
        if (found == VACANT || found == id) return slot;
        slot = slot + 1 == capacity ? 0 : slot + 1;
    }
    __trap();
    return capacity;
}
