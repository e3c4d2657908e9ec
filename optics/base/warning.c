#include "optics/base/warning.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

_Static_assert(WARNING_CODE_COUNT <= 8 * sizeof(warning_set), "a set has a bit for each code");

/* clang-format off */
const struct warning_info warning_codes[] = {
    [WARN_UNIT_ASSUMED] = {"unit_assumed", ON_HEIGHTS,
        "A Zemax grid may hold phase and was read as sag, or a stored map that this rests on named no unit and was read as nanometres",
        "Give unit, or reanalyze that map with it"},
    [WARN_WAVELENGTH_ASSUMED] = {"wavelength_assumed", ON_HEIGHTS,
        "A stored map that this rests on was in waves, and named no wavelength",
        "Reanalyze that map with wavelength_nm"},
    [WARN_WAVELENGTH_REPLACED] = {"wavelength_replaced", ON_HEIGHTS,
        "wavelength_nm differs from the file's own",
        "Leave it out; the light in which the part will work is use_wavelength_nm"},
    [WARN_WEDGE_ASSUMED] = {"wedge_assumed", ON_HEIGHTS,
        "The file does not settle whether its heights are of the surface",
        "Compare the PV with the instrument's once, then give wedge or accept this"},
    [WARN_SIGN_ASSUMED] = {"sign_assumed", ON_HEIGHTS,
        "The file does not settle which way its heights point",
        "Compare the sign with the instrument's once, add invert=true if it differs, and accept this"},
    [WARN_LAYOUT_ASSUMED] = {"layout_assumed", ON_ALL,
        "Which rows and columns of a table are heights is in doubt",
        "Give the option that the message names"},
    [WARN_MAYBE_TRUNCATED] = {"maybe_truncated", ON_HEIGHTS,
        "The file may have lost its end",
        "Copy it again; if it is whole, end it with a line break and state its size in a note"},
    [WARN_OPTION_IGNORED] = {"option_ignored", 0,
        "An option has nothing to act on",
        "Leave it out"},
    [WARN_PADDING_DROPPED] = {"padding_dropped", 0,
        "One exact value was taken for no data",
        "If it is a height, give invalid=none"},
    [WARN_CONSTANT_BORDER] = {"constant_border", ON_ALL,
        "Padding could not be told from the heights",
        "Save the map with NaN, or another value far from the heights, for no data"},
    [WARN_WRAPPED_PHASE] = {"wrapped_phase", ON_HEIGHTS,
        "The map looks like wrapped phase, and is refused unless this is accepted",
        "Unwrap it"},
    [WARN_FRINGE_STEP] = {"fringe_step", ON_HEIGHTS,
        "The map steps by whole fringes, as after an error in unwrapping",
        "Measure again, or mask that patch"},
    [WARN_NO_RELIEF] = {"no_relief", ON_HEIGHTS,
        "Every height is the same",
        "Save the map with more digits, or in a smaller unit"},
    [WARN_SPECKS_DROPPED] = {"specks_dropped", 0,
        "Specks apart from the part were left out",
        "To keep them, give islands=all"},
    [WARN_STRAY_PIXELS] = {"stray_pixels", ON_ALL,
        "Pixels apart from the part set its outline",
        "Leave them out with islands=auto, open or a mask"},
    [WARN_SEVERAL_PARTS] = {"several_parts", ON_ALL,
        "The frame holds several separate pieces, which were measured as one or dropped",
        "Measure each with its own aperture or mask"},
    [WARN_APERTURE_UNFILLED] = {"aperture_unfilled", ON_HEIGHTS,
        "Under 95% of the stated aperture has data",
        "Measure the whole aperture, or state what is not the part with obscuration, mask or clear_rectangle"},
    [WARN_POINTS_TOO_SPARSE] = {"points_too_sparse", ON_HEIGHTS,
        "Scattered points leave over 5% of the aperture unsampled",
        "Measure more points, or state what is not the part with obscuration or clear_rectangle"},
    [WARN_TRIM_DECIDES] = {"trim_decides", ON_HEIGHTS,
        "The trim cuts into the clear aperture, and without it the part would not pass",
        "Trim less, and look at the rim"},
    [WARN_MASK_UNPLACED] = {"mask_unplaced", ON_ALL,
        "It is unclear where the mask lies on the frame, or it does not reach over the part",
        "Store a mask of the whole camera, or give a crop its offset_px"},
    [WARN_PART_LEFT_OUT] = {"part_left_out", ON_HEIGHTS,
        "A step or a metric saw only some of the part",
        "Loosen that step, or fill small holes with fill_px"},
    [WARN_TERMS_REDUCED] = {"terms_reduced", 0,
        "The aperture carries fewer than 36 terms",
        "Give terms, or a basis that suits the shape"},
    [WARN_ILL_CONDITIONED] = {"ill_conditioned", ON_COEFFICIENTS,
        "The coefficients are sensitive to noise",
        "Fit fewer terms, or a basis that suits the shape"},
    [WARN_PRECISION_RAISED] = {"precision_raised", 0,
        "Mixed precision was too coarse, so double was used",
        "Give precision=auto"},
    [WARN_CACHE_TOO_SMALL] = {"cache_too_small", 0,
        "The dense solver cannot keep all that it needs warm",
        "Raise cache_mib"},
    [WARN_TARGET_MISSED] = {"target_missed", 0,
        "No number of terms leaves a residual within the target",
        "Raise target_rms_nm or terms"},
    [WARN_METRIC_SKIPPED] = {"metric_skipped", 0,
        "A metric that the frame cannot give was left out",
        "Give what the message names"},
    [WARN_NO_VALUE] = {"no_value", ON_ALL,
        "A figure that has a limit has no value; this cannot be accepted",
        "Limit a figure that the part's shape can give"},
    [WARN_FORM_FILTERED] = {"form_filtered", ON_FORM,
        "Figures of form were taken after a high-pass; this cannot be accepted",
        "Judge form and waviness in separate analyses"},
    [WARN_PLANE_LEAKS] = {"plane_leaks", ON_FIT,
        "Piston or tilt that was not fitted may be in the modes",
        "Give zernike_terms=3"},
    [WARN_NOT_COVERED] = {"not_covered", 0,
        "Pixels outside what was subtracted became no data",
        "None is needed"},
    [WARN_CUT_TO_CORRECTION] = {"cut_to_correction", ON_ALL,
        "What was subtracted does not reach over the part, which was cut down to it",
        "Use a larger reference, or state a clear aperture within it"},
    [WARN_REFERENCE_DOUBTFUL] = {"reference_doubtful", ON_HEIGHTS,
        "The calibration has a doubt of its own",
        "Mend the set as its warnings say, and solve it again"},
    [WARN_TREATED_DIFFERENTLY] = {"treated_differently", ON_HEIGHTS,
        "What was subtracted or fitted was read or corrected otherwise than the frame",
        "Give both the same options"},
    [WARN_PIXEL_SIZE_UNMATCHED] = {"pixel_size_unmatched", ON_HEIGHTS,
        "Only one of the frame and what was subtracted has a pixel size, so a new zoom would go unseen",
        "Give pixel_mm to both, or reference_circle"},
    [WARN_MAPS_REPEATED] = {"maps_repeated", 0,
        "An average took one frame more than once",
        "List each frame once"},
    [WARN_MAPS_UNLIKE] = {"maps_unlike", ON_HEIGHTS,
        "An average's maps differ in figure by more than their mean can even out",
        "Average one part in one place, with reject_sigma or more maps"},
    [WARN_OUTLIERS_REJECTED] = {"outliers_rejected", 0,
        "An average left out whole maps",
        "Look at average.rejected_ids"},
    [WARN_CLOSURE_FAILED] = {"closure_failed", ON_HEIGHTS,
        "No set of flats explains the maps within the limit; as a reference it is refused unless this is accepted",
        "Check the angles, the centring and drift, and solve again"},
    [WARN_CLOSURE_UNCHECKED] = {"closure_unchecked", ON_HEIGHTS,
        "The set has no redundancy to check itself with",
        "Measure one more set-up"},
    [WARN_LIKELY_CAUSE] = {"likely_cause", ON_HEIGHTS,
        "The set closes far better if a mistake is undone",
        "Check that cause on the bench, and solve again"},
    [WARN_UNOBSERVABLE] = {"unobservable", ON_HEIGHTS,
        "The set cannot see some terms",
        "Measure another angle"},
    [WARN_WEAK_TERMS] = {"weak_terms", 0,
        "The set magnifies noise in some terms",
        "Measure another angle"},
    [WARN_BARELY_OBSERVABLE] = {"barely_observable", ON_HEIGHTS,
        "The set magnifies errors over ten times in some terms",
        "Measure another angle"},
    [WARN_DETAIL_UNOBSERVABLE] = {"detail_unobservable", 0,
        "The set cannot see some detail beyond its order",
        "Use the angles that the plan gives"},
    [WARN_DETAIL_DISAGREES] = {"detail_disagrees", ON_HEIGHTS,
        "A map has detail that the others do not bear out",
        "Mask it, or measure again"},
    [WARN_NOISE_UNDERSTATED] = {"noise_understated", 0,
        "Closure implies more noise than was assumed",
        "Take the uncertainty from closure"},
    [WARN_HOLES_FILLED] = {"holes_filled", 0,
        "Missing pixels were filled, for a calibration or a PSD",
        "None is needed"},
    [WARN_CIRCLE_REDUCED] = {"circle_reduced", 0,
        "A gap in the rim of a map made the circle smaller",
        "Measure that set-up again"},
    [WARN_CENTRES_DIFFER] = {"centres_differ", 0,
        "The maps' circles are not concentric",
        "Give the axis of the turn as aperture"},
};
/* clang-format on */

