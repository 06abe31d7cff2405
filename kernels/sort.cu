// A stable radix sort of 64-bit keys, least digit first, alone or with 32-bit values.
//
// One sweep counts the digits of every pass. Each pass then reads and writes the keys once, with
// CUB's onesweep agent. CUB's own dispatch is host C++, so src/gpu/ops/sort.rs stands for it.

// The agent uses the block loads without including them.
#include <cub/block/block_load.cuh>

#include <cub/agent/agent_radix_sort_onesweep.cuh>

#include "common.cuh"

constexpr u32 RADIX = 1 << RADIX_BITS;
constexpr u32 MAX_PASSES = 64 / RADIX_BITS;
static_assert(RADIX == BLOCK_THREADS, "one thread for each digit");

// Adds to `varying` the bits in which some key differs from the first.
KERNEL sort_varying(u32 count, const u64* keys, u64* varying) {
    const u32 first = blockIdx.x * SURVEY_TILE, end = min(first + SURVEY_TILE, count);
    const u64 reference = keys[0];
    u64 bits = 0;
#pragma unroll 8
    for (u32 i = first + threadIdx.x; i < end; i += BLOCK_THREADS) bits |= keys[i] ^ reference;
    bits = warp_reduce(bits, [](u64 a, u64 b) { return a | b; });
    if (lane() == 0 && (bits & ~peek(varying)) != 0) atomicOr(varying, bits);
}

// Adds the number of keys with each digit to `bins`, which holds RADIX counters for each pass.
// A pass takes those of `bits` that lie within RADIX_BITS of the lowest one still left.
KERNEL sort_histogram(u32 count, const u64* keys, u64 bits, u32* bins) {
    constexpr u32 ITEMS = 8;  // Loads in flight for each thread.
    __shared__ u32 counts[MAX_PASSES][RADIX];
    for (u32 pass = 0; pass < MAX_PASSES; ++pass) counts[pass][threadIdx.x] = 0;
    __syncthreads();

    const u32 first = blockIdx.x * SURVEY_TILE, end = min(first + SURVEY_TILE, count);
    for (u32 i = first + threadIdx.x; i < end; i += ITEMS * BLOCK_THREADS) {
        u64 items[ITEMS];
        for (u32 k = 0; k < ITEMS; ++k) {
            items[k] = i + k * BLOCK_THREADS < end ? keys[i + k * BLOCK_THREADS] & bits : 0;
        }
        u32 pass = 0;
        for (u64 left = bits; left != 0; ++pass) {
            const u32 shift = __ffsll(left) - 1;
            left &= ~(u64(RADIX - 1) << shift);
            for (u32 k = 0; k < ITEMS; ++k) {
                const u32 digit = (items[k] >> shift) % RADIX;
                if (i + k * BLOCK_THREADS < end) atomicAdd(&counts[pass][digit], 1);
            }
        }
    }
    __syncthreads();

    for (u32 pass = 0; pass < MAX_PASSES; ++pass) {
        const u32 seen = counts[pass][threadIdx.x];
        if (seen != 0) atomicAdd(&bins[pass * RADIX + threadIdx.x], seen);
    }
}

// Turns each pass's counts into the places where its digits begin. One block for each pass.
KERNEL sort_bins(u32 /* passes */, u32* bins) {
    using Scan = cub::BlockScan<u32, BLOCK_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage scan;
    u32 bin = bins[global_thread()];
    Scan(scan).ExclusiveSum(bin, bin);
    bins[global_thread()] = bin;
}

// CUB scales the 30 items of 4 bytes to 15 keys for each thread.
using Policy = cub::AgentRadixSortOnesweepPolicy<
    SORT_THREADS, 30, u64, 1, cub::RADIX_RANK_MATCH_EARLY_COUNTS_ANY,
    cub::BLOCK_SCAN_RAKING_MEMOIZE, cub::RADIX_SORT_STORE_DIRECT, RADIX_BITS>;

// Moves the keys, and their values, into the order of bits `shift..shift + width`.
// Requires count <= 2^28, and `progress` to be zeros: RADIX for each block, then a ticket counter.
template <typename Value>
INLINE void sweep(
    u32 count, u32 pass, u32 shift, u32 width, const u32* bins, u32* progress, const u64* keys,
    u64* keys_out, const Value* values, Value* values_out
) {
    using cub::detail::radix_sort::AgentRadixSortOnesweep;
    using Agent = AgentRadixSortOnesweep<Policy, false, u64, Value, u32, int>;
    static_assert(Agent::BLOCK_THREADS == SORT_THREADS && Agent::TILE_ITEMS == SORT_TILE);
    __shared__ typename Agent::TempStorage shared;
    int* statuses = reinterpret_cast<int*>(progress);
    Agent(
        shared, statuses, statuses + gridDim.x * RADIX, nullptr, bins + pass * RADIX, keys_out,
        keys, values_out, values, count, shift, width
    ).Process();
}

extern "C" __global__ __launch_bounds__(SORT_THREADS) void sort_keys(
    u32 count, u32 pass, u32 shift, u32 width, const u32* bins, u32* progress, const u64* keys,
    u64* keys_out
) {
    cub::NullType* none = nullptr;
    sweep(count, pass, shift, width, bins, progress, keys, keys_out, none, none);
}

extern "C" __global__ __launch_bounds__(SORT_THREADS) void sort_pairs(
    u32 count, u32 pass, u32 shift, u32 width, const u32* bins, u32* progress, const u64* keys,
    u64* keys_out, const u32* values, u32* values_out
) {
    sweep(count, pass, shift, width, bins, progress, keys, keys_out, values, values_out);
}
