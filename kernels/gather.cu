// Moves the items of a column to where an index says. One thread for each item of the result.

#include "common.cuh"

// The index that leaves every item in place.
KERNEL gather_identity(u32 count, u32* index) {
    const u32 i = global_thread();
    if (i < count) index[i] = i;
}

// Requires index[i] < length of `column`.
KERNEL gather_u64(u32 count, const u32* index, const u64* column, u64* gathered) {
    const u32 i = global_thread();
    if (i < count) gathered[i] = column[index[i]];
}
