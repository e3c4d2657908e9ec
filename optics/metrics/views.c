#include "optics/metrics/views.h"

#include "optics/metrics/psd.h"
#include "optics/metrics/texture.h"

_Static_assert(VIEW_CURVATURE - VIEW_SLOPE == DERIVATIVE_LAPLACIAN, "they follow enum derivative");

static bool can_derive(const struct inspector *inspector, enum map_view view, struct error *err)
{
    return require_grid(inspector->shop.engine->backend->cloud, views[view].name, err) &&
           require_pixel_mm(inspector->state->pixel_mm, views[view].name, err);
}

bool views_spectrum(struct inspector *inspector, struct spectrum *spectrum, struct error *err)
{
    struct patch surface = {0};
    bool ok = can_derive(inspector, VIEW_PSD, err) &&
              inspector_draw(inspector, FIT_SURFACE, &surface, NULL, err) &&
              psd_spectrum(inspector, &surface, spectrum, err);
    image_give_back(&inspector->shop, &surface);
    return ok;
}

static bool draw_spectrum(struct inspector *inspector, struct patch *image, double pitch[2],
                          struct error *err)
{
    struct spectrum spectrum;
    if (!views_spectrum(inspector, &spectrum, err) ||
        !image_borrow(&inspector->shop, spectrum.size.width, spectrum.size.height, image, err))
        return false;
    inspector->shop.ops->unfold(&inspector->shop, &spectrum, image);
    image_give_back(&inspector->shop, &spectrum.power);
    pitch[0] = spectrum.step[0], pitch[1] = spectrum.step[1];
    return true;
}

static bool draw_texture(struct inspector *inspector, enum map_view view,
                         const struct metric_spec *spec, struct patch *image, struct error *err)
{
    struct patch surface = {0};
    bool ok = can_derive(inspector, view, err) &&
              inspector_draw(inspector, FIT_SURFACE, &surface, NULL, err) &&
              inspector_borrow(inspector, image, err) &&
              (view == VIEW_SUBAPERTURE ? texture_windows(inspector, spec->window_mm, &surface,
                                                          image, &(struct subaperture){0}, err)
                                        : texture_derivative(inspector, spec, &surface,
                                                             (enum derivative)(view - VIEW_SLOPE),
                                                             image, &(struct magnitudes){0}, err));
    image_give_back(&inspector->shop, &surface);
    return ok;
}

bool views_draw(struct inspector *inspector, enum map_view view, const struct metric_spec *spec,
                struct frame *map, double pitch[2], struct error *err)
{
    struct patch image;
    inspector_pitch_mm(inspector, pitch);
    if (!views[view].derived)
        return inspector_borrow(inspector, &image, err) &&
               fitter_render(inspector->fitter,
                             view == VIEW_SURFACE ? FIT_SURFACE
                             : view == VIEW_FIT   ? FIT_WHOLE
                                                  : FIT_RESIDUAL,
                             image.pixels, map, err);
    if (!(view == VIEW_PSD ? draw_spectrum(inspector, &image, pitch, err)
                           : draw_texture(inspector, view, spec, &image, err)))
        return false;
    *map = patch_frame(&image);
    return true;
}
