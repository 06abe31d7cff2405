// The library's primitives on whole columns. src/sparse/column has each one's CPU form.
//
// One thread for each item of the result, unless a kernel says otherwise.

#include "marks.cuh"
#include "random.cuh"
#include "table.cuh"

// A number that orders as the float with the word `a` does.
INLINE i64 real_rank(i64 a) { return a < 0 ? -i64(u64(a) << 1 >> 1) : a; }

KERNEL column_sequence(u32 count, i64 first, i64 step, View out) {
    const u32 i = global_thread();
    if (i < count) out.set(i, first + step * i);
}

enum Op : u32 {
    ADD, SUB, DIV, REM, XOR, AND, SHR, MIN, AT_MOST, DIFFER, RANK, FIXED, BITS, BELOW, REAL, TIMES,
    OVER, CAP, FRACTION, ARRIVAL
};

INLINE i64 apply(Op op, i64 a, i64 b) {
    switch (op) {
        case ADD: return u64(a) + u64(b);
        case SUB: return u64(a) - u64(b);
        case DIV: return a / b;
        case REM: return a % b;
        case XOR: return a ^ b;
        case AND: return a & b;
        case SHR: return a >> b;
        case MIN: return min(a, b);
        case AT_MOST: return a <= b;
        case DIFFER: return a != b;
        case RANK: return real_rank(a);
        case FIXED: return i64(real(a) * real(b));
        case BITS: return xxh64(a, b);
        case BELOW: return __umul64hi(a, b);
        case REAL: return word(double(a));
        case TIMES: return word(real(a) * real(b));
        case OVER: return word(real(a) / real(b));
        case CAP: return real(a) < real(b) ? a : b;
        case FRACTION: return word(unit(a) * real(b));
        default: return word(arrival(a, real(b)));
    }
}

// Where `b` is absent, `scalar` stands for each of its items.
KERNEL column_map(u32 count, u32 op, View a, View b, i64 scalar, View out) {
    const u32 i = global_thread();
    if (i < count) out.set(i, apply(Op(op), a.get(i), b.get_or(i, scalar)));
}

KERNEL column_flatten(u32 count, View major, View minor, u64 extent, View out) {
    const u32 i = global_thread();
    if (i < count) out.set(i, flat_key(major.get(i), minor.get(i), extent));
}

KERNEL column_gather(u32 count, View index, View column, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    const i64 position = index.get(i);
    out.set(i, position < 0 ? -1 : column.get(position));
}

enum Scatter : u32 { SET, MAX };

template <typename T>
INLINE void send(Scatter rule, T* place, T value) {
    if (rule == SET) publish(place, value);
    else if (peek(place) < value) atomicMax(place, value);
}

// One thread for each of `values`. `out` holds indices or doubles.
KERNEL column_scatter(u32 count, u32 rule, View index, View values, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    const i64 place = index.get(i), value = values.get(i);
    if (out.kind == I64 || out.kind == F64) send(Scatter(rule), &out.at<i64>(place), value);
    else if (out.kind == I32) send(Scatter(rule), &out.at<int>(place), int(value));
    else __trap();
}

// Marks the words in `low..high`. One thread for each.
KERNEL column_mark(u32 count, View column, i64 low, i64 high, u32* words, u32* counts) {
    const u32 i = global_thread();
    mark(i < count && u64(column.get(i)) - low < u64(high) - low, count, words, counts);
}

// Takes the least, the greatest and the sum of the integers, or of the floats' ranks, into `found`.
KERNEL column_summary(u32 count, View column, i64* found) {
    const u32 first = blockIdx.x * SURVEY_TILE, end = min(first + SURVEY_TILE, count);
    i64 least = ~0ull >> 1, most = ~least;
    u64 sum = 0;
#pragma unroll 1
    for (u32 i = first + threadIdx.x; i < end; i += BLOCK_THREADS) {
        const i64 value = column.kind >= F32 ? real_rank(column.get(i)) : column.get(i);
        least = min(least, value), most = max(most, value), sum += value;
    }
    least = warp_reduce(least, [](i64 a, i64 b) { return min(a, b); });
    most = warp_reduce(most, [](i64 a, i64 b) { return max(a, b); });
    sum = warp_reduce(sum, [](u64 a, u64 b) { return a + b; });
    if (lane() != 0 || least > most) return;
    atomicMin(&found[0], least);
    atomicMax(&found[1], most);
    atomicAdd(reinterpret_cast<u64*>(&found[2]), sum);
}

// The place of each needle in `sorted`, between its start and its end if those are present.
KERNEL column_search(
    u32 count, u32 after, View needles, View sorted, View starts, View ends, View out
) {
    const u32 i = global_thread();
    if (i >= count) return;
    const i64 needle = needles.get(i);
    out.set(i, partition_point<u64>(starts.get_or(i, 0), ends.get_or(i, sorted.len), [&](u64 k) {
        const i64 item = sorted.get(k);
        return item < needle || (after && item == needle);
    }));
}

// The number of each id, or -1. Requires `table` to hold `capacity + 1` slots.
KERNEL column_find(u32 count, View ids, u32 capacity, const Slot* table, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    const u32 slot = probe(capacity, ids.get(i), [&](u32 other) { return table[other].id; });
    out.set(i, int(table[slot].number));
}

// The XXH64 of each row of `table` with each seed, modulo `modulus`.
KERNEL column_hash(u32 count, View table, u64 row_bytes, u64 seeds, u64 modulus, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    const View pieces = {table.items, table.kind == I64 ? 2 * table.len : table.len, I32};
    const u64 first = i / u32(seeds) * (row_bytes / 4);
    auto piece = [&](u64 k) { return pieces.at<u32>(first + k); };
    out.set(i, xxh64(piece, row_bytes / 4, i % u32(seeds)) % modulus);
}
