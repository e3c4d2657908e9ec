#include "optics/metrics/views.h"

#include "optics/backend/pixel_passes.h"
#include "optics/metrics/diffraction.h"
#include "optics/metrics/psd.h"
#include "optics/metrics/removal.h"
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

static bool draw_fringes(const struct analysis *analysis, double tilt_fringes, struct light light,
                         struct patch *image, struct error *err)
{
    struct meaning meaning = analysis->part->map.meaning;
    struct circle circle = analysis->fit->circle;
    double tilt = tilt_fringes / (2 * circle.radius);
    if (!require_grid(analysis->ws->backend->cloud, "view=fringes", err) ||
        !require_light(light, "view=fringes", err) ||
        !part_draw(analysis->ws, analysis->part, FIT_SURFACE, image, NULL, err))
        return false;
    meaning.wavelength_nm =
        isnan(meaning.wavelength_nm) ? light.wavelength_nm : meaning.wavelength_nm;
    analysis->ws->image->each_pixel(
        analysis->ws, PIXEL_fringes,
        &(struct pixel_job){
            .out = *image,
            .of.phase = {1 / meaning_fringe_nm(&meaning), tilt, .level = -tilt * circle.cx}});
    return true;
}

static bool draw_removal(const struct analysis *analysis, double extend_mm, struct patch *image,
                         struct drawn_view *drawn, struct error *err)
{
    struct window *window = &drawn->grid.window;
    double pitch[2], columns = 0, rows = 0;
    grid_pitch_mm(analysis->grid, pitch);
    if (analysis->part->map.meaning.of_wavefront)
        return error_set(err, ERR_BAD_OPTION,
                         "view=removal is of a surface, and these heights are of a wavefront");
    if (!require_grid(analysis->ws->backend->cloud, "view=removal", err) ||
        (extend_mm > 0 && !require_pixel_mm(pitch[0], "extend_mm", err)))
        return false;
    if (extend_mm > 0)
        columns = ceil(extend_mm / pitch[0]), rows = ceil(extend_mm / pitch[1]);
    if (columns > fmin(window->width, (FRAME_MAX_SIDE - window->width) / 2.0) ||
        rows > fmin(window->height, (FRAME_MAX_SIDE - window->height) / 2.0))
        return error_set(err, ERR_BAD_OPTION,
                         "extend_mm=%g is %.0f pixels; it can be up to the frame's own size, "
                         "within %d a side in all",
                         extend_mm, fmax(columns, rows), FRAME_MAX_SIDE);
    struct extent margin = {(int)columns, (int)rows};
    *window = (struct window){window->left - margin.width, window->top - margin.height,
                              window->width + 2 * margin.width, window->height + 2 * margin.height};
    drawn->centre = (struct place){drawn->centre.column + columns, drawn->centre.row + rows};
    return removal_draw(analysis, margin, image, err);
}

static bool draw_off_part(const struct analysis *analysis, enum map_view view, struct light light,
                          struct patch *image, struct drawn_view *drawn, struct error *err)
{
    double pitch[2] = {1.0 / PSF_STEPS, 1.0 / PSF_STEPS};
    if (!(view == VIEW_PSD   ? draw_spectrum(analysis, image, pitch, err)
          : view == VIEW_PSF ? diffraction_draw_psf(analysis, light, image, err)
                             : diffraction_draw_mtf(analysis, light, image, pitch, err)))
        return false;
    drawn->grid = (struct grid){image->window, false, pitch[0], pitch[1] / pitch[0]};
    drawn->centre =
        (struct place){floor(image->window.width / 2.0), floor(image->window.height / 2.0)};
    return true;
}

bool views_draw(const struct analysis *analysis, struct view_spec wanted,
                const struct metric_spec *spec, struct drawn_view *drawn, struct error *err)
{
    static const enum fit_view of_fit[] = {
        [VIEW_SURFACE] = FIT_SURFACE, [VIEW_FIT] = FIT_WHOLE, [VIEW_RESIDUAL] = FIT_RESIDUAL};
    enum map_view view = wanted.view;
    struct patch image = {0};
    *drawn = (struct drawn_view){.grid = *analysis->grid,
                                 {analysis->fit->circle.cx, analysis->fit->circle.cy}};
    if (view < COUNT_OF(of_fit))
        return part_render(analysis->ws, analysis->part, of_fit[view], &drawn->frame, err);
    bool ok = views[view].axes ? draw_off_part(analysis, view, spec->light, &image, drawn, err)
              : view == VIEW_FRINGES
                  ? draw_fringes(analysis, wanted.tilt_fringes, spec->light, &image, err)
              : view == VIEW_REMOVAL ? draw_removal(analysis, wanted.extend_mm, &image, drawn, err)
                                     : draw_texture(analysis, view, spec, &image, err);
    drawn->frame = patch_frame(&image);
    return ok;
}
