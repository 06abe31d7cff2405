// XXH64, for inputs of exactly 8 bytes.
#pragma once

#include "common.cuh"

INLINE u64 rotate_left(u64 word, u32 bits) { return word << bits | word >> (64 - bits); }

// The hash of `word`'s little-endian bytes.
INLINE u64 xxh64(u64 word, u64 seed) {
    constexpr u64 PRIME_1 = 0x9E3779B185EBCA87, PRIME_2 = 0xC2B2AE3D27D4EB4F;
    constexpr u64 PRIME_3 = 0x165667B19E3779F9, PRIME_4 = 0x85EBCA77C2B2AE63;
    constexpr u64 PRIME_5 = 0x27D4EB2F165667C5;

    u64 hash = seed + PRIME_5 + sizeof word;
    hash ^= rotate_left(word * PRIME_2, 31) * PRIME_1;
    hash = rotate_left(hash, 27) * PRIME_1 + PRIME_4;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}
