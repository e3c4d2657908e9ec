/* Four doubles at a time, whatever the processor, so that every one adds in the same order. */
#pragma once

enum { LANES = 4 };

/* It may lie anywhere in an array of doubles. */
typedef double vector __attribute__((vector_size(LANES * sizeof(double)), aligned(8), may_alias));

#define VECTOR_AT(pointer) (*(vector *)(pointer))
#define LANE_SUM(v) (((v)[0] + (v)[2]) + ((v)[1] + (v)[3]))

/* How many vectors hold this many doubles. */
static inline int vectors_for(int count)
{
    return (count + LANES - 1) / LANES;
}

/* Unrolled, so that an array of as many vectors stays in registers. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH_OF(i, count) _Pragma("GCC unroll 4") for (int i = 0; (i) < (count); (i)++)
