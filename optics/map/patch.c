#include "optics/map/patch.h"

/* Pixel sizes are stored in float32, and instruments round them further. */
#define SAME_SCALE 1e-4

struct window window_overlap(struct window a, struct window b)
{
    int left = max_int(a.left, b.left), top = max_int(a.top, b.top);
    int width = min_int(a.left + a.width, b.left + b.width) - left,
        height = min_int(a.top + a.height, b.top + b.height) - top;
    return width > 0 && height > 0 ? (struct window){left, top, width, height}
                                   : (struct window){left, top, 0, 0};
}

struct window window_around(const struct circle *circle, int margin)
{
    double across = circle->radius + 1e-3, down = across / circle->aspect;
    int left = (int)ceil(circle->cx - across) - margin, top = (int)ceil(circle->cy - down) - margin;
    return (struct window){left, top, (int)floor(circle->cx + across) + margin + 1 - left,
                           (int)floor(circle->cy + down) + margin + 1 - top};
}

/* A frame with no offset is the whole camera, so every other lies inside it. */
static bool could_hold(const struct grid *camera, const struct grid *other)
{
    return camera->located ||
           window_size(window_overlap(camera->window, other->window)) == window_size(other->window);
}

bool grids_match(const struct grid *a, const struct grid *b, struct error *err)
{
    if (fabs(a->pixel_mm / b->pixel_mm - 1) > SAME_SCALE)
        return error_set(err, ERR_GRID_MISMATCH, "their pixels are %.6g and %.6g mm", a->pixel_mm,
                         b->pixel_mm);
    if (fabs(a->aspect / b->aspect - 1) > SAME_SCALE)
        return error_set(err, ERR_GRID_MISMATCH, "their pixel aspects are %g and %g", a->aspect,
                         b->aspect);
    return (could_hold(a, b) && could_hold(b, a)) ||
           error_set(err, ERR_GRID_MISMATCH,
                     "they are %d x %d and %d x %d pixels, and a crop must say where on the camera "
                     "it lies (offset_px)",
                     a->window.width, a->window.height, b->window.width, b->window.height);
}

struct frame patch_frame(const struct patch *patch)
{
    return (struct frame){patch->pixels, patch->window.width, patch->window.height, .marker = NAN,
                          .scale_nm = 1};
}

struct span shared_span(struct window window, int row, struct window other)
{
    struct window shared =
        window_overlap((struct window){window.left, window.top + row, window.width, 1}, other);
    int first = shared.width ? shared.left - window.left : 0;
    return (struct span){first, first + shared.width - 1};
}

void blank_outside(float *pixels, int width, struct span span)
{
    fill_pixels(pixels, span.first, NAN);
    fill_pixels(pixels + span.last + 1, width - span.last - 1, NAN);
}

void patch_copy(const struct patch *patch, const struct frame *frame, struct window window)
{
    struct window own = patch->window;
    for (int row = 0; row < own.height; row++) {
        struct span span = shared_span(own, row, window);
        float *to = patch_row(patch, row);
        blank_outside(to, own.width, span);
        if (span.first > span.last)
            continue;
        const float *from = frame_row(frame, own.top + row - window.top);
        for (int column = span.first, shift = own.left - window.left; column <= span.last; column++)
            to[column] = (float)(frame->scale_nm * from[column + shift]);
    }
}

bool require_pixel_mm(double pixel_mm, const char *what, struct error *err)
{
    return !isnan(pixel_mm) ||
           error_set(err, ERR_BAD_OPTION,
                     "%s needs the size of a pixel, which the frame does not give; add pixel_mm",
                     what);
}
