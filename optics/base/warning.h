/* Warnings: what a result says beside its numbers. A note is harmless. A doubt means that the
 * numbers are right for the data, but may not speak for the part: it withholds the verdict on the
 * limits that it bears on. The codes are stable, as programs outside match on them. */
#pragma once

#include "optics/base/error.h"

#include <stdint.h>

/* name, code, the enum bearing set (0 for a note), meaning, cure */
/* clang-format off */
#define WARNING_CODES(X)                                                                           \
    /* Reading the file */                                                                         \
    X(UNIT_ASSUMED, "unit_assumed", ON_HEIGHTS,                                                    \
      "The file may hold something other than heights, or a stored map that this rests on "        \
      "named no unit and was read as nanometres", "Give unit, or reanalyze that map with it")      \
    X(WAVELENGTH_ASSUMED, "wavelength_assumed", ON_HEIGHTS,                                        \
      "A stored map that this rests on was in waves, and named no wavelength",                     \
      "Reanalyze that map with wavelength_nm")                                                     \
    X(WAVELENGTH_REPLACED, "wavelength_replaced", ON_HEIGHTS,                                      \
      "wavelength_nm differs from the file's own",                                                 \
      "Leave it out; the light in which the part will work is use_wavelength_nm")                  \
    X(WEDGE_ASSUMED, "wedge_assumed", ON_HEIGHTS,                                                  \
      "The file does not settle what share of the optical path its heights are",                         \
      "Give the right wedge, or accept this once you have checked a known part")                 \
    X(SIGN_ASSUMED, "sign_assumed", ON_HEIGHTS,                                                    \
      "The file does not settle which way its heights point",                                      \
      "Compare the sign with the instrument's once, add invert=true if it differs, and accept "    \
      "this")                                                                                      \
    X(LAYOUT_ASSUMED, "layout_assumed", ON_ALL,                                                    \
      "Which rows and columns of a table are heights is in doubt",                                 \
      "Give the option that the message names")                                                    \
    X(MAYBE_TRUNCATED, "maybe_truncated", ON_HEIGHTS, "The file may have lost its end",            \
      "Copy it again; if it is whole, end it with a line break and state its size in a note")      \
    X(OPTION_IGNORED, "option_ignored", 0, "An option has nothing to act on", "Leave it out")      \
    /* Its heights */                                                                              \
    X(PADDING_DROPPED, "padding_dropped", 0, "One exact value was taken for no data",              \
      "If it is a height, give invalid=none")                                                      \
    X(CONSTANT_BORDER, "constant_border", ON_ALL, "Padding could not be told from the heights",    \
      "Save the map with NaN, or another value far from the heights, for no data")                 \
    X(WRAPPED_PHASE, "wrapped_phase", ON_HEIGHTS,                                                  \
      "The map looks like wrapped phase, and is refused unless this is accepted", "Give wrapped=true")     \
    X(FRINGE_STEP, "fringe_step", ON_HEIGHTS,                                                      \
      "The map steps by whole fringes, as after an error in unwrapping",                           \
      "Measure again, or mask that patch")                                                         \
    X(NO_RELIEF, "no_relief", ON_HEIGHTS, "Every height is the same",                              \
      "Save the map with more digits, or in a smaller unit")                                       \
    /* Its phase */ \
    X(PRINT_THROUGH, "print_through", ON_HEIGHTS, "The fringes may show in the heights", \
      "Lower the exposure, give the camera's gamma, steady the bench, or tilt in more fringes") \
    X(PHASE_LOST, "phase_lost", ON_ALL, "Some of the part is saturated, or its counts do not fit fringes", \
      "Lower the exposure, steady the bench, or take more frames; mask what is not the part") \
    X(DUST_SHADOW, "dust_shadow", ON_SURFACE | ON_RESIDUAL | ON_IRREGULARITY | ON_FIGURE | ON_SLOPE | ON_SUBAPERTURE, \
      "A small shadow on a mosaic reads as a bump or a pit", "Clean the sensor, mask the speck, or give clip_sigma") \
    X(FEW_FRINGES, "few_fringes", ON_HEIGHTS, "A single frame's fringes are too wide to give its phase", \
      "Tilt in 25 fringes or more, or take a stack") \
    X(DETAIL_UNSEEN, "detail_unseen", ON_RESIDUAL | ON_SLOPE | ON_SUBAPERTURE | ON_BANDS, \
      "A single frame shows no detail finer than its fringes", "Tilt in more fringes, or take a stack") \
    X(FAINT_FRINGES, "faint_fringes", ON_ALL, "Fringes too faint for the mask may be more of the part", \
      "Lower min_modulation or even out the light; if they are stray, give the aperture") \
    X(LOW_CONTRAST, "low_contrast", ON_HEIGHTS, \
      "The modulation is so weak that flicker could pass for it", \
      "Check that the fringes move, and match the two beams") \
    X(SIGN_UNKNOWN, "sign_unknown", ON_SIGN, "Nothing settles which way an interferogram's heights point", \
      "Give signed steps that you have checked once on a known part, or sign") \
    X(PHASE_BREAKS, "phase_breaks", ON_HEIGHTS, \
      "After unwrapping, some neighbours are over half a fringe apart", \
      "Measure again with fewer fringes or more light, or mask the noisy patch") \
    X(ISLANDS_UNJOINED, "islands_unjoined", ON_ALL, \
      "An island lies no clear number of fringes from the rest, and was left out", \
      "Measure each island with its own aperture or mask, or drop specks with open") \
    /* Its outline */                                                                              \
    X(SPECKS_DROPPED, "specks_dropped", 0, "Specks apart from the part were left out",             \
      "To keep them, give islands=all")                                                            \
    X(STRAY_PIXELS, "stray_pixels", ON_ALL, "Pixels apart from the part set its outline",          \
      "Leave them out with islands=auto, open or a mask")                                          \
    X(SEVERAL_PARTS, "several_parts", ON_ALL,                                                      \
      "The frame holds several separate pieces, which were measured as one or dropped",            \
      "Give parts=each, or measure each with its own aperture or mask")                                                \
    X(APERTURE_UNFILLED, "aperture_unfilled", ON_HEIGHTS,                                          \
      "Under 95% of the stated aperture has data",                                                 \
      "Measure the whole aperture, or state what is not the part with obscuration, mask or "       \
      "clear_rectangle")                                                                           \
    X(POINTS_TOO_SPARSE, "points_too_sparse", ON_HEIGHTS,                                          \
      "Scattered points leave over 5% of the aperture unsampled",                                  \
      "Measure more points, or state what is not the part with obscuration or clear_rectangle")    \
    X(TRIM_DECIDES, "trim_decides", ON_HEIGHTS,                                                    \
      "The trim cuts into the clear aperture, and without it the part would not pass",             \
      "Trim less, and look at the rim")                                                            \
    X(MASK_UNPLACED, "mask_unplaced", ON_ALL,                                                      \
      "It is unclear where the mask lies on the frame, or it does not reach over the part",        \
      "Store a mask of the whole camera, or give a crop its offset_px")                            \
    X(PART_LEFT_OUT, "part_left_out", ON_HEIGHTS, "A step or a metric saw only some of the part",  \
      "Loosen that step, or fill small holes with fill_px")                                        \
    /* The fit and the metrics */                                                                  \
    X(TERMS_REDUCED, "terms_reduced", 0, "The aperture carries fewer than 36 terms",               \
      "Give terms, or a basis that suits the shape")                                               \
    X(ILL_CONDITIONED, "ill_conditioned", ON_COEFFICIENTS,                                         \
      "The coefficients are sensitive to noise",                                                   \
      "Fit fewer terms, or a basis that suits the shape")                                          \
    X(PRECISION_RAISED, "precision_raised", 0,                                                     \
      "Mixed precision was too coarse, so double was used", "Give precision=auto")                 \
    X(CACHE_TOO_SMALL, "cache_too_small", 0,                                                       \
      "The dense solver cannot keep all that it needs warm", "Raise cache_mib")                    \
    X(TARGET_MISSED, "target_missed", 0, "No number of terms leaves a residual within the target", \
      "Raise target_rms_nm or terms")                                                              \
    X(METRIC_SKIPPED, "metric_skipped", 0, "A metric that the frame cannot give was left out",     \
      "Give what the message names")                                                               \
    X(NO_VALUE, "no_value", ON_ALL,                                                                \
      "A figure that has a limit has no value; this cannot be accepted",                           \
      "Limit a figure that the part's shape can give")                                             \
    X(FORM_FILTERED, "form_filtered", ON_FORM,                                                     \
      "Figures of form were taken after a high-pass; this cannot be accepted",                     \
      "Judge form and waviness in separate analyses")                                              \
    X(PLANE_LEAKS, "plane_leaks", ON_FIT,                                                          \
      "Piston or tilt that was not fitted may be in the modes", "Give zernike_terms=3")            \
    /* Corrections and averages */                                                                 \
    X(NOT_COVERED, "not_covered", 0, "Pixels outside what was subtracted became no data",          \
      "None is needed")                                                                            \
    X(CUT_TO_CORRECTION, "cut_to_correction", ON_ALL,                                              \
      "What was subtracted does not reach over the part, which was cut down to it",                \
      "Use a larger reference, or state a clear aperture within it")                               \
    X(REFERENCE_DOUBTFUL, "reference_doubtful", ON_HEIGHTS,                                        \
      "The calibration has a doubt of its own",                                                    \
      "Mend the set as its warnings say, and solve it again")                                      \
    X(TREATED_DIFFERENTLY, "treated_differently", ON_HEIGHTS,                                      \
      "Maps that were subtracted, fitted or put together were not read or corrected alike",              \
      "Give both the same options")                                                                \
    X(PIXEL_SIZE_UNMATCHED, "pixel_size_unmatched", ON_HEIGHTS,                                    \
      "Only one of the frame and what was subtracted has a pixel size, so a new zoom would go "    \
      "unseen", "Give pixel_mm to both, or reference_circle")                                      \
    X(MAPS_REPEATED, "maps_repeated", 0, "An average took one frame more than once",               \
      "List each frame once")                                                                      \
    X(MAPS_UNLIKE, "maps_unlike", ON_HEIGHTS,                                                      \
      "An average's maps differ in figure by more than their mean can even out",                   \
      "Average one part in one place, with reject_sigma or more maps")                             \
    X(OUTLIERS_REJECTED, "outliers_rejected", 0, "An average left out whole maps",                 \
      "Look at average.rejected_ids")                                                              \
    /* Tests of several maps, of windows and of conics */ \
    X(MISALIGNED, "misaligned", ON_HEIGHTS, "The maps' outlines or fiducials do not quite coincide", \
      "Check the zoom, the trim and flip, or align by something else") \
    X(TERMS_MIXED, "terms_mixed", ON_HEIGHTS, \
      "A rotation average cannot tell the part from the bench in some terms", \
      "Give the maps reference, or accept this if the other is known to be good in those terms") \
    X(GRADIENT_UNSEEN, "gradient_unseen", ON_TILT, \
      "A linear gradient of the index cannot be told from tilt", "Remove tilt, and limit what is left") \
    X(REFERENCE_UNKNOWN, "reference_unknown", ON_SURFACE | ON_FORM | ON_SLOPE, \
      "The reference's power and astigmatism grow in a stitch, and no overlap shows them", \
      "Calibrate the reference, and measure the maps with reference") \
    X(OVERLAPS_DISAGREE, "overlaps_disagree", ON_HEIGHTS, "Stitched maps differ where they overlap", \
      "Check the places, the angles and pixel_mm, give refine=position, or measure that map again") \
    X(OVERLAPS_NARROW, "overlaps_narrow", ON_HEIGHTS, "Stitched maps overlap too little to fix their tilts", \
      "Let neighbours overlap by a third of their width or more") \
    X(POWER_DRIFTS, "power_drifts", ON_SURFACE | ON_FORM | ON_SLOPE, \
      "Stitched maps differ in power, and that error grows with the part", \
      "Let the bench and the part settle, average each map, and measure them again") \
    X(DETAIL_SMEARED, "detail_smeared", ON_RESIDUAL | ON_SLOPE | ON_SUBAPERTURE | ON_BANDS, \
      "Fine ripple partly cancels where stitched maps are resampled and blended", \
      "Give refine=position, or judge the ripple on the single maps") \
    X(PLACES_UNREFINED, "places_unrefined", ON_HEIGHTS, \
      "Some overlaps have too little relief to refine a map's place", \
      "If the stage is good to a pixel, leave refine out") \
    X(NO_CAVITY, "no_cavity", ON_TILT, "With no empty cavity taken off, a window's tilt is only alignment", \
      "Measure the cavity, touch nothing, put the window in, and give the cavity as subtract") \
    X(FOCUS_UNKNOWN, "focus_unknown", ON_POWER, \
      "At the centre of curvature, power is where the mirror stood, and not its figure", \
      "Give remove=piston,tilt,power, and measure the radius in another way") \
    X(VERTEX_UNKNOWN, "vertex_unknown", ON_HEIGHTS & ~(ON_BANDS | ON_RESIDUAL), \
      "A conic's vertex may not be where its null was centred, which shows as coma", \
      "Add coma to remove, or give the whole mirror's circle as aperture") \
    /* Calibrations */                                                                             \
    X(CLOSURE_FAILED, "closure_failed", ON_HEIGHTS,                                                \
      "No set of flats explains the maps within the limit; as a reference it is refused unless "   \
      "this is accepted", "Check the angles, the centring and drift, and solve again")             \
    X(CLOSURE_UNCHECKED, "closure_unchecked", ON_HEIGHTS,                                          \
      "The set has no redundancy to check itself with", "Measure one more set-up")                 \
    X(LIKELY_CAUSE, "likely_cause", ON_HEIGHTS,                                                    \
      "The set closes far better if a mistake is undone",                                          \
      "Check that cause on the bench, and solve again")                                            \
    X(UNOBSERVABLE, "unobservable", ON_HEIGHTS, "The set cannot see some terms",                   \
      "Measure another angle")                                                                     \
    X(WEAK_TERMS, "weak_terms", 0, "The set magnifies noise in some terms",                        \
      "Measure another angle")                                                                     \
    X(BARELY_OBSERVABLE, "barely_observable", ON_HEIGHTS,                                          \
      "The set magnifies errors over ten times in some terms", "Measure another angle")            \
    X(DETAIL_UNOBSERVABLE, "detail_unobservable", 0,                                               \
      "The set cannot see some detail beyond its order", "Use the angles that the plan gives")     \
    X(DETAIL_DISAGREES, "detail_disagrees", ON_HEIGHTS,                                            \
      "A map has detail that the others do not bear out", "Mask it, or measure again")             \
    X(NOISE_UNDERSTATED, "noise_understated", 0, "Closure implies more noise than was assumed",    \
      "Take the uncertainty from closure")                                                         \
    X(HOLES_FILLED, "holes_filled", 0, "Missing pixels were filled, for a calibration or a PSD",   \
      "None is needed")                                                                            \
    X(CIRCLE_REDUCED, "circle_reduced", 0, "A gap in the rim of a map made the circle smaller",    \
      "Measure that set-up again")                                                                 \
    X(CENTRES_DIFFER, "centres_differ", 0, "The maps' circles are not concentric",                 \
      "Give the axis of the turn as aperture")
