// Takes sorted keys apart into the rows and columns of a CSR matrix.

#include "common.cuh"

// The row of each segment that begins at `keys[bounds[i]]`. One thread for each row.
KERNEL csr_rows(u32 count, const u32* bounds, const u64* keys, u32 col_bits, u64* rows) {
    const u32 i = global_thread();
    if (i < count) rows[i] = keys[bounds[i]] >> col_bits;
}

// Replaces each key by its column. One thread for each key.
KERNEL csr_cols(u32 count, u32 col_bits, u64* keys) {
    const u32 i = global_thread();
    if (i < count) keys[i] &= (1ull << col_bits) - 1;
}
