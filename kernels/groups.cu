// Primitives on the consecutive groups `offsets[g]..offsets[g + 1]` of a column's items.

#include "column.cuh"

// Its group's value, plus `step` for each item before it there. One thread for each item.
KERNEL groups_spread(u32 count, View offsets, View values, i64 step, View out) {
    const u32 i = global_thread();
    if (i >= count) return;
    auto ends_by_now = [&](u64 group) { return offsets.get(group + 1) <= i; };
    const u64 group = partition_point<u64>(0, values.len, ends_by_now);
    out.set(i, values.get(group) + step * (i - offsets.get(group)));
}

// Running sums within each group, added in order. One thread for each group.
KERNEL groups_sums(u32 count, View offsets, View values, View out) {
    const u32 group = global_thread();
    if (group >= count) return;
    double sum = 0.0;
#pragma unroll 1
    for (i64 i = offsets.get(group), end = offsets.get(group + 1); i < end; ++i) {
        out.set(i, word(sum += real(values.get(i))));
    }
}
