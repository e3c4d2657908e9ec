/*
 * Sines and arctangents of angles in turns, which are fringes. They use only the operations that
 * IEEE 754 rounds exactly, so every back end gets the same bits, provided that its compiler does
 * not fuse a product with a sum.
 */
#pragma once

#include "optics/base/common.h"

#include <math.h>
#include <stdbool.h>

/* To the nearest whole number, for magnitudes below 2^22. Any processor can vectorise it. */
SHARED_INLINE float rounded(float value)
{
    return (value + 0x1.8p23F) - 0x1.8p23F;
}

/* These two are minimax polynomials over a whole turn, and right to 8e-6. */
SHARED_INLINE float turn_sine(float turns)
{
    float t = turns - rounded(turns), tt = t * t;
    return t * (6.2830558F +
                tt * (-41.331214F + tt * (81.366815F + tt * (-74.478005F + tt * 32.781401F))));
}

SHARED_INLINE float turn_cosine(float turns)
{
    float t = turns - rounded(turns), tt = t * t;
    return 1 + tt * (-19.739050F +
                     tt * (64.930279F + tt * (-85.286852F + tt * (58.852549F - tt * 21.162601F))));
}

struct phasor {
    float cosine, sine;
};

SHARED_INLINE struct phasor phasor_of(float turns)
{
    return (struct phasor){turn_cosine(turns), turn_sine(turns)};
}

/* That of the sum of their angles. */
SHARED_INLINE struct phasor phasor_product(struct phasor a, struct phasor b)
{
    return (struct phasor){a.cosine * b.cosine - a.sine * b.sine,
                           a.cosine * b.sine + a.sine * b.cosine};
}

/* The angle of a point, from -1/2 to 1/2 and right to 2e-6 (Abramowitz and Stegun, 4.4.47). */
SHARED_INLINE float turn_of(float x, float y)
{
    bool steep = fabsf(y) > fabsf(x);
    float big = fabsf(steep ? y : x), r = fabsf(steep ? x : y) / (big > 0 ? big : 1), rr = r * r;
    float radians =
        r * (0.9998660F +
             rr * (-0.3302995F + rr * (0.1801410F + rr * (-0.0851330F + rr * 0.0208351F))));
    float turns = radians * (float)(0.5 / M_PI);
    turns = steep ? 0.25F - turns : turns;
    return copysignf(x < 0 ? 0.5F - turns : turns, y);
}
