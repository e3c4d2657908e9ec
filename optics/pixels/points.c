/* Operations in which a pixel needs no window of others. */
#include "optics/pixels/share.h"

#include <string.h>

struct survey {
    const struct frame *frame;
    float low, high;
    struct bitmask *mask;
};

static void survey_row(const void *context, int row)
{
    const struct survey survey = *(const struct survey *)context;
    const float *pixels = frame_row(survey.frame, row), marker = survey.frame->marker;
    uint64_t *word = bitmask_row(survey.mask, row);
    for (int left = survey.frame->width; left > 0; left -= 64, pixels += 64) {
        uint64_t bits = 0;
        for (int i = 0; i < min_int(left, 64); i++)
            bits |= (uint64_t)(pixel_has_data(pixels[i], marker) & (pixels[i] >= survey.low) &
                               (pixels[i] <= survey.high))
                    << i;
        *word++ = bits;
    }
}

/* Rounded as the heights were, so that one written as the bound itself is within it. */
static float pixel_value(const struct frame *frame, double height_nm)
{
    double value = (height_nm - frame->offset_nm) / frame->scale_nm;
    return (float)fmin(fmax(value, -FRAME_NO_DATA_FROM), FRAME_NO_DATA_FROM);
}

void pixels_survey(const struct workshop *shop, const struct frame *frame, double low_nm,
                   double high_nm, struct bitmask *mask)
{
    float one = pixel_value(frame, low_nm), other = pixel_value(frame, high_nm);
    share_rows(shop, (struct window){0, 0, frame->width, frame->height}, survey_row,
               &(struct survey){frame, fminf(one, other), fmaxf(one, other), mask});
}

struct copy {
    const struct frame *frame;
    const struct bitmask *mask;
    const struct patch *to;
};

static void copy_row(const void *context, int row)
{
    const struct copy *copy = context;
    const float *from = frame_row(copy->frame, row);
    float *to = patch_row(copy->to, row);
    for (int done = 0; done < copy->mask->width;) {
        struct span run = bitmask_next_run(copy->mask, row, done);
        fill_with(to + done, run.first - done, NAN);
        memmove(to + run.first, from + run.first, sizeof *to * span_length(run));
        done = run.last + 1;
    }
}

void pixels_copy(const struct workshop *shop, const struct frame *frame, const struct bitmask *mask,
                 const struct patch *to)
{
    share_rows(shop, to->window, copy_row, &(struct copy){frame, mask, to});
}

struct sum {
    const struct patch *to, *from;
    float weight;
};

static void add_row(const void *context, int row)
{
    const struct sum sum = *(const struct sum *)context;
    float *to = patch_row(sum.to, row);
    const float *from = patch_row(sum.from, row);
    for (int column = 0, width = sum.to->window.width; column < width; column++)
        to[column] += sum.weight * from[column];
}

void pixels_add(const struct workshop *shop, const struct patch *to, float weight,
                const struct patch *from)
{
    share_rows(shop, to->window, add_row, &(struct sum){to, from, weight});
}

struct filling {
    const struct patch *image, *weights;
    const struct bitmask *holes;
};

/* Adds to each pixel of a run, which steps through memory by `step`, the line between its ends. */
static void blend_line(const struct filling *filling, size_t first, int length, size_t step)
{
    float *pixels = filling->image->pixels + first, *weights = filling->weights->pixels + first;
    double before = *(pixels - step), after = pixels[length * step];
    for (int i = 0; i < length; i++, pixels += step, weights += step) {
        double near = 1.0 / (i + 1), far = 1.0 / (length - i), weight = *weights + near + far;
        *pixels = (float)(((double)*weights * *pixels + near * before + far * after) / weight);
        *weights = (float)weight;
    }
}

static void fill_across(const void *context, int row)
{
    const struct filling *filling = context;
    for (struct span run = bitmask_next_run(filling->holes, row, 0); run.first <= run.last;
         run = bitmask_next_run(filling->holes, row, run.last + 1)) {
        int length = span_length(run);
        fill_with(patch_row(filling->image, row) + run.first, length, 0);
        fill_with(patch_row(filling->weights, row) + run.first, length, 0);
        blend_line(filling, (size_t)row * filling->holes->width + run.first, length, 1);
    }
}

/* Each vertical run belongs to the row in which it starts. */
static void fill_down(const void *context, int row)
{
    const struct filling *filling = context;
    const struct bitmask *holes = filling->holes;
    for (struct span run = bitmask_next_run(holes, row, 0); run.first <= run.last;
         run = bitmask_next_run(holes, row, run.last + 1))
        for (int column = run.first; column <= run.last; column++) {
            if (bit_at(bitmask_row(holes, row - 1), column))
                continue;
            int length = 1;
            while (bit_at(bitmask_row(holes, row + length), column))
                length++;
            blend_line(filling, (size_t)row * holes->width + column, length, holes->width);
        }
}

bool pixels_fill(const struct workshop *shop, const struct patch *image,
                 const struct bitmask *holes, struct error *err)
{
    struct patch weights;
    if (!image_borrow(shop, holes->width, holes->height, &weights, err))
        return false;
    struct filling filling = {image, &weights, holes};
    share_rows(shop, image->window, fill_across, &filling);
    share_rows(shop, image->window, fill_down, &filling);
    image_give_back(shop, &weights);
    return true;
}
