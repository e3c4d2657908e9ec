#include "optics/metrics/views.h"

#include "optics/metrics/psd.h"
#include "optics/metrics/texture.h"

_Static_assert(VIEW_CURVATURE - VIEW_SLOPE == DERIVATIVE_LAPLACIAN, "they follow enum derivative");

static bool can_derive(const struct analysis *analysis, enum map_view view, struct error *err)
{
    return require_grid(analysis->ws->backend->cloud, views[view].name, err) &&
           require_pixel_mm(analysis->grid->pixel_mm, views[view].name, err);
}

bool views_spectrum(const struct analysis *analysis, struct spectrum *spectrum, struct error *err)
{
    struct patch surface = {0};
    bool ok = can_derive(analysis, VIEW_PSD, err) &&
              part_draw(analysis->ws, analysis->part, FIT_SURFACE, &surface, NULL, err) &&
              psd_spectrum(analysis, &surface, spectrum, err);
    image_free(analysis->ws, &surface);
    return ok;
}

static bool draw_spectrum(const struct analysis *analysis, struct patch *image, double pitch[2],
                          struct error *err)
{
    struct spectrum spectrum;
    if (!views_spectrum(analysis, &spectrum, err) ||
        !image_alloc(analysis->ws, spectrum.size.width, spectrum.size.height, image, err))
        return false;
    analysis->ws->image->unfold(analysis->ws, &spectrum, image);
    image_free(analysis->ws, &spectrum.power);
    pitch[0] = spectrum.step[0], pitch[1] = spectrum.step[1];
    return true;
}

static bool draw_texture(const struct analysis *analysis, enum map_view view,
                         const struct metric_spec *spec, struct patch *image, struct error *err)
{
    struct patch surface = {0};
    bool ok = can_derive(analysis, view, err) &&
              part_draw(analysis->ws, analysis->part, FIT_SURFACE, &surface, NULL, err) &&
              image_alloc_like(analysis->ws, &analysis->part->map, image, err) &&
              (view == VIEW_SUBAPERTURE ? texture_windows(analysis, spec->window_mm, &surface,
                                                          image, &(struct subaperture){0}, err)
                                        : texture_derivative(analysis, spec, &surface,
                                                             (enum derivative)(view - VIEW_SLOPE),
                                                             image, &(struct magnitudes){0}, err));
    image_free(analysis->ws, &surface);
    return ok;
}

bool views_draw(const struct analysis *analysis, enum map_view view, const struct metric_spec *spec,
                struct frame *map, double pitch[2], struct error *err)
{
    struct patch image;
    grid_pitch_mm(analysis->grid, pitch);
    if (!views[view].derived)
        return part_render(analysis->ws, analysis->part,
                           view == VIEW_SURFACE ? FIT_SURFACE
                           : view == VIEW_FIT   ? FIT_WHOLE
                                                : FIT_RESIDUAL,
                           map, err);
    if (!(view == VIEW_PSD ? draw_spectrum(analysis, &image, pitch, err)
                           : draw_texture(analysis, view, spec, &image, err)))
        return false;
    *map = patch_frame(&image);
    return true;
}
