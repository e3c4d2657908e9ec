#include "optics/basis/modes.h"

#include "optics/map/frame.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_NAMED = 12 };

struct modes *modes_new(int count, int width, int height)
{
    struct modes *modes = malloc(sizeof *modes);
    if (!modes)
        return NULL;
    *modes = (struct modes){.count = count, .width = width, .height = height};
    modes->pixels = malloc(sizeof(float) * count * width * height);
    modes->lacking = bitmask_new(width, height);
    if (modes->pixels && modes->lacking)
        return modes;
    modes_free(modes);
    return NULL;
}

void modes_free(struct modes *modes)
{
    if (!modes)
        return;
    free(modes->pixels);
    free(modes->lacking);
    free(modes);
}

/* Returns its peak. */
static float scan_map(struct modes *modes, int index)
{
    float *pixel = modes_map(modes, index), peak = 0;
    for (int row = 0; row < modes->height; row++)
        for (int column = 0; column < modes->width; column++, pixel++)
            if (pixel_has_data(*pixel, NAN)) {
                peak = fabsf(*pixel) > peak ? fabsf(*pixel) : peak;
            } else {
                *pixel = NAN;
                bitmask_row(modes->lacking, row)[column / 64] |= UINT64_C(1) << column % 64;
            }
    return peak;
}

bool modes_finish(struct modes *modes, struct error *err)
{
    bool empty[MOST_MODES];
    for (int i = 0; i < modes->count; i++) {
        int exponent;
        empty[i] = frexpf(scan_map(modes, i), &exponent) == 0;
        modes->gains[i] = ldexp(1, -exponent);
    }
    char names[MODES_TEXT_SIZE];
    return modes_name(empty, modes->count, names) == 0 ||
           error_set(err, ERR_NO_VALID_PIXELS, "there is nothing but zeros and no data in %s",
                     names);
}

size_t modes_bytes(const struct modes *modes)
{
    return sizeof *modes + sizeof(float) * modes->count * modes->width * modes->height +
           bitmask_bytes(modes->lacking);
}

bool modes_cover(const struct modes *modes, int count, const struct bitmask *pupil,
                 struct error *err)
{
    if (modes->width != pupil->width || modes->height != pupil->height)
        return error_set(err, ERR_GRID_MISMATCH,
                         "the modes are %d x %d pixels, but the frame is %d x %d", modes->width,
                         modes->height, pupil->width, pupil->height);
    bool lacks[MOST_MODES] = {0};
    size_t pixels = 0;
    struct position first = {0};
    for (int row = 0; row < pupil->height; row++)
        for (int word = 0; word < pupil->stride; word++)
            for (uint64_t both =
                     bitmask_row(pupil, row)[word] & bitmask_row(modes->lacking, row)[word];
                 both; both &= both - 1) {
                int column = 64 * word + __builtin_ctzll(both);
                bool any = false;
                for (int i = 0; i < count; i++)
                    if (isnan(modes_map(modes, i)[(size_t)row * modes->width + column]))
                        lacks[i] = any = true;
                if (any && pixels++ == 0)
                    first = (struct position){row, column};
            }
    char names[MODES_TEXT_SIZE];
    return modes_name(lacks, count, names) == 0 ||
           error_set(err, ERR_NO_OVERLAP,
                     "there is no data in %s at %zu of the pixels that take part, the first at "
                     "column %d, row %d; leave those out with mask, trim or aperture",
                     names, pixels, first.column, first.row);
}

int modes_name(const bool *flags, int count, char text[MODES_TEXT_SIZE])
{
    int total = 0;
    for (int i = 0; i < count; i++)
        total += flags[i];
    int used = snprintf(text, MODES_TEXT_SIZE, "mode%s", total == 1 ? "" : "s");
    for (int i = 0, named = 0; i < count && named < MOST_NAMED; i++)
        if (flags[i]) {
            named++;
            used += snprintf(text + used, MODES_TEXT_SIZE - used, "%s %d",
                             named == 1       ? ""
                             : named == total ? " and"
                                              : ",",
                             i + 1);
        }
    if (total > MOST_NAMED)
        snprintf(text + used, MODES_TEXT_SIZE - used, " and %d more", total - MOST_NAMED);
    return total;
}
