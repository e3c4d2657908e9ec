#include "proto/formats/basis.h"

#include "proto/formats/npy.h"

/* Under a peak this high, all that float32 flushes to zero is less than the peak's own rounding. */
#define LEAST_PEAK 1e-30

enum { RUN = 512 };

struct axis {
    int length;
    size_t step; /* between the modes' pixels */
};

/* Also finds each mode's largest finite magnitude, as it was stored. */
static void convert(const struct npy_stack *stack, float *pixels, double *peaks)
{
    const struct samples *samples = &stack->samples;
    const struct sample_info *type = &sample_types[samples->type];
    bool turned = samples->by_columns;
    const struct axis maps = {stack->maps, (size_t)samples->width * samples->height},
                      columns = {samples->width, 1}, slow = turned ? columns : maps,
                      fast = turned ? maps : columns;
    const uint8_t *next = stack->data;
    double values[RUN];
    for (int outer = 0; outer < slow.length; outer++)
        for (size_t row = 0; row < (size_t)samples->height; row++)
            for (int start = 0; start < fast.length; start += RUN) {
                int count = min_int(RUN, fast.length - start);
                float *line = pixels + outer * slow.step + row * samples->width;
                type->read(next, count, samples->big_endian, values);
                next += count * type->size;
                for (int i = 0; i < count; i++) {
                    double size = fabs(values[i]), *peak = &peaks[turned ? start + i : outer];
                    if (size > *peak && isfinite(size))
                        *peak = size;
                    line[(start + i) * fast.step] = (float)values[i];
                }
            }
}

static bool check_range(const double *peaks, int count, struct error *err)
{
    bool outside[MOST_MODES];
    for (int i = 0; i < count; i++)
        outside[i] =
            peaks[i] > 0 && (peaks[i] < LEAST_PEAK || !pixel_has_data((float)peaks[i], NAN));
    char names[MODES_TEXT_SIZE];
    return modes_name(outside, count, names) == 0 ||
           error_set(
               err, ERR_TOO_LARGE,
               "float32 cannot hold %s; scale each mode to a peak between %g and %g, and mark "
               "no data with NaN",
               names, LEAST_PEAK, FRAME_NO_DATA_FROM);
}

static bool check_size(const struct npy_stack *stack, size_t file_size, struct error *err)
{
    const struct samples *samples = &stack->samples;
    size_t decoded = sizeof(float) * stack->maps * samples->width * samples->height,
           size = decoded > file_size ? decoded : file_size;
    return size <= BASIS_MAX_BYTES ||
           error_set(err, ERR_TOO_LARGE,
                     "%d modes of %d x %d pixels take %.0f MiB; the limit, for the file and as "
                     "float32, is %zu MiB",
                     stack->maps, samples->width, samples->height, ceil((double)size / MIB),
                     BASIS_MAX_BYTES / MIB);
}

struct modes *basis_decode(struct bytes file, struct error *err)
{
    struct npy_stack stack;
    if (!npy_read_stack(file, MOST_MODES, &stack, err) || !check_size(&stack, file.size, err))
        return NULL;
    struct modes *modes = modes_new(stack.maps, stack.samples.width, stack.samples.height);
    if (!modes) {
        error_no_memory(err);
        return NULL;
    }
    double peaks[MOST_MODES] = {0};
    convert(&stack, modes->pixels, peaks);
    if ((stack.samples.type != SAMPLE_F64 || check_range(peaks, stack.maps, err)) &&
        modes_finish(modes, err))
        return modes;
    modes_free(modes);
    return NULL;
}
