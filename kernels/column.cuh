// Columns whose type is known only at run time, as src/sparse/column describes them.
//
// Every access is checked against the column's length, so no arguments can take a kernel that uses
// only these out of bounds. The branch on the type is the same in every thread.
#pragma once

#include "common.cuh"

enum Kind : u64 { U8, I32, I64, F32, F64 };

INLINE i64 word(double real) { return __double_as_longlong(real); }

INLINE double real(i64 word) { return __longlong_as_double(word); }

struct View {
    void* items;  // Null if the column is absent.
    u64 len;
    Kind kind;

    // Item `i` of a column of `T`.
    template <typename T>
    INLINE T& at(u64 i) const {
        if (i >= len) __trap();
        return static_cast<T*>(items)[i];
    }

    // Item `i` as a word: an integer widened, or the bits of a float's `double`.
    INLINE i64 get(u64 i) const {
        if (i >= len) __trap();
        if (kind == I32) return at<int>(i);
        if (kind == U8) return at<unsigned char>(i);
        if (kind == F32) return word(at<float>(i));
        return at<i64>(i);
    }

    INLINE i64 get_or(u64 i, i64 absent) const { return items ? get(i) : absent; }

    INLINE void set(u64 i, i64 word) const {
        if (i >= len) __trap();
        if (kind == I32) at<int>(i) = word;
        else if (kind == U8) at<unsigned char>(i) = word;
        else if (kind == F32) at<float>(i) = real(word);
        else at<i64>(i) = word;
    }
};
