#include "optics/basis/zernike.h"

#include "optics/basis/term_values.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int fringe_group(int position)
{
    return (int)sqrt(position);
}

/* By (n + |m|) / 2, then by falling |m|, cosine first. */
static struct term fringe_extended_term(int position)
{
    int group = fringe_group(position);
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

/* By total degree, then by the degree in y. */
static struct term legendre_term(int position)
{
    int n = order_at(position);
    return (struct term){n, position - n * (n + 1) / 2};
}

/* clang-format off */
const struct basis_info bases[] = {
    [BASIS_FRINGE] = {"fringe", 1, 37, NORMALIZATION_PEAK, FAMILY_CIRCULAR, fringe_term, fringe_group},
    /* Term 441 is (40, 0); term 482 is the first of order 41. */
    [BASIS_FRINGE_EXTENDED] = {"fringe-extended", 1, 481, NORMALIZATION_PEAK, FAMILY_CIRCULAR, fringe_extended_term, fringe_group},
    [BASIS_NOLL] = {"noll", 1, ZERNIKE_MAX_TERMS, NORMALIZATION_RMS, FAMILY_CIRCULAR, noll_term, order_at},
    [BASIS_ANSI] = {"ansi", 0, ZERNIKE_MAX_TERMS, NORMALIZATION_RMS, FAMILY_CIRCULAR, ansi_term, order_at},
    [BASIS_ANNULAR] = {"annular", 1, ZERNIKE_MAX_TERMS, NORMALIZATION_RMS, FAMILY_ANNULAR, noll_term, order_at},
    /* To degree 10. Past it, they grow too large between a rectangle and its working disc. */
    [BASIS_LEGENDRE] = {"legendre", 1, 66, NORMALIZATION_RMS, FAMILY_LEGENDRE, legendre_term, order_at},
};
/* clang-format on */

const struct basis_info *basis_named(const char *name)
{
    for (int i = 0; i < BASIS_COUNT; i++)
        if (strcmp(bases[i].name, name) == 0)
            return &bases[i];
    return NULL;
}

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

static struct radial_steps circle_steps;

/* Those of the Jacobi polynomials P(0, m). */
static void fill_circle_steps(void)
{
    for (int m = 0; m <= ZERNIKE_MAX_ORDER; m++) {
        circle_steps.first[m] = 1;
        circle_steps.to[m][1] = (struct radial_step){(m + 2) / 2.0, -m / 2.0, 0};
        for (int j = 2; m + 2 * j <= ZERNIKE_MAX_ORDER; j++) {
            double n = 2 * j + m, divisor = 2.0 * j * (j + m) * (n - 2);
            circle_steps.to[m][j] =
                (struct radial_step){(n - 1) * n * (n - 2) / divisor, -(n - 1) * m * m / divisor,
                                     2.0 * (j - 1) * (j + m - 1) * n / divisor};
        }
    }
}

const struct radial_steps *zernike_circle_steps(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_circle_steps);
    return &circle_steps;
}

void zernike_want(const struct term *terms, int first, int end, struct wanted_terms *wanted)
{
    for (int i = first; i < end; i++) {
        int n = terms[i].n, m = abs(terms[i].m);
        wanted->slot[n][terms[i].m + ZERNIKE_MAX_ORDER] = (short)(i + 1);
        wanted->norm[n][m != 0] = zernike_scale(terms[i], NORMALIZATION_PEAK);
        wanted->last_n[m] = max_int(wanted->last_n[m], n);
        wanted->last_m = max_int(wanted->last_m, m);
    }
}

VECTORISED void zernike_evaluate(const struct term *terms, int term_count, const double *x,
                                 const double *y, int count, double *values)
{
    struct wanted_terms wanted = {0};
    zernike_want(terms, 0, term_count, &wanted);
    for (int at = 0; at < count; at += TERMS_BATCH)
        zernike_values(&wanted, zernike_circle_steps(),
                       (struct points){x + at, y + at, min_int(TERMS_BATCH, count - at), count},
                       values + at);
}