/* clang-format on */

#define X(name, ...) WARN_##name,
enum warning_code { WARNING_CODES(X) WARNING_CODE_COUNT };
#undef X

/* Holds warning_bit(code) for each of its members. */
typedef __uint128_t warning_set;

static inline warning_set warning_bit(enum warning_code code)
{
    return (warning_set)1 << code;
}

/* The groups of reported numbers that a doubt can bear on. A note bears on none. */
enum bearing {
    ON_SURFACE = 1 << 0, /* `surface`, PVq and Sa */
    ON_RESIDUAL = 1 << 1,
    ON_COEFFICIENTS = 1 << 2,
    ON_IRREGULARITY = 1 << 3, /* the ISO quantities that have no power in them */
    ON_FIGURE = 1 << 4,       /* PVr, Strehl and the PSF */
    ON_SEIDEL = 1 << 5,
    ON_SLOPE = 1 << 6,
    ON_SUBAPERTURE = 1 << 7,
    ON_BANDS = 1 << 8,
    ON_POWER = 1 << 9,
    ON_TILT = 1 << 10,     /* a window's parallelism, and the coefficients of a plane */
    ON_APERTURE = 1 << 11, /* its size and its coverage */

    ON_SIGN = 1 << 12, /* any limit that negated heights could meet otherwise */
    ON_FIT = ON_RESIDUAL | ON_COEFFICIENTS,
    ON_SAG = ON_POWER | ON_IRREGULARITY, /* which `remove` does not affect */
    ON_FORM = ON_COEFFICIENTS | ON_SAG | ON_FIGURE | ON_SEIDEL | ON_TILT,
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

static inline void warning_drop(struct warnings *warnings, enum warning_code code)
{
    warnings->raised &= ~warning_bit(code);
    warnings->bears_on[code] = 0;
    *warnings->message[code] = '\0';
}

/* A second message under one code is joined to the first. */
PRINTF_LIKE(4)
void warning_add_on(struct warnings *warnings, enum warning_code code, unsigned bears_on,
                    const char *format, ...);

/* Adds one that bears on what its row says. */
#define warning_add(warnings, code, ...)                                                           \
    warning_add_on(warnings, code, warning_codes[code].bears_on, __VA_ARGS__)

void warnings_merge(struct warnings *into, const struct warnings *from);

/* The doubts that bear on any of these groups, a set of enum bearing. */
warning_set warnings_bearing_on(const struct warnings *warnings, unsigned groups);
