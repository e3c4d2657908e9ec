/*
 * What a result says beside its figures. A note is harmless. A doubt means that the figures are
 * right for the data, but may not speak for the part: it withholds the verdict on the limits that
 * it bears on. The codes are stable, as programs outside match on them.
 */
#pragma once

#include "optics/base/error.h"

#include <stdint.h>

enum warning_code {
    /* Reading the file */
    WARN_UNIT_ASSUMED,
    WARN_WAVELENGTH_ASSUMED,
    WARN_WAVELENGTH_REPLACED,
    WARN_WEDGE_ASSUMED,
    WARN_SIGN_ASSUMED,
    WARN_LAYOUT_ASSUMED,
    WARN_MAYBE_TRUNCATED,
    WARN_OPTION_IGNORED,
    /* Its heights */
    WARN_PADDING_DROPPED,
    WARN_CONSTANT_BORDER,
    WARN_WRAPPED_PHASE,
    WARN_FRINGE_STEP,
    WARN_NO_RELIEF,
    /* Its outline */
    WARN_SPECKS_DROPPED,
    WARN_STRAY_PIXELS,
    WARN_SEVERAL_PARTS,
    WARN_APERTURE_UNFILLED,
    WARN_POINTS_TOO_SPARSE,
    WARN_TRIM_DECIDES,
    WARN_MASK_UNPLACED,
    WARN_PART_LEFT_OUT,
    /* The fit and the metrics */
    WARN_TERMS_REDUCED,
    WARN_ILL_CONDITIONED,
    WARN_PRECISION_RAISED,
    WARN_CACHE_TOO_SMALL,
    WARN_TARGET_MISSED,
    WARN_METRIC_SKIPPED,
    WARN_NO_VALUE,
    WARN_FORM_FILTERED,
    WARN_PLANE_LEAKS,
    /* Corrections and averages */
    WARN_NOT_COVERED,
    WARN_CUT_TO_CORRECTION,
    WARN_REFERENCE_DOUBTFUL,
    WARN_TREATED_DIFFERENTLY,
    WARN_PIXEL_SIZE_UNMATCHED,
    WARN_MAPS_REPEATED,
    WARN_MAPS_UNLIKE,
    WARN_OUTLIERS_REJECTED,
    /* Calibrations */
    WARN_CLOSURE_FAILED,
    WARN_CLOSURE_UNCHECKED,
    WARN_LIKELY_CAUSE,
    WARN_UNOBSERVABLE,
    WARN_WEAK_TERMS,
    WARN_BARELY_OBSERVABLE,
    WARN_DETAIL_UNOBSERVABLE,
    WARN_DETAIL_DISAGREES,
    WARN_NOISE_UNDERSTATED,
    WARN_HOLES_FILLED,
    WARN_CIRCLE_REDUCED,
    WARN_CENTRES_DIFFER,
    WARNING_CODE_COUNT
};

/* Holds warning_bit(code) for each of its members. */
typedef uint64_t warning_set;

static inline warning_set warning_bit(enum warning_code code)
{
    return (warning_set)1 << code;
}

/* The groups of figures that a doubt can bear on. A note bears on none. */
enum bearing {
    ON_SURFACE = 1 << 0, /* `surface`, PVq and Sa */
    ON_RESIDUAL = 1 << 1,
    ON_COEFFICIENTS = 1 << 2,
    ON_SAG = 1 << 3,    /* power and the ISO quantities, which `remove` does not affect */
    ON_FIGURE = 1 << 4, /* PVr and Strehl */
    ON_SEIDEL = 1 << 5,
    ON_SLOPE = 1 << 6,
    ON_SUBAPERTURE = 1 << 7,
    ON_BANDS = 1 << 8,
    ON_APERTURE = 1 << 9, /* its size and its coverage */

    ON_FIT = ON_RESIDUAL | ON_COEFFICIENTS,
    ON_FORM = ON_COEFFICIENTS | ON_SAG | ON_FIGURE | ON_SEIDEL,
    ON_HEIGHTS = ON_APERTURE - 1,
    ON_ALL = ON_HEIGHTS | ON_APERTURE,
};

struct warning_info {
    const char *code;
    unsigned bears_on; /* a set of enum bearing */
    const char *meaning, *cure;
};

extern const struct warning_info warning_codes[WARNING_CODE_COUNT];

/* WARNING_CODE_COUNT when there is none. */
enum warning_code warning_named(const char *code);

/* At most one message a code; an empty message means no warning. Start zeroed. */
struct warnings {
    warning_set raised;
    unsigned bears_on[WARNING_CODE_COUNT];
    char message[WARNING_CODE_COUNT][MESSAGE_SIZE];
};

static inline bool warning_raised(const struct warnings *warnings, enum warning_code code)
{
    return warnings->raised & warning_bit(code);
}

/* A second message under one code is joined to the first. */
PRINTF_LIKE(4)
void warning_add_on(struct warnings *warnings, enum warning_code code, unsigned bears_on,
                    const char *format, ...);

/* Adds one that bears on what its row says. */
#define warning_add(warnings, code, ...)                                                           \
    warning_add_on(warnings, code, warning_codes[code].bears_on, __VA_ARGS__)

void warnings_merge(struct warnings *into, const struct warnings *from);

/* The doubts that bear on any of these figures. */
warning_set warnings_bearing_on(const struct warnings *warnings, unsigned figures);
