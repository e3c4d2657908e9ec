#include "optics/absolute/planning.h"

#include <complex.h>

/* Angles whose least_range is at least this share of the best are given to the SVD to judge. */
#define NEARLY 0.8

bool set_gains(const struct set *set, double *gains, struct error *err)
{
    struct design *design = design_new(set, err);
    for (int m = 0; design && m <= set->order; m++) {
        gains[m] = 0;
        /* Below order 3, only tilt has m = 1. */
        for (int i = 0; i < 2 * set->flats && (m != 1 || set->order > 2); i++) {
            double gain = design_noise(design, i / 2, i % 2 ? -m : m, NULL);
            gains[m] = isnan(gain) ? INFINITY : fmax(gains[m], gain);
        }
    }
    design_free(design);
    return design != NULL;
}

/* A set knows more of a term's odd part, the further apart its turns put that term's phase. */
static double least_range(int order, int first, int second)
{
    double least = INFINITY;
    for (int m = 1; m <= order; m++)
        least = fmin(least, 3 - cabs(1 + cexp(I * (m * first * M_PI / 180)) +
                                     cexp(I * (m * second * M_PI / 180))));
    return least;
}

static bool worst_gain(const struct set *set, double *worst, struct error *err)
{
    double gains[ZERNIKE_MAX_ORDER + 1];
    if (!set_gains(set, gains, err))
        return false;
    *worst = 0;
    for (int m = 0; m <= set->order; m++)
        *worst = fmax(*worst, gains[m]);
    return true;
}

/* Negating every angle changes no gain, so the first need not pass 180. */
bool set_choose_angles(struct set *set, int turns, struct error *err)
{
    double widest = 0, best = INFINITY;
    struct set candidate = *set;
    for (int judging = 0; judging < 2; judging++)
        for (int first = 1; first <= 180; first++)
            for (int second = first; second <= (turns == 2 ? 360 - first : first); second++) {
                double range = least_range(set->order, first, second), worst;
                widest = fmax(widest, range);
                if (!judging || range < NEARLY * widest)
                    continue;
                candidate.setups[set->maps - turns].pose.angle_deg = first;
                candidate.setups[set->maps - 1].pose.angle_deg = second;
                if (!worst_gain(&candidate, &worst, err))
                    return false;
                if (worst < best - 1e-9) {
                    best = worst;
                    *set = candidate;
                }
            }
    return true;
}
