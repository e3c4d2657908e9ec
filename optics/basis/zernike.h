/* Zernike terms: their orderings, names and values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { ZERNIKE_MAX_ORDER = 40, ZERNIKE_MAX_TERMS = 861 };

/* Cosine for m >= 0, sine for m < 0. A Legendre term has degree n in all, and m of it in y. */
struct term {
    int n, m;
};

enum basis {
    BASIS_FRINGE,
    BASIS_FRINGE_EXTENDED,
    BASIS_NOLL,
    BASIS_ANSI,
    BASIS_ANNULAR,
    BASIS_LEGENDRE,
    BASIS_COUNT
};
enum family { FAMILY_CIRCULAR, FAMILY_ANNULAR, FAMILY_LEGENDRE };
enum normalization { NORMALIZATION_PEAK, NORMALIZATION_RMS };

struct basis_info {
    const char *name;
    int first_index; /* the number that the basis gives to piston */
    int max_terms;
    enum normalization normalization; /* the customary one */
    enum family family;
    struct term (*term)(int position); /* counted from 0 */
    int (*order)(int position);        /* which group of terms holds it */
};

extern const struct basis_info bases[BASIS_COUNT];

/* NULL when there is none of that name. */
const struct basis_info *basis_named(const char *name);

/* What can be taken off a surface: the terms of one n and |m|. Sets hold 1 << position. */
enum aberration {
    ABERRATION_PISTON,
    ABERRATION_TILT,
    ABERRATION_POWER,
    ABERRATION_ASTIGMATISM,
    ABERRATION_COMA,
    ABERRATION_SPHERICAL,
    ABERRATION_COUNT
};
enum { ABERRATION_MAX_ORDER = 4 };

struct aberration_info {
    const char *name;
    struct term term;
};

extern const struct aberration_info aberrations[ABERRATION_COUNT];

/* A coefficient in this normalization is the unit-RMS one times this. */
double zernike_scale(struct term term, enum normalization normalization);

/* Such as "coma x" or "secondary astigmatism 45"; empty for a term with no common name. */
void zernike_name(struct term term, char *name, size_t size);

/* Writes values[i * count + j]: distinct term i, at unit RMS, at the point (x[j], y[j]). */
void zernike_evaluate(const struct term *terms, int term_count, const double *x, const double *y,
                      int count, double *values);

/* R(n) = (slope (2 r^2 - 1) + level) R(n - 2) - back R(n - 4), each R being taken over r^m. */
struct radial_step {
    double slope, level, back;
};

struct radial_steps {
    double first[ZERNIKE_MAX_ORDER + 1]; /* R(m), by m */
    struct radial_step to[ZERNIKE_MAX_ORDER + 1]
                         [ZERNIKE_MAX_ORDER / 2 + 1]; /* by m and (n - m) / 2 */
};

const struct radial_steps *zernike_circle_steps(void);

/* Where each wanted term goes, plus one, and how far each |m| must be followed. Start zeroed. */
struct wanted_terms {
    short slot[ZERNIKE_MAX_ORDER + 1][2 * ZERNIKE_MAX_ORDER + 1];
    double norm[ZERNIKE_MAX_ORDER + 1][2]; /* by n, and whether m is not 0 */
    int last_n[ZERNIKE_MAX_ORDER + 1];
    int last_m;
};

/* Adds terms[first] to terms[end - 1], each to go to its own position. */
void zernike_want(const struct term *terms, int first, int end, struct wanted_terms *wanted);
