#include "optics/basis/harmonics.h"

#include "optics/base/vector.h"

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

struct placement harmonics_place(const struct circle *disc, const struct circle *circle)
{
    double scale = disc->radius / circle->radius;
    return (struct placement){(disc->cx - circle->cx) / circle->radius,
                              (circle->cy - disc->cy) * circle->aspect / circle->radius, scale,
                              scale * (circle->aspect / disc->aspect)};
}

enum { VECTORS = 4, ROWS = LANES * VECTORS };
_Static_assert(HARMONICS_BATCH % ROWS == 0, "a batch is a whole number of walks");

/* Walks P(n, k) for as many rows as stay in registers: by k, and within it by n. */
struct walk {
    const struct harmonic_step *steps;
    vector y[VECTORS], s[VECTORS], s_power[VECTORS], before[VECTORS], now[VECTORS];
};

/* Rows past `count` have factors of zero. */
static inline void walk_start(struct walk *walk, const struct chord *chords, int count)
{
    double y[ROWS] = {0}, s[ROWS] = {0}, present[ROWS] = {0};
    for (int i = 0; i < min_int(count, ROWS); i++)
        y[i] = chords[i].y, s[i] = chords[i].s, present[i] = 1;
    walk->steps = harmonic_steps();
    EACH_OF (v, VECTORS) {
        walk->y[v] = ((vector *)y)[v];
        walk->s[v] = ((vector *)s)[v];
        walk->s_power[v] = ((vector *)present)[v];
    }
}

static inline void walk_to(struct walk *walk, int n, int k)
{
    struct harmonic_step step = walk->steps[harmonic_index(n, k)];
    if (n == k) {
        EACH_OF (v, VECTORS) {
            walk->before[v] = (vector){0};
            walk->now[v] = step.rise * walk->s_power[v];
            walk->s_power[v] *= walk->s[v];
        }
    } else {
        EACH_OF (v, VECTORS) {
            vector next = step.rise * walk->y[v] * walk->now[v] - step.fall * walk->before[v];
            walk->before[v] = walk->now[v];
            walk->now[v] = next;
        }
    }
}

void harmonics_factors(int degree, const struct chord *chords, int count, double *factors)
{
    for (int first = 0; first < count; first += ROWS) {
        struct walk walk = {0};
        walk_start(&walk, chords + first, count - first);
        double *next = factors + first;
        for (int k = 0; k <= degree; k++)
            for (int n = k; n <= degree; n++, next += count) {
                walk_to(&walk, n, k);
                memcpy(next, walk.now, min_int(count - first, ROWS) * sizeof *next);
            }
    }
}

VECTORISED void harmonics_project(int degree, const struct chord *chords, int count,
                                  chebyshev_rows sums, double *moments)
{
    for (int k = 0; k <= degree; k++)
        for (int i = count; i % ROWS; i++)
            sums[k][i] = 0;
    for (int first = 0; first < count; first += ROWS) {
        struct walk walk = {0};
        walk_start(&walk, chords + first, count - first);
        for (int k = 0; k <= degree; k++)
            for (int n = k; n <= degree; n++) {
                walk_to(&walk, n, k);
                const vector *row = (const vector *)(sums[k] + first);
                vector sum = (walk.now[0] * row[0] + walk.now[1] * row[1]) +
                             (walk.now[2] * row[2] + walk.now[3] * row[3]);
                moments[harmonic_index(n, k)] += LANE_SUM(sum);
            }
    }
}

VECTORISED void harmonics_expand(int degree, const struct chord *chords, int count,
                                 const double *coefficients, chebyshev_rows series)
{
    for (int first = 0; first < count; first += ROWS) {
        struct walk walk = {0};
        walk_start(&walk, chords + first, count - first);
        for (int k = 0; k <= degree; k++) {
            vector sums[VECTORS] = {0};
            for (int n = k; n <= degree; n++) {
                walk_to(&walk, n, k);
                EACH_OF (v, VECTORS)
                    sums[v] += coefficients[harmonic_index(n, k)] * walk.now[v];
            }
            EACH_OF (v, VECTORS)
                ((vector *)(series[k] + first))[v] = sums[v];
        }
    }
}
