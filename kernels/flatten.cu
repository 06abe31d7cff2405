// Translates edges to node numbers, flattens each into a key, and groups the keys by bucket.
//
// An edge's tag is its position above its bucket. A stable sort of the tags by their low bits,
// between the first kernel and the others, gives both the order and the buckets' bounds.

#include "common.cuh"

// Two local numbers.
struct alignas(8) Edge {
    u32 row, col;
};

// The least pair of a bucket.
struct alignas(16) Start {
    u64 row, col;
};

constexpr u32 BUCKET_BITS = 16;

// One thread for each edge. Requires every local number to be below the length of `numbers`.
KERNEL flatten_keys(
    u32 count, const Edge* edges, const u64* numbers, u32 num_buckets, const Start* starts,
    u32 col_bits, u64* keys, u64* tags
) {
    const u32 i = global_thread();
    if (i >= count) return;
    const Edge edge = edges[i];
    const u64 row = numbers[edge.row], col = numbers[edge.col];
    const u32 bucket = partition_point<u32>(1, num_buckets, [&](u32 other) {
        const Start start = starts[other];
        return start.row < row || (start.row == row && start.col <= col);
    }) - 1;
    keys[i] = flat_key(row - starts[bucket].row, col, 1ull << col_bits);
    tags[i] = u64(i) << BUCKET_BITS | bucket;
}

// Puts the keys in the order of the sorted `tags`. One thread for each edge.
KERNEL flatten_group(u32 count, const u64* tags, const u64* keys, u64* grouped, u32* origins) {
    const u32 i = global_thread();
    if (i >= count) return;
    const u32 origin = tags[i] >> BUCKET_BITS;
    grouped[i] = keys[origin];
    origins[i] = origin;
}

// Finds where each bucket begins in the sorted `tags`. One thread for each bucket, and one more.
KERNEL flatten_offsets(u32 count, u32 num_tags, const u64* tags, u32* offsets) {
    const u32 bucket = global_thread();
    if (bucket >= count) return;
    auto is_earlier = [&](u32 i) { return tags[i] % (1 << BUCKET_BITS) < bucket; };
    offsets[bucket] = partition_point<u32>(0, num_tags, is_earlier);
}