enum warning_code warning_named(const char *code)
{
    int found = 0;
    while (found < WARNING_CODE_COUNT && strcmp(code, warning_codes[found].code) != 0)
        found++;
    return found;
}

void warning_add_on(struct warnings *warnings, enum warning_code code, unsigned bears_on,
                    const char *format, ...)
{
    warnings->raised |= warning_bit(code);
    warnings->bears_on[code] |= bears_on;
    char *message = warnings->message[code];
    size_t used = strlen(message);
    if (used > 0 && used + 2 < MESSAGE_SIZE) {
        message[used++] = ';';
        message[used++] = ' ';
    }
    va_list args;
    va_start(args, format);
    vsnprintf(message + used, MESSAGE_SIZE - used, format, args);
    va_end(args);
}

void warnings_merge(struct warnings *into, const struct warnings *from)
{
    for (int code = 0; code < WARNING_CODE_COUNT; code++) {
        if (!warning_raised(from, code))
            continue;
        into->bears_on[code] |= from->bears_on[code];
        if (!strstr(into->message[code], from->message[code]))
            warning_add_on(into, code, 0, "%s", from->message[code]);
    }
}

warning_set warnings_bearing_on(const struct warnings *warnings, unsigned figures)
{
    warning_set doubts = 0;
    for (int code = 0; code < WARNING_CODE_COUNT; code++)
        doubts |= warnings->bears_on[code] & figures ? warning_bit(code) : 0;
    return doubts;
}
