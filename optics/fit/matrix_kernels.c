#include "optics/fit/matrix_kernels.h"

#include <string.h>

#if defined __AVX512F__
enum { BYTES = 64, AT_ONCE = 8 }; /* so many of a tile's columns stay in the registers */
#elif defined __AVX2__
enum { BYTES = 32, AT_ONCE = 4 };
#else
enum { BYTES = 16, AT_ONCE = 4 };
#endif
enum { DOUBLES = BYTES / sizeof(double) };

typedef double doubles __attribute__((vector_size(BYTES), aligned(8), may_alias));

#define DOUBLES_AT(pointer) (*(doubles *)(pointer))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH(i, count) UNROLLED for (int i = 0; (i) < (count); (i)++)

static void multiply_tile(const double *panel, const double *const factors[TILE_COLUMNS], int step,
                          int length, panel_column *tile)
{
    enum { VECTORS = PANEL_ROWS / WIDEST_DOUBLES };
    for (int first = 0; first < TILE_COLUMNS; first += AT_ONCE)
        for (int row = 0; row < PANEL_ROWS; row += VECTORS * DOUBLES) {
            doubles sums[AT_ONCE][VECTORS];
            EACH (c, AT_ONCE)
                EACH (v, VECTORS)
                    sums[c][v] = (doubles){0};
            for (size_t k = 0; k < (size_t)length; k++) {
                const doubles *column = (const doubles *)(panel + k * PANEL_ROWS + row);
                EACH (c, AT_ONCE)
                    EACH (v, VECTORS)
                        sums[c][v] += column[v] * factors[first + c][k * step];
            }
            EACH (c, AT_ONCE)
                EACH (v, VECTORS)
                    DOUBLES_AT(tile[first + c] + row + v * DOUBLES) = sums[c][v];
        }
}

/* For one vector of harmonics: the weights in its products with the circle's x and y. */
struct stencil {
    ptrdiff_t to[2]; /* the same k, at the degrees below and above */
    doubles x[2][2], y[2];
    double x0, y0;
};

static inline doubles times_x(const struct stencil *s, const double *at)
{
    return s->x0 * DOUBLES_AT(at) + s->x[0][0] * DOUBLES_AT(at + s->to[0] - 1) +
           s->x[0][1] * DOUBLES_AT(at + s->to[0] + 1) + s->x[1][0] * DOUBLES_AT(at + s->to[1] - 1) +
           s->x[1][1] * DOUBLES_AT(at + s->to[1] + 1);
}

static inline doubles times_y(const struct stencil *s, const double *at)
{
    return s->y0 * DOUBLES_AT(at) + s->y[0] * DOUBLES_AT(at + s->to[0]) +
           s->y[1] * DOUBLES_AT(at + s->to[1]);
}

/* Each series of order n - 1 gives (x + iy) times itself to m + 1, and (x - iy) to m - 1. */
static inline void climb_vector(const struct stencil *s, double *series, size_t stride, int last_m)
{
    doubles up_cosine = {0}, up_sine = {0};
    for (int m = !(last_m % 2); m <= last_m + 1; m += 2) {
        double *cosine = series + 2 * stride * m, *sine = cosine + stride;
        doubles xc = times_x(s, cosine), xs = times_x(s, sine), yc = times_y(s, cosine),
                ys = times_y(s, sine);
        if (m == 1) { /* that of -1 is its conjugate */
            DOUBLES_AT(series) = 2 * (xc + ys) - DOUBLES_AT(series);
        } else if (m > 1) {
            doubles *to_cosine = (doubles *)(cosine - 2 * stride),
                    *to_sine = (doubles *)(sine - 2 * stride);
            *to_cosine = up_cosine + (xc + ys) - *to_cosine;
            *to_sine = up_sine + (xs - yc) - *to_sine;
        }
        up_cosine = xc - ys;
        up_sine = xs + yc;
    }
}

static void climb(const struct zernike_ladder *ladder, int last_m, int degree)
{
    struct placement disc = ladder->disc;
    for (int n = 0, below = 0, start = 0; n <= degree; n++) {
        int width = (int)round_up(n + 1, WIDEST_DOUBLES);
        for (int at = start; at <= start + n; at += DOUBLES) {
            const struct couplings *own = &ladder->couplings[at / WIDEST_DOUBLES];
            struct stencil stencil = {{below - start, width}, .x0 = disc.x, .y0 = disc.y};
            EACH (i, 2) {
                EACH (j, 2)
                    stencil.x[i][j] = disc.width * DOUBLES_AT(own->x[i][j] + at % WIDEST_DOUBLES);
                stencil.y[i] = disc.height * DOUBLES_AT(own->y[i] + at % WIDEST_DOUBLES);
            }
            climb_vector(&stencil, ladder->series + at, ladder->stride, last_m);
        }
        below = start;
        start += width;
    }
}

#define REAL double
#define TYPED(name) name##_double
#include "optics/fit/householder_typed.h"

#define REAL float
#define TYPED(name) name##_single
#include "optics/fit/householder_typed.h"

static void reflect(const struct householder *job, eigenvector vectors[2])
{
    typedef float narrow __attribute__((vector_size(BYTES / 2), may_alias));
    for (int r = 1; r < job->matrix.count; r++) {
        const float *row = row_of_single(job->strips, r);
        eigenvector u;
        doubles sums[3] = {0};
        for (int j = 0; j < r; j += DOUBLES) {
            const float *at = row + j + j / WIDEST_FLOATS * WIDEST_FLOATS * (BAND_ROWS - 1);
            doubles own = DOUBLES_AT(u + j) = __builtin_convertvector(*(narrow *)at, doubles);
            EACH (i, 3)
                sums[i] += own * (i < 2 ? DOUBLES_AT(vectors[i] + j) : own);
        }
        double totals[3] = {0};
        EACH (i, 3)
            EACH (lane, DOUBLES)
                totals[i] += sums[i][lane];
        double beta = totals[2] > 0 ? 2 / totals[2] : 0;
        for (int j = 0; j < r; j += DOUBLES)
            EACH (i, 2)
                DOUBLES_AT(vectors[i] + j) -= beta * totals[i] * DOUBLES_AT(u + j);
    }
}

/* The build gives the name. */
const struct matrix_kernels MATRIX_KERNELS = {multiply_tile, climb, reduce_double, reduce_single,
                                              reflect};
