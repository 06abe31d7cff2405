// SpMM and SDDMM, with the arithmetic of src/ops/product.rs in the same order.
//
// Neighbouring threads take neighbouring elements of one message, so they read features together.

#include "column.cuh"

struct Operand {
    View values;
    View offsets;  // Which value of a row each element takes. Absent unless they are broadcast.
    View rows;     // Each edge's row. Absent if that is its own number.
    u64 width;

    template <typename T>
    INLINE T get(u64 edge, u64 element) const {
        return values.at<T>(rows.get_or(edge, edge) * width + offsets.get_or(element, element));
    }
};

enum Combine : u32 { ADD, SUB, MUL, DIV };
enum Reduce : u32 { SUM, MAX, MIN };

// Without `rhs`, the message is `lhs` itself.
template <typename T>
INLINE T message(u32 op, const Operand& lhs, const Operand& rhs, u64 edge, u64 element) {
    const T a = lhs.get<T>(edge, element);
    if (!rhs.values.items) return a;
    const T b = rhs.get<T>(edge, element);
    return op == ADD ? a + b : op == SUB ? a - b : op == MUL ? a * b : a / b;
}

// Writes every NaN with the bits of Rust's.
INLINE void write(View out, u32 i, float value) {
    out.at<int>(i) = value == value ? __float_as_int(value) : 0x7FC00000;
}

INLINE void write(View out, u32 i, double value) {
    out.at<i64>(i) = value == value ? word(value) : 0x7FF8000000000000;
}

// Calls `body` with a zero of the type of float that all of the columns hold.
template <typename Body>
INLINE void with_real(const Operand& lhs, const Operand& rhs, View out, Body body) {
    if (lhs.values.kind != out.kind || (rhs.values.items && rhs.values.kind != out.kind)) __trap();
    if (out.kind == F32) body(0.0f);
    else if (out.kind == F64) body(0.0);
}

// Each edge's message of `width` elements. One thread for each element.
KERNEL product_edges(u32 count, u32 op, Operand lhs, Operand rhs, u32 width, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    with_real(lhs, rhs, out, [&](auto zero) {
        write(out, i, message<decltype(zero)>(op, lhs, rhs, i / width, i % width));
    });
}

// Each edge's `width` sums of `depth` products. `DOT_THREADS` for each sum.
KERNEL product_dot(u32 count, Operand lhs, Operand rhs, u32 width, u64 depth, View out) {
    const u32 i = blockIdx.x * (BLOCK_THREADS / DOT_THREADS) + threadIdx.x / DOT_THREADS;
    const u32 part = threadIdx.x % DOT_THREADS;
    with_real(lhs, rhs, out, [&](auto sum) {
#pragma unroll 1
        for (u64 k = part; i < count && k < depth; k += DOT_THREADS) {
            sum += message<decltype(sum)>(MUL, lhs, rhs, i / width, i % width * depth + k);
        }
        for (u32 distance = DOT_THREADS / 2; distance > 0; distance /= 2) {
            sum += __shfl_xor_sync(ALL_LANES, sum, distance);
        }
        if (i < count && part == 0) write(out, i, sum);
    });
}

// Reduces the messages of the edges `order[offsets[node]..offsets[node + 1]]`, in that order, onto
// what `out` holds, and notes any `winners`. One thread for each element of each node.
KERNEL product_reduce(
    u32 count, u32 op, Operand lhs, Operand rhs, u32 width, u32 rule, View offsets, View order,
    View out, View winners
) {
    const u32 i = global_thread();
    if (i >= count) return;
    with_real(lhs, rhs, out, [&](auto reduced) {
        reduced = out.at<decltype(reduced)>(i);
        int winner = -1;  // A column on a GPU has fewer than 2^31 items.
#pragma unroll 1
        for (u32 k = offsets.get(i / width), end = offsets.get(i / width + 1); k < end; ++k) {
            const i64 edge = order.get(k);
            const auto value = message<decltype(reduced)>(op, lhs, rhs, edge, i % width);
            if (rule == SUM) {
                reduced += value;
            } else if (rule == MAX ? value > reduced : value < reduced) {
                reduced = value;
                winner = edge;
            }
        }
        write(out, i, reduced);
        if (winners.items) winners.set(i, winner);
    });
}
