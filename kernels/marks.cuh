// One bit for each item, from which any thread can tell how many marked items precede any item.
//
// Marking also counts the set bits of each word. Once `scan_u32` has turned those counts into
// `before`, a rank costs two reads from arrays that take a quarter of a byte for each item.
#pragma once

#include "common.cuh"

// Marks this thread's item, or not. Every thread of the warp must call it.
INLINE void mark(bool marked, u32 count, u32* words, u32* counts) {
    const u32 word = __ballot_sync(ALL_LANES, marked);
    const u32 i = global_thread();
    if (lane() == 0 && i < count) {
        words[i / WARP_THREADS] = word;
        counts[i / WARP_THREADS] = __popc(word);
    }
}

INLINE bool is_marked(const u32* words, u32 i) {
    return words[i / WARP_THREADS] >> (i % WARP_THREADS) & 1;
}

// How many items before item `i` are marked.
INLINE u32 rank(const u32* words, const u32* before, u32 i) {
    const u32 earlier = (1u << (i % WARP_THREADS)) - 1;
    return before[i / WARP_THREADS] + __popc(words[i / WARP_THREADS] & earlier);
}
