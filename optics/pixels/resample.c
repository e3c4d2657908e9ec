/* From one pixel grid to another. */
#include "optics/pixels/share.h"

struct resampling {
    const struct patch *from, *to;
    int factor;
    const struct projection *to_source;
};

static void bin_row(const void *context, int row)
{
    const struct resampling *job = context;
    int factor = job->factor;
    for (int column = 0; column < job->to->window.width; column++) {
        double sum = 0;
        for (int y = 0; y < factor; y++)
            for (int x = 0; x < factor; x++)
                sum += patch_row(job->from, row * factor + y)[column * factor + x];
        patch_row(job->to, row)[column] = (float)(sum / (factor * factor));
    }
}

void pixels_bin(const struct workshop *shop, const struct patch *from, int factor,
                const struct patch *to)
{
    share_rows(shop, to->window, bin_row, &(struct resampling){from, to, .factor = factor});
}

static void project_row(const void *context, int row)
{
    const struct resampling *job = context;
    const struct patch *from = job->from;
    struct image source =
        image_of(from->pixels, (struct extent){from->window.width, from->window.height});
    float *to = patch_row(job->to, row);
    for (int column = 0; column < job->to->window.width; column++)
        to[column] = image_between(source, projection_apply(job->to_source, column, row));
}

void pixels_project(const struct workshop *shop, const struct patch *from,
                    const struct projection *to_source, const struct patch *to)
{
    share_rows(shop, to->window, project_row,
               &(struct resampling){from, to, .to_source = to_source});
}
