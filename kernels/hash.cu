// Hashes node ids.

#include "xxh64.cuh"

// Replaces each id by its XXH64. One thread for each id.
KERNEL hash_u64(u32 count, u64 seed, u64* ids) {
    const u32 i = global_thread();
    if (i < count) ids[i] = xxh64(ids[i], seed);
}
