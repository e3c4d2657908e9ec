#include "optics/combine/bowl.h"

#include <math.h>

/* A term of which the earlier ones leave less than this share is only rounding. */
#define LEAST_LEFT 1e-11

void bowl_add(struct bowl_sums *sums, const double values[BOWL_VALUES], double weight)
{
    for (int i = 0; i < BOWL_VALUES; i++)
        for (int j = 0; j < BOWL_VALUES; j++)
            sums->products[i][j] += weight * values[i] * values[j];
}

/* By elimination. */
struct bowl bowl_fit(struct bowl_sums sums)
{
    const struct bowl_sums whole = sums;
    double (*left)[BOWL_VALUES] = sums.products;
    for (int term = 0; term < BOWL_SQUARE; term++) {
        if (!(left[term][term] > LEAST_LEFT * whole.products[term][term]))
            continue;
        for (int i = term + 1; i < BOWL_VALUES; i++)
            for (int j = term + 1; j < BOWL_VALUES; j++)
                left[i][j] -= left[i][term] * left[term][j] / left[term][term];
    }
    double weight = left[BOWL_SQUARE][BOWL_SQUARE],
           squares = fmax(left[BOWL_HEIGHT][BOWL_HEIGHT], 0);
    if (!(weight > LEAST_LEFT * whole.products[BOWL_SQUARE][BOWL_SQUARE]))
        return (struct bowl){0, 0, squares, squares};
    double power = left[BOWL_SQUARE][BOWL_HEIGHT] / weight;
    return (struct bowl){power, weight, squares, fmax(squares - weight * power * power, 0)};
}
