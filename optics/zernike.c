#include "optics/zernike.h"

#include "optics/common.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* By (n + |m|) / 2, then by falling |m|, cosine first. */
static struct term fringe_extended_term(int position)
{
    int group = (int)sqrt(position);
    int within = position - group * group;
    int m = group - within / 2;
    return (struct term){2 * group - m, within % 2 ? -m : m};
}

/* The classic set skips to the next spherical term for its 37th. */
static struct term fringe_term(int position)
{
    return position == 36 ? (struct term){12, 0} : fringe_extended_term(position);
}

static int order_at(int position)
{
    return (int)((sqrt(8.0 * position + 1) - 1) / 2);
}

/* By n, then by |m|; an even index (counted from 1) is a cosine. */
static struct term noll_term(int position)
{
    int n = order_at(position);
    int within = position - n * (n + 1) / 2;
    int m = within + (within + n) % 2;
    return (struct term){n, position % 2 ? m : -m};
}

static struct term ansi_term(int position)
{
    int n = order_at(position);
    return (struct term){n, 2 * position - n * (n + 2)};
}

const struct basis_info bases[] = {
    [BASIS_FRINGE] = {"fringe", 1, 37, NORMALIZATION_PEAK, fringe_term},
    /* Term 441 is (40, 0); term 482 is the first of order 41. */
    [BASIS_FRINGE_EXTENDED] = {"fringe-extended", 1, 481, NORMALIZATION_PEAK, fringe_extended_term},
    [BASIS_NOLL] = {"noll", 1, ZERNIKE_MAX_TERMS, NORMALIZATION_RMS, noll_term},
    [BASIS_ANSI] = {"ansi", 0, ZERNIKE_MAX_TERMS, NORMALIZATION_RMS, ansi_term},
};

const struct aberration_info aberrations[] = {
    [ABERRATION_PISTON] = {"piston", {0, 0}}, [ABERRATION_TILT] = {"tilt", {1, 1}},
    [ABERRATION_POWER] = {"power", {2, 0}},   [ABERRATION_ASTIGMATISM] = {"astigmatism", {2, 2}},
    [ABERRATION_COMA] = {"coma", {3, 1}},     [ABERRATION_SPHERICAL] = {"spherical", {4, 0}},
};

double zernike_scale(struct term term, enum normalization normalization)
{
    return normalization == NORMALIZATION_PEAK ? sqrt((term.n + 1) * (term.m ? 2 : 1)) : 1;
}

void zernike_name(struct term term, char *name, size_t size)
{
    static const char *const ranks[] = {"", "secondary ", "tertiary ", "quaternary ", "quinary "};
    static const char *const families[] = {"spherical", "coma",      "astigmatism", "trefoil",
                                           "tetrafoil", "pentafoil", "hexafoil"};
    int m = abs(term.m);
    const char *family = m < (int)COUNT_OF(families) ? families[m] : NULL;
    int rank = (term.n - m) / 2 - max_int(2 - m, 0);
    for (int i = 0; i < ABERRATION_COUNT; i++)
        if (aberrations[i].term.n == term.n && aberrations[i].term.m == m) {
            family = aberrations[i].name;
            rank = 0;
        }
    const char *cosine = m == 2 ? " 0" : " x", *sine = m == 2 ? " 45" : " y";
    if (family && rank >= 0 && rank < (int)COUNT_OF(ranks))
        snprintf(name, size, "%s%s%s", ranks[rank], family,
                 m == 0       ? ""
                 : term.m > 0 ? cosine
                              : sine);
    else
        name[0] = '\0';
}

enum { BATCH = 64 };

/* Where each wanted term goes, plus one, and how far each |m| must be followed. */
struct wanted {
    short slot[ZERNIKE_MAX_ORDER + 1][2 * ZERNIKE_MAX_ORDER + 1];
    int last_n[ZERNIKE_MAX_ORDER + 1];
    int last_m;
};

/* Turns P(j - 2) and P(j - 1) into P(j - 1) and P(j): the Jacobi polynomials P(0, m) at u. */
static void jacobi_step(int j, int m, const double *u, int count, double *before, double *now)
{
    double n = 2 * j + m;
    double slope = (m + 2) / 2.0, level = -m / 2.0, back = 0;
    if (j > 1) {
        double divisor = 2.0 * j * (j + m) * (n - 2);
        slope = (n - 1) * n * (n - 2) / divisor;
        level = -(n - 1) * m * m / divisor;
        back = 2.0 * (j - 1) * (j + m - 1) * n / divisor;
    }
    for (int i = 0; i < count; i++) {
        double next = (slope * u[i] + level) * now[i] - back * before[i];
        before[i] = now[i];
        now[i] = next;
    }
}

static void write_term(const struct wanted *wanted, struct term term, const double *radial,
                       const double *angular, int count, double *values, size_t stride)
{
    int slot = wanted->slot[term.n][term.m + ZERNIKE_MAX_ORDER];
    if (!slot)
        return;
    double norm = zernike_scale(term, NORMALIZATION_PEAK);
    for (int i = 0; i < count; i++)
        values[(slot - 1) * stride + i] = norm * radial[i] * angular[i];
}

/* Z(m + 2j, m) is P_j(2 r^2 - 1) times the real or imaginary part of (x + iy)^m. */
static void evaluate_batch(const struct wanted *wanted, const double *x, const double *y, int count,
                           double *values, size_t stride)
{
    double u[BATCH], real[BATCH], imaginary[BATCH], before[BATCH], radial[BATCH];
    for (int i = 0; i < count; i++) {
        u[i] = 2 * (x[i] * x[i] + y[i] * y[i]) - 1;
        real[i] = 1;
        imaginary[i] = 0;
    }
    for (int m = 0; m <= wanted->last_m; m++) {
        for (int i = 0; i < count; i++) {
            before[i] = 0;
            radial[i] = 1;
        }
        for (int n = m; n <= wanted->last_n[m]; n += 2) {
            if (n > m)
                jacobi_step((n - m) / 2, m, u, count, before, radial);
            write_term(wanted, (struct term){n, m}, radial, real, count, values, stride);
            if (m > 0)
                write_term(wanted, (struct term){n, -m}, radial, imaginary, count, values, stride);
        }
        for (int i = 0; i < count; i++) {
            double next = real[i] * x[i] - imaginary[i] * y[i];
            imaginary[i] = real[i] * y[i] + imaginary[i] * x[i];
            real[i] = next;
        }
    }
}

void zernike_evaluate(const struct term *terms, int term_count, const double *x, const double *y,
                      int count, double *values)
{
    struct wanted wanted;
    memset(&wanted, 0, sizeof wanted);
    for (int i = 0; i < term_count; i++) {
        int m = abs(terms[i].m);
        wanted.slot[terms[i].n][terms[i].m + ZERNIKE_MAX_ORDER] = (short)(i + 1);
        wanted.last_n[m] = max_int(wanted.last_n[m], terms[i].n);
        wanted.last_m = max_int(wanted.last_m, m);
    }
    for (int at = 0; at < count; at += BATCH)
        evaluate_batch(&wanted, x + at, y + at, min_int(BATCH, count - at), values + at, count);
}
