// XXH64, for inputs that are a whole number of 4-byte pieces.
#pragma once

#include "common.cuh"

INLINE u64 rotate_left(u64 word, u32 bits) { return word << bits | word >> (64 - bits); }

// The hash of the little-endian bytes of `piece(0)` to `piece(count - 1)`.
template <typename Piece>
INLINE u64 xxh64(Piece piece, u64 count, u64 seed) {
    constexpr u64 PRIME_1 = 0x9E3779B185EBCA87, PRIME_2 = 0xC2B2AE3D27D4EB4F;
    constexpr u64 PRIME_3 = 0x165667B19E3779F9, PRIME_4 = 0x85EBCA77C2B2AE63;
    constexpr u64 PRIME_5 = 0x27D4EB2F165667C5;
    auto pair = [&](u64 i) { return u64(piece(i + 1)) << 32 | piece(i); };
    auto round = [](u64 sum, u64 word) { return rotate_left(sum + word * PRIME_2, 31) * PRIME_1; };

    u64 hash = seed + PRIME_5, next = 0;
    if (count >= 8) {
        u64 sums[] = {seed + PRIME_1 + PRIME_2, seed + PRIME_2, seed, seed - PRIME_1};
#pragma unroll 1
        for (; next + 8 <= count; next += 8) {
            for (u32 k = 0; k < 4; ++k) sums[k] = round(sums[k], pair(next + 2 * k));
        }
        hash = rotate_left(sums[0], 1) + rotate_left(sums[1], 7) + rotate_left(sums[2], 12) +
               rotate_left(sums[3], 18);
        for (u64 sum : sums) hash = (hash ^ round(0, sum)) * PRIME_1 + PRIME_4;
    }
    hash += 4 * count;
    for (u32 k = 0; k < count % 8 / 2; ++k, next += 2) {
        hash = rotate_left(hash ^ round(0, pair(next)), 27) * PRIME_1 + PRIME_4;
    }
    if (count % 2) hash = rotate_left(hash ^ piece(next) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}

// The hash of `word`'s little-endian bytes.
INLINE u64 xxh64(u64 word, u64 seed) {
    return xxh64([=](u64 i) { return u32(word >> 32 * i); }, 2, seed);
}
