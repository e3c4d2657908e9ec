#include "proto/measurement/limit_options.h"

#include "proto/measurement/uncertainty.h"

static bool is_other_light(double nm, const struct meaning *meaning)
{
    return fabs(nm / meaning->wavelength_nm - 1) > SAME_LIGHT;
}

/* Why waves or fringes have no one height in this measurement, and the cure; or NULL. */
static const char *obstacle(enum drawn_unit unit, const struct measure_options *options,
                            const struct meaning *meaning)
{
    if (isnan(meaning->wavelength_nm))
        return "the frame has no wavelength; add wavelength_nm, or write it in nm";
    if (!*options->callout && is_other_light(options->callout_wavelength_nm, meaning))
        return "those are at the instrument's wavelength, and callout_wavelength_nm is another; "
               "write it in nm, or make the two agree";
    if (unit == IN_WAVES && is_other_light(options->use_wavelength_nm, meaning))
        return "those could be of the instrument's light or of use_wavelength_nm; write it in nm";
    if (unit == IN_FRINGES && isnan(meaning->wedge))
        return "a wavefront's fringes depend on how often the light passes; write it in waves or "
               "nm";
    if (unit == IN_FRINGES && is_oblique(&options->recipe))
        return "with incidence_deg or reflections those could be the set-up's, or those of one "
               "reflection face on; write it in waves or nm";
    return NULL;
}

/* The height of one unit of an amount. `what` is "limit on" or "uncertainty of". */
static bool find_unit_nm(const char *what, const struct limit *limit, enum drawn_unit unit,
                         const struct measure_options *options, const struct meaning *meaning,
                         double *unit_nm, struct error *err)
{
    char figure[FIGURE_TEXT_SIZE];
    const char *counted = drawn_unit_counted(unit),
               *cause = counted ? obstacle(unit, options, meaning) : NULL;
    *unit_nm = drawn_unit_nm(unit, meaning->wavelength_nm, meaning->wedge);
    return !cause ||
           error_set(err, ERR_BAD_OPTION, "the %s %s is in %s, but %s", what,
                     figure_text(limit->named, limit->position, false, figure), counted, cause);
}

/* An instrument's uncertainty is in its own fringes, and a callout has fringes of its own. */
static bool check_one_size(const struct limit *limit, enum drawn_unit unit, double unit_nm,
                           double callout_wavelength_nm, struct error *err)
{
    char figure[FIGURE_TEXT_SIZE];
    double drawn_nm = drawn_unit_nm(unit, callout_wavelength_nm, DEFAULT_WEDGE);
    return !limit->of_callout || fabs(drawn_nm / unit_nm - 1) <= SAME_LIGHT ||
           error_set(err, ERR_BAD_OPTION,
                     "the uncertainty of %s is in %s, but the instrument's are %.5g nm and the "
                     "callout's are %.5g nm; write it in nm",
                     figure_text(limit->named, limit->position, false, figure),
                     drawn_unit_counted(unit), unit_nm, drawn_nm);
}

static bool resolve(struct limit *limit, const struct figure_amount *uncertainty,
                    const struct measure_options *options, const struct meaning *meaning,
                    struct error *err)
{
    double unit_nm;
    if (!limit->of_callout) {
        if (!find_unit_nm("limit on", limit, limit->drawing.unit, options, meaning, &unit_nm, err))
            return false;
        limit->drawing.unit_nm = unit_nm;
        limit->drawing.wavelength_nm = meaning->wavelength_nm;
        limit->bound = limit->drawing.bound * unit_nm;
    }
    if (uncertainty) {
        if (!find_unit_nm("uncertainty of", limit, uncertainty->unit, options, meaning, &unit_nm,
                          err) ||
            !check_one_size(limit, uncertainty->unit, unit_nm, options->callout_wavelength_nm, err))
            return false;
        limit->uncertainty = uncertainty->value * unit_nm;
    }
    return (isfinite(limit->bound) && isfinite(limit->uncertainty)) ||
           error_set(err, ERR_BAD_OPTION, "the limit or the uncertainty of %s is too large",
                     limit->named->path);
}

bool limit_options_resolve(struct measure_options *options, const struct meaning *meaning,
                           struct warnings *warnings, struct error *err)
{
    struct limits *limits = &options->limits;
    struct uncertainties list;
    bool ok = uncertainties_parse(options->uncertainty, &list, err) &&
              uncertainties_check_use(&list, limits, warnings, err);
    for (struct limit *limit = limits->items; ok && limit < limits->items + limits->count; limit++)
        ok = resolve(limit, uncertainty_of(&list, limit->named, limit->position), options, meaning,
                     err);
    return ok;
}
