// Finds the segments of equal keys in a sorted column, and merges each segment's weights.
//
// Weights are always taken one by one in input order, as `Merge::fold` takes them on the CPU:
// a tree would round float sums differently, and miss an integer sum that overflows on the way.

#include "marks.cuh"

// Marks each key that differs in `bits` from the one before it. One thread for each key.
KERNEL coalesce_mark(u32 count, const u64* keys, u64 bits, u32* words, u32* counts) {
    const u32 i = global_thread();
    mark(i < count && (i == 0 || ((keys[i] ^ keys[i - 1]) & bits) != 0), count, words, counts);
}

// The length of each segment `bounds[i]..bounds[i + 1]`. One thread for each segment.
KERNEL coalesce_count(u32 count, const u32* bounds, u64* lengths) {
    const u32 i = global_thread();
    if (i < count) lengths[i] = bounds[i + 1] - bounds[i];
}

// As src/gpu/ops/segments.rs numbers them.
enum Rule : u32 { LAST, SUM_FLOAT, SUM_INTEGER, MIN_FLOAT, MIN_INTEGER, MAX_FLOAT, MAX_INTEGER };

INLINE u64 fold(Rule rule, u64 merged, u64 weight, bool& overflow) {
    const double a = __longlong_as_double(merged), b = __longlong_as_double(weight);
    const u64 sum = merged + weight;
    // Selections rather than a switch: the rule never changes, and a hub's fold is one long chain.
    overflow |= rule == SUM_INTEGER && i64((merged ^ sum) & (weight ^ sum)) < 0;
    const bool replace = rule == LAST || (rule == MIN_FLOAT && b < a) ||
                         (rule == MAX_FLOAT && a < b) ||
                         (rule == MIN_INTEGER && i64(weight) < i64(merged)) ||
                         (rule == MAX_INTEGER && i64(merged) < i64(weight));
    if (rule == SUM_FLOAT) return __double_as_longlong(a + b);
    if (rule == SUM_INTEGER) return sum;
    return replace ? weight : merged;
}

// Folds `weights[begin..end]` with the whole warp reading ahead for it. Every lane gets the result.
INLINE u64 fold_together(Rule rule, const u64* weights, u32 begin, u32 end, bool& overflow) {
    u64 merged = weights[begin];
    for (u32 next = begin + 1; next < end; next += WARP_THREADS) {
        const u64 held = next + lane() < end ? weights[next + lane()] : 0;
        const u32 length = min(end - next, WARP_THREADS);
#pragma unroll 1
        for (u32 k = 0; k < length; ++k) {
            merged = fold(rule, merged, __shfl_sync(ALL_LANES, held, k), overflow);
        }
    }
    return merged;
}

// Merges the weights of each segment `bounds[i]..bounds[i + 1]`, none of which is empty, and sets
// `overflowed` if an integer sum did. One thread for each segment; a long one gets its warp's help.
KERNEL coalesce_merge(
    u32 count, const u32* bounds, const u64* weights, u32 rule, u64* merged, u32* overflowed
) {
    const u32 i = global_thread();
    const u32 begin = i < count ? bounds[i] : 0, end = i < count ? bounds[i + 1] : 0;
    const bool is_long = end - begin > WARP_THREADS;
    bool overflow = false;
    u64 own = 0;
    if (i < count && !is_long) {
        own = weights[begin];
#pragma unroll 1
        for (u32 k = begin + 1; k < end; ++k) own = fold(Rule(rule), own, weights[k], overflow);
    }
    for (u32 left = __ballot_sync(ALL_LANES, is_long); left != 0; left &= left - 1) {
        const u32 owner = __ffs(left) - 1;
        const u32 from = __shfl_sync(ALL_LANES, begin, owner);
        const u32 to = __shfl_sync(ALL_LANES, end, owner);
        const u64 result = fold_together(Rule(rule), weights, from, to, overflow);
        if (lane() == owner) own = result;
    }
    if (i < count) merged[i] = own;
    if (overflow) atomicOr(overflowed, 1);
}
