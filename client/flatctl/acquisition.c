#include "client/flatctl/acquisition.h"

#include "proto/measurement/measure_options.h"

#include <stdlib.h>

/* A single frame has only its tilt to tell the fringes from the lighting. */
enum { USUAL_FRAMES = 8, USUAL_TILT_FRINGES = 5, SINGLE_TILT_FRINGES = 27 };

static bool add_default(struct settings *settings, const char *name, const char *value,
                        struct error *err)
{
    return settings_get(settings, name) || settings_add(settings, name, value, err);
}

static bool design_stack(struct settings *settings, const struct measure_options *options,
                         struct acquisition *acquisition, struct error *err)
{
    const struct fringes *given = &options->recipe.fringes;
    const struct numbers *list = &given->steps_deg;
    int frames = acquisition->frames = options->input.frames != OPTION_UNSET ? options->input.frames
                                       : list->count                         ? list->count
                                                                             : USUAL_FRAMES;
    if (frames < LEAST_FRAMES || frames > MOST_FRAMES || (list->count && list->count != frames))
        return error_set(err, ERR_BAD_OPTION,
                         "a stack takes %d to %d frames, and --steps-deg one step for each",
                         LEAST_FRAMES, MOST_FRAMES);
    double step_deg = given->step_deg != 0 ? given->step_deg : 360.0 / frames;
    for (int i = 0; i < frames; i++)
        acquisition->steps_deg[i] = list->count ? list->values[i] : i * step_deg;
    char text[NUMBER_TEXT_SIZE];
    return list->count || add_default(settings, "step_deg", number_text(step_deg, text), err);
}

/* A profile's own would change what was planted. */
static bool override_profile(struct settings *settings, bool of_fringes, struct error *err)
{
    char wedge[NUMBER_TEXT_SIZE];
    return !settings_get(settings, "profile") ||
           (add_default(settings, "origin", "top", err) &&
            add_default(settings, "invert", "false", err) &&
            (!of_fringes ||
             (add_default(settings, "wedge", number_text(DEFAULT_WEDGE, wedge), err) &&
              add_default(settings, "gamma", "1", err))));
}

bool acquisition_design(struct settings *settings, double tilt_fringes,
                        struct acquisition *acquisition, struct error *err)
{
    struct measure_options options;
    *acquisition = (struct acquisition){0};
    if (!measure_options_parse(settings, &options, err) ||
        !override_profile(settings, is_interferogram(&options.input), err))
        return false;
    if (!is_interferogram(&options.input))
        return isnan(tilt_fringes) ||
               error_set(err, ERR_BAD_OPTION, "--tilt-fringes goes with --interferogram");
    if (!isnan(options.input.gamma))
        return error_set(err, ERR_BAD_OPTION,
                         "gamma does not apply: the simulated camera is linear");
    bool is_stack = options.input.interferogram == INTERFEROGRAM_STACK,
         is_mosaic = options.input.interferogram == INTERFEROGRAM_MOSAIC;
    if (!add_default(settings, "wavelength_nm", "632.8", err) ||
        (is_mosaic && !add_default(settings, "mosaic_deg", "180,90,270,0", err)) ||
        !measure_options_parse(settings, &options, err))
        return false;
    if (isnan(tilt_fringes))
        tilt_fringes = is_stack || is_mosaic ? USUAL_TILT_FRINGES : SINGLE_TILT_FRINGES;
    *acquisition =
        (struct acquisition){1, is_mosaic, .fringe_nm = options.input.wavelength_nm * DEFAULT_WEDGE,
                             .tilt_fringes = tilt_fringes};
    const struct numbers *cell = &options.recipe.fringes.mosaic_deg;
    if (is_mosaic && cell->count != 4)
        return error_set(err, ERR_BAD_OPTION, "--mosaic-deg takes the four steps of a cell");
    if (is_mosaic)
        memcpy(acquisition->steps_deg, cell->values, sizeof *cell->values * cell->count);
    return !is_stack || design_stack(settings, &options, acquisition, err);
}

bool acquisition_resolves(const struct acquisition *acquisition, const struct simulation *part,
                          struct error *err)
{
    struct simulation smooth = *part;
    smooth.noise_nm = smooth.dropouts = 0;
    size_t width = part->width, area = width * part->height;
    float *nm = malloc(sizeof *nm * area);
    bool ok = (nm && simulate_frame(&smooth, &(uint64_t){0}, nm)) || error_no_memory(err);
    double tilt_nm = acquisition->tilt_fringes * acquisition->fringe_nm / (2 * part->circle.radius),
           steepest_nm = 0;
    for (size_t i = 0; ok && i < area; i++) {
        if (i % width > 0)
            steepest_nm = fmax(steepest_nm, fabs(nm[i] - nm[i - 1] + tilt_nm));
        if (i >= width)
            steepest_nm = fmax(steepest_nm, fabs((double)nm[i] - nm[i - width]));
    }
    free(nm);
    return ok && (2 * steepest_nm < acquisition->fringe_nm ||
                  error_set(err, ERR_BAD_OPTION,
                            "the narrowest fringe would be %.2g pixels wide, and a camera needs "
                            "over 2; plant less, or raise --width",
                            acquisition->fringe_nm / steepest_nm));
}
