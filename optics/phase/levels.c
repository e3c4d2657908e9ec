#include "optics/phase/levels.h"

#include <stdlib.h>

/* This share of the values may be hot pixels, and the pupil must have more. */
#define BRIGHTEST 0.003

/* Hoare's selection: puts at `rank` the value that sorting would, with none greater before it. */
static float select_rank(float *values, int count, int rank)
{
    for (int low = 0, high = count - 1; low < high;) {
        float pivot = values[rank];
        int i = low, j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (values[j] > pivot)
                j--;
            if (i <= j) {
                float held = values[i];
                values[i++] = values[j];
                values[j--] = held;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
    return values[rank];
}

float quantile_of(float *values, int count, double share)
{
    return count > 0 ? select_rank(values, count, min_int((int)(share * count), count - 1)) : 0;
}

float pupil_level(float *values, int count)
{
    float level = quantile_of(values, count, 1 - BRIGHTEST);
    for (int round = 0, before = -1; round < 8; round++) {
        int dark = 0;
        for (int i = 0; i < count; i++)
            dark += values[i] < level / 2;
        if (abs(dark - before) <= (count - dark) / 20 && round > 0)
            break;
        level = select_rank(values, count, (dark + count) / 2);
        before = dark;
    }
    return level;
}
