/* A plane and power, fitted by least squares to a few samples on the host. */
#pragma once

enum bowl_value { BOWL_ONE, BOWL_X, BOWL_Y, BOWL_SQUARE, BOWL_HEIGHT, BOWL_VALUES };

/* Start zeroed. */
struct bowl_sums {
    double products[BOWL_VALUES][BOWL_VALUES];
};

struct bowl {
    double power;  /* the factor of the squared radius; 0 if the samples cannot show it */
    double weight; /* the inverse of its variance, for a variance of 1 at a sample of weight 1 */
    double less_plane, less_power; /* the sums of the squares that are left */
};

void bowl_add(struct bowl_sums *sums, const double values[BOWL_VALUES], double weight);

struct bowl bowl_fit(struct bowl_sums sums);
