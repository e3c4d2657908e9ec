#include "optics/steps/inspector.h"

#include "optics/base/cancel.h"

#define MOST_OF_THE_PART 0.95

void inspector_sides(const struct inspector *inspector, double *shorter, double *longer)
{
    struct bounds box = fitter_passes(inspector->fitter)->plan->pupil.bounds;
    double width = span_length(box.columns),
           height = span_length(box.rows) * inspector->state->aspect;
    *shorter = fmin(width, height);
    *longer = fmax(width, height);
}

bool require_pixel_mm(double pixel_mm, const char *what, struct error *err)
{
    return !isnan(pixel_mm) ||
           error_set(err, ERR_BAD_OPTION,
                     "%s needs the size of a pixel, which the frame does not give; add pixel_mm",
                     what);
}

bool inspector_borrow(const struct inspector *inspector, struct patch *image, struct error *err)
{
    struct extent extent = inspector->state->extent;
    return cancel_check(err) &&
           image_borrow(&inspector->shop, extent.width, extent.height, image, err);
}

bool inspector_draw(const struct inspector *inspector, enum fit_view view, struct patch *image,
                    double *offset_nm, struct error *err)
{
    struct frame map;
    if (!inspector_borrow(inspector, image, err) ||
        !fitter_render(inspector->fitter, view, image->pixels, &map, err))
        return false;
    if (offset_nm)
        *offset_nm = map.offset_nm;
    return map.scale_nm == 1 ||
           error_set(err, ERR_TOO_LARGE, "the heights span over 1e30 nm; check unit and invalid");
}

bool inspector_remove_also(const struct inspector *inspector, unsigned more, bool *removed,
                           struct error *err)
{
    struct fit_spec spec = inspector->spec;
    spec.plan.remove |= more;
    fit_spec_plain(&spec, 1);
    struct fit_result unused;
    struct warnings unheard = {0};
    if ((*removed = fitter_fit(inspector->fitter, &spec, &unused, &unheard, err)))
        return true;
    spec.plan.remove = inspector->spec.plan.remove;
    return err->code == ERR_ILL_CONDITIONED &&
           fitter_fit(inspector->fitter, &spec, &unused, &unheard, err);
}

void inspector_check_share(struct inspector *inspector, const char *what, double share)
{
    if (share < MOST_OF_THE_PART)
        warning_add(&inspector->warnings, WARN_PART_LEFT_OUT, "%s leaves out %.3g%% of the part",
                    what, 100 * (1 - share));
}
