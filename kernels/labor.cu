// The steps of layer-neighbour sampling that no other primitives make up.

#include "random.cuh"

// `LaborSeeds::variate` of src/ops/random.rs. One thread for each vertex.
KERNEL labor_variates(
    u32 count, View vertices, u64 first_seed, u64 second_seed, f64 first_share, f64 second_share,
    View out
) {
    const u32 i = global_thread();
    if (i >= count) return;
    Pcg first(first_seed, vertices.get(i)), second(second_seed, vertices.get(i));
    if (first_seed == second_seed) return out.set(i, word(first.unit()));
    out.set(i, word(normal_cdf(first.normal() * first_share + second.normal() * second_share)));
}

// `labor_scale` of src/ops/select.rs. One thread for each row.
KERNEL labor_solve(
    u32 count, View offsets, View weights, View priorities, i64 fanout, View scales, View refined
) {
    constexpr double CONVERGED = 0.9999;
    const u32 row = global_thread();
    if (row >= count) return;
    const i64 start = offsets.get(row), end = offsets.get(row + 1);
    auto fold = [&](double sum, auto term) {
#pragma unroll 1
        for (i64 i = start; i < end; ++i) {
            const double weight = real(weights.get(i));
            if (weight > 0.0) sum += term(weight, i);
        }
        return sum;
    };
    const double total = fold(0.0, [](double weight, i64) { return weight; });
    auto square = [&](double weight, i64) { return (weight / total) * (weight / total); };
    const double target = fold(1.0 / min(fanout, end - start) - 1.0 / (end - start), square);
    double scale = real(scales.get(row));
    for (bool moving = start < end; moving;) {
        const double variance = fold(0.0, [&](double weight, i64 i) {
            const double chance = scale * real(priorities.get(i));
            return square(weight, i) / (chance < 1.0 ? chance : 1.0);
        });
        const double ratio = variance / target, before = scale;
        scale *= ratio;
        moving = (ratio < CONVERGED && scale < before) ||
                 (ratio * CONVERGED > 1.0 && scale > before);
    }
    refined.set(row, word(scale));
}
