/* The gaps are filled on ever finer grids, each from the last, and smoothed on each. */
#include "optics/metrics/removal.h"

#include "optics/backend/pixel_passes.h"

enum { MOST_LEVELS = 16, SMOOTHINGS = 7 };

static struct patch halved(struct patch image, float *pixels)
{
    return (struct patch){pixels,
                          {0, 0, (image.window.width + 1) / 2, (image.window.height + 1) / 2}};
}

/* Fills *known, with two more images of its size to work in. */
static void fill_level(const struct workspace *ws, struct patch known, struct patch coarser,
                       float *const spare[2])
{
    struct patch from = {spare[0], known.window}, to = {spare[1], known.window};
    ws->image->each_pixel(ws, PIXEL_refine, &(struct pixel_job){coarser, from, .second = known});
    for (int i = 1; i <= SMOOTHINGS; i++) {
        struct patch next = i < SMOOTHINGS ? to : known;
        ws->image->each_pixel(ws, PIXEL_relax, &(struct pixel_job){from, next, .second = known});
        to = from, from = next;
    }
}

static bool fill_gaps(const struct workspace *ws, const struct patch *image, struct error *err)
{
    struct patch levels[MOST_LEVELS] = {*image};
    size_t size = window_size(image->window), coarse = 0;
    int top = 0;
    for (; window_size(levels[top].window) > 1; top++)
        coarse += window_size((levels[top + 1] = halved(levels[top], NULL)).window);
    float *memory = ws->image->alloc(ws, sizeof(float) * (2 * size + coarse), err);
    if (!memory)
        return false;
    for (int i = 1; i <= top; i++) {
        levels[i].pixels =
            i == 1 ? memory + 2 * size : levels[i - 1].pixels + window_size(levels[i - 1].window);
        ws->image->each_pixel(ws, PIXEL_halve,
                              &(struct pixel_job){levels[i - 1], .out = levels[i]});
    }
    for (int i = top - 1; i >= 0; i--)
        fill_level(ws, levels[i], levels[i + 1], (float *[]){memory, memory + size});
    ws->image->free(ws, memory);
    return true;
}

bool removal_draw(const struct analysis *analysis, struct extent margin, struct patch *image,
                  struct error *err)
{
    struct workspace *ws = analysis->ws;
    struct patch surface = {0};
    struct extremes ends;
    float mean;
    bool ok = part_draw(ws, analysis->part, FIT_SURFACE, &surface, NULL, err) &&
              ws->image->reduce(ws, (struct frame[]){patch_frame(&surface)},
                                &(struct patch){&mean, {0, 0, 1, 1}}, &ends, err) &&
              image_alloc(ws, surface.window.width + 2 * margin.width,
                          surface.window.height + 2 * margin.height, image, err);
    if (ok)
        ws->image->each_pixel(
            ws, PIXEL_rescale,
            &(struct pixel_job){surface, *image,
                                .of.linear = {1, -ends.low, {-margin.width, -margin.height}}});
    image_free(ws, &surface);
    return ok && (margin.width == 0 || fill_gaps(ws, image, err));
}
