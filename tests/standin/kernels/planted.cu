// Small kernels that are right, unless `planted` switches on the one bug that each is named for.
//
// All take (planted, input, output, zeroed scratch), with one input word for each thread.

#include "common.cuh"

#define PLANTED(name) KERNEL name(u32 planted, const u32* in, u32* out, u32* scratch)

// Copies.
PLANTED(overrun) { out[global_thread() + planted] = in[global_thread()]; }

// Copies.
PLANTED(misalignment) {
    const char* bytes = reinterpret_cast<const char*>(in) + (global_thread() == 0 ? planted : 0);
    out[global_thread()] = reinterpret_cast<const u32*>(bytes)[global_thread()];
}

// Reverses each block's words.
PLANTED(no_barrier) {
    __shared__ u32 words[BLOCK_THREADS];
    words[threadIdx.x] = 0;
    __syncthreads();
    words[threadIdx.x] = in[global_thread()];
    if (!planted) __syncthreads();
    out[global_thread()] = words[BLOCK_THREADS - 1 - threadIdx.x];
}

// Swaps neighbours.
PLANTED(no_syncwarp) {
    __shared__ u32 words[BLOCK_THREADS];
    words[threadIdx.x] = in[global_thread()];
    if (!planted) __syncwarp();
    out[global_thread()] = words[threadIdx.x ^ 1];
}

// Copies.
PLANTED(divergent_barrier) {
    if (threadIdx.x >= planted) __syncthreads();
    out[global_thread()] = in[global_thread()];
}

// Gives each thread the sum of its block's words.
PLANTED(uninitialised_shared) {
    __shared__ u32 sum;
    if (threadIdx.x == 0 && !planted) sum = 0;
    __syncthreads();
    atomicAdd(&sum, in[global_thread()]);
    __syncthreads();
    out[global_thread()] = sum;
}

// Copies, and leaves the complement of the least word in the scratch.
PLANTED(plain_minimum) {
    const u32 word = in[global_thread()];
    out[global_thread()] = word;
    if (!planted) atomicMax(scratch, ~word);
    else if (*scratch < ~word) *scratch = ~word;
}

// Numbers each warp's lanes in order.
PLANTED(unstable_ranks) {
    const u32 warp = global_thread() / WARP_THREADS;
    out[global_thread()] = planted ? atomicAdd(&scratch[warp], 1) : __popc((1u << lane()) - 1);
}

// Gives each thread the number of tiles before its own, by looking back at most `reach` tiles.
// A template, so that each kernel declares the shared words as its own.
template <int KERNEL_ID>
INLINE void count_tiles(bool by_ticket, u32 reach, u32* out, u32* scratch) {
    constexpr u32 OWN = 1u << 30, RUNNING = 1u << 31;
    __shared__ u32 tile, before;
    if (threadIdx.x == 0) {
        const u32 own = by_ticket ? atomicAdd(scratch, 1) : blockIdx.x;
        u32* statuses = scratch + 1;
        publish(&statuses[own], OWN | 1);
        u32 sum = 0, status = 0;
        for (u32 back = 1; back <= min(own, reach) && !(status & RUNNING); ++back) {
            do status = peek(&statuses[own - back]);
            while (status == 0);
            sum += status % OWN;
        }
        publish(&statuses[own], RUNNING | (sum + 1));
        tile = own;
        before = sum;
    }
    __syncthreads();
    out[tile * BLOCK_THREADS + threadIdx.x] = before;
}

PLANTED(tiles_by_block_index) { count_tiles<0>(!planted, ~0u, out, scratch); }

PLANTED(short_look_back) { count_tiles<1>(true, planted ? 1 : ~0u, out, scratch); }
