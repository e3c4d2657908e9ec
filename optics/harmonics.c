#include "optics/harmonics.h"

#include <pthread.h>
#include <string.h>

static struct harmonic_step steps[HARMONICS_MAX_COUNT];

static void fill_steps(void)
{
    double sectoral = 1;
    for (int k = 0; k <= HARMONICS_MAX_DEGREE; k++) {
        if (k > 0)
            sectoral *= sqrt((2.0 * k + 1) / (k == 1 ? 1 : 2 * k));
        steps[harmonic_index(k, k)].rise = sectoral;
        for (int n = k + 1; n <= HARMONICS_MAX_DEGREE; n++) {
            double shared = (2.0 * n + 1) / ((n - k) * (n + k));
            steps[harmonic_index(n, k)] = (struct harmonic_step){
                .rise = sqrt(shared * (2 * n - 1)),
                .fall = n > k + 1 ? sqrt(shared * (n + k - 1) * (n - k - 1) / (2 * n - 3)) : 0,
            };
        }
    }
}

const struct harmonic_step *harmonic_steps(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_steps);
    return steps;
}

struct circle harmonics_disc(const struct circle *circle, int degree)
{
    /* A share e beyond its circle, a term has grown by exp(degree sqrt(2e)), and rounding with it.
     * The disc reaches at most 2.5 grid steps past the circle, which keeps that factor under 3. */
    double excess = fmin(0.01, 0.5 / (degree * degree));
    double grid = exp2(floor(log2(excess * circle->radius / 2.5)));
    return (struct circle){
        .cx = round(circle->cx / grid) * grid,
        .cy = round(circle->cy * circle->aspect / grid) * grid / circle->aspect,
        .radius = ceil(circle->radius / grid + 0.75) * grid,
        .aspect = circle->aspect,
    };
}

/* Walks P(n, k) for a batch of rows at once: by k, and within it by n. */
struct walk {
    const struct harmonic_step *steps;
    const struct chord *chords;
    int count;
    double y[HARMONICS_BATCH], s_power[HARMONICS_BATCH];
    double before[HARMONICS_BATCH], now[HARMONICS_BATCH];
};

static void walk_start(struct walk *walk, const struct chord *chords, int count)
{
    walk->steps = harmonic_steps();
    walk->chords = chords;
    walk->count = count;
    for (int i = 0; i < count; i++) {
        walk->y[i] = chords[i].y;
        walk->s_power[i] = 1;
    }
}

static inline const double *walk_to(struct walk *walk, int n, int k)
{
    struct harmonic_step step = walk->steps[harmonic_index(n, k)];
    if (n == k) {
        for (int i = 0; i < walk->count; i++) {
            walk->before[i] = 0;
            walk->now[i] = step.rise * walk->s_power[i];
            walk->s_power[i] *= walk->chords[i].s;
        }
    } else {
        for (int i = 0; i < walk->count; i++) {
            double next = step.rise * walk->y[i] * walk->now[i] - step.fall * walk->before[i];
            walk->before[i] = walk->now[i];
            walk->now[i] = next;
        }
    }
    return walk->now;
}

void harmonics_factors(int degree, int k, const struct chord *chords, int count, int stride,
                       double *factors)
{
    struct walk walk;
    walk_start(&walk, chords, count);
    for (int before = 0; before < k; before++)
        walk_to(&walk, before, before);
    for (int n = k; n <= degree; n++, factors += stride)
        memcpy(factors, walk_to(&walk, n, k), count * sizeof *factors);
}

/* In several lanes, so that the compiler may use vectors without changing the order. */
static inline double dot(const double *a, const double *b, int count)
{
    double lanes[4] = {0};
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int j = 0; j < 4; j++)
            lanes[j] += a[i + j] * b[i + j];
    for (; i < count; i++)
        lanes[0] += a[i] * b[i];
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

VECTORISED void harmonics_project(int degree, const struct chord *chords, int count,
                                  chebyshev_rows sums, double *moments)
{
    struct walk walk;
    walk_start(&walk, chords, count);
    for (int k = 0; k <= degree; k++)
        for (int n = k; n <= degree; n++) {
            const double *factors = walk_to(&walk, n, k);
            moments[harmonic_index(n, k)] += dot(factors, sums[k], count);
        }
}

VECTORISED void harmonics_expand(int degree, const struct chord *chords, int count,
                                 const double *coefficients, chebyshev_rows series)
{
    struct walk walk;
    walk_start(&walk, chords, count);
    for (int k = 0; k <= degree; k++) {
        for (int i = 0; i < count; i++)
            series[k][i] = 0;
        for (int n = k; n <= degree; n++) {
            const double *factors = walk_to(&walk, n, k);
            double coefficient = coefficients[harmonic_index(n, k)];
            for (int i = 0; i < count; i++)
                series[k][i] += coefficient * factors[i];
        }
    }
}
