/* Operations in which a pixel needs no window of others. */
#include "optics/cpu/image/rows.h"

#include "optics/map/encoding.h"

#include <string.h>

struct threshold_mask {
    const struct frame *frame;
    struct bracket bracket;
    struct bitmask *mask;
};

VECTORISED static void threshold_mask_row(const void *context, int row)
{
    const struct threshold_mask job = *(const struct threshold_mask *)context;
    const float *pixels = frame_row(job.frame, row), marker = job.frame->marker;
    uint8_t flags[FRAME_MAX_SIDE];
    for (int i = 0, width = job.frame->width; i < width; i++)
        flags[i] = bracket_holds(job.bracket, pixels[i], marker);
    pack_flags(flags, job.mask, row);
}

bool cpu_threshold_mask(const struct workspace *ws, const struct frame *frame, double low_nm,
                        double high_nm, struct bitmask *mask, struct error *err)
{
    (void)err;
    parallel_rows(ws, (struct window){0, 0, frame->width, frame->height}, threshold_mask_row,
                  &(struct threshold_mask){frame, bracket_of(frame, low_nm, high_nm), mask});
    return true;
}

struct marking {
    const struct frame *frame;
    float least;
    struct bitmask *mask;
};

/* For pixels that have four neighbours. */
VECTORISED static void flag_cliffs(const float *here, int count, ptrdiff_t width, float marker,
                                   float least, uint8_t *restrict flags)
{
    for (int i = 0; i < count; i++)
        flags[i] =
            bends_over(here + i, 1, marker, least) | bends_over(here + i, width, marker, least);
}

static void mark_row(const void *context, int row)
{
    const struct marking *marking = context;
    const struct frame *frame = marking->frame;
    int width = frame->width;
    uint8_t flags[FRAME_MAX_SIDE];
    bool inner = row > 0 && row < frame->height - 1;

    if (inner)
        flag_cliffs(frame_row(frame, row) + 1, width - 2, width, frame->marker, marking->least,
                    flags + 1);
    for (int column = 0; column < width; column += inner ? width - 1 : 1)
        flags[column] = is_cliff(frame, row, column, marking->least);
    pack_flags(flags, marking->mask, row);
}

bool cpu_mark_cliffs(const struct workspace *ws, const struct frame *frame, float least,
                     struct bitmask *mask, struct error *err)
{
    (void)err;
    parallel_rows(ws, (struct window){0, 0, frame->width, frame->height}, mark_row,
                  &(struct marking){frame, least, mask});
    return true;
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
        fill_pixels(to + done, run.first - done, NAN);
        memmove(to + run.first, from + run.first, sizeof *to * span_length(run));
        done = run.last + 1;
    }
}

bool cpu_copy(const struct workspace *ws, const struct frame *frame, const struct bitmask *mask,
              const struct patch *to, struct error *err)
{
    (void)err;
    parallel_rows(ws, to->window, copy_row, &(struct copy){frame, mask, to});
    return true;
}

struct subtraction {
    struct frame from;
    struct window window;
    struct patch taken, to;
    double level, per_nm;
    struct bitmask *uncovered;
};

VECTORISED static void subtract_row(const void *context, int row)
{
    const struct subtraction job = *(const struct subtraction *)context;
    float decoded[FRAME_MAX_SIDE], *to = patch_row(&job.to, row);
    const float *from = frame_read_row(&job.from, row, decoded), marker = job.from.marker;
    struct span span = shared_span(job.window, row, job.taken.window);
    blank_outside(to, job.window.width, span);
    ptrdiff_t shift =
        (ptrdiff_t)(job.window.top + row - job.taken.window.top) * job.taken.window.width +
        (job.window.left - job.taken.window.left);
    INDEPENDENT
    for (int i = span.first; i <= span.last; i++)
        to[i] = difference_of(from[i], marker, job.level, job.taken.pixels[shift + i], job.per_nm);
    uint8_t lost[FRAME_MAX_SIDE];
    for (int i = 0; i < job.window.width; i++)
        lost[i] = pixel_has_data(from[i], marker) & (isnan(to[i]) != 0);
    pack_flags(lost, job.uncovered, row);
}

bool cpu_subtract(const struct workspace *ws, const struct frame *from, struct window window,
                  const struct subtrahend *taken, double level, const struct patch *to,
                  struct mask *uncovered, struct error *err)
{
    (void)err;
    parallel_rows(ws, window, subtract_row,
                  &(struct subtraction){*from, window, taken->patch, *to, level,
                                        taken->scale / from->scale_nm, &uncovered->bits});
    return true;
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

void cpu_add(const struct workspace *ws, const struct patch *to, float weight,
             const struct patch *from)
{
    parallel_rows(ws, to->window, add_row, &(struct sum){to, from, weight});
}

static void fill_across(const void *context, int row)
{
    const struct filling *filling = context;
    for (struct span run = bitmask_next_run(&filling->holes, row, 0); run.first <= run.last;
         run = bitmask_next_run(&filling->holes, row, run.last + 1))
        fill_run(filling, row, run.first, false);
}

/* Each vertical run belongs to the row in which it starts. */
static void fill_down(const void *context, int row)
{
    const struct filling *filling = context;
    for (struct span run = bitmask_next_run(&filling->holes, row, 0); run.first <= run.last;
         run = bitmask_next_run(&filling->holes, row, run.last + 1))
        for (int column = run.first; column <= run.last; column++)
            fill_run(filling, row, column, true);
}

bool cpu_fill(const struct workspace *ws, const struct patch *image, const struct mask *holes,
              struct error *err)
{
    struct patch weights;
    if (!image_alloc(ws, holes->bits.width, holes->bits.height, &weights, err))
        return false;
    struct filling filling = {image->pixels, weights.pixels, holes->bits};
    parallel_rows(ws, image->window, fill_across, &filling);
    parallel_rows(ws, image->window, fill_down, &filling);
    image_free(ws, &weights);
    return true;
}
