// Exclusive prefix sums in one pass, and the compaction that they make possible.
//
// A block learns the sum of the tiles before its own by looking back at what they have published
// (Merrill and Garland's decoupled look-back). Tiles are handed out by ticket, so a block only
// ever waits for blocks that have already started.

#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "marks.cuh"

// A tile's status is 0 until it holds one of these flags above a 32-bit sum.
constexpr u64 OWN_SUM = 1ull << 32;
constexpr u64 RUNNING_SUM = 2ull << 32;

// Publishes `tile`'s sum and returns that of all earlier tiles. Called by one whole warp.
INLINE u32 look_back(u64* statuses, u32 tile, u32 own) {
    if (lane() == 0) publish(&statuses[tile], OWN_SUM | own);
    u32 before = 0;
    for (int other = int(tile) - 1 - int(lane());; other -= WARP_THREADS) {
        u64 status = RUNNING_SUM;
        if (other >= 0) {
            do status = peek(&statuses[other]);
            while (status == 0);
        }
        // The nearest running sum already covers the tiles that later lanes looked at.
        const u32 running = __ballot_sync(ALL_LANES, (status & RUNNING_SUM) != 0);
        const bool covered = (running & ((1u << lane()) - 1)) != 0;
        before += warp_reduce(covered ? 0 : u32(status), [](u32 a, u32 b) { return a + b; });
        if (running != 0) break;
    }
    if (lane() == 0) publish(&statuses[tile], RUNNING_SUM | (before + own));
    return before;
}

// Replaces each value by the sum of those before it, modulo 2^32, and writes the sum of all.
// Requires `progress` to be zeros: the ticket counter, then a status for each block.
KERNEL scan_u32(u32 count, u32* values, u64* progress, u32* total) {
    constexpr u32 ITEMS = SCAN_TILE / BLOCK_THREADS;
    using Load = cub::BlockLoad<u32, BLOCK_THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
    using Scan = cub::BlockScan<u32, BLOCK_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    using Store = cub::BlockStore<u32, BLOCK_THREADS, ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;
    __shared__ Load::TempStorage load;
    __shared__ Scan::TempStorage scan;
    __shared__ Store::TempStorage store;
    __shared__ u32 ticket;

    if (threadIdx.x == 0) ticket = atomicAdd(progress, 1);
    __syncthreads();
    const u32 tile = ticket, first = tile * SCAN_TILE;
    const u32 length = min(count - first, SCAN_TILE);

    auto sum_before = [&](u32 own) {
        const u32 before = look_back(progress + 1, tile, own);
        if (lane() == 0 && first + length == count) *total = before + own;
        return before;
    };
    u32 items[ITEMS];
    Load(load).Load(values + first, items, length, 0);
    Scan(scan).ExclusiveSum(items, items, sum_before);
    Store(store).Store(values + first, items, length);
}

// Lists the positions of the marked items, then `count`. One thread for each item.
// Requires `positions` to hold one more than there are marks.
KERNEL scan_positions(u32 count, const u32* words, const u32* before, u32* positions) {
    const u32 i = global_thread();
    if (i >= count) return;
    const u32 place = rank(words, before, i);
    const bool marked = is_marked(words, i);
    if (marked) positions[place] = i;
    if (i == count - 1) positions[place + marked] = count;
}
