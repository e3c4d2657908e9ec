/* Operations that take a thread for each pixel, and little else. */
#include "gpu/image/images.cuh"

#include <limits.h>

/* Sets the mask's bits to holds(row, column). */
template <class Test>
static bool mark_pixels(backend_lane *lane, bitmask *mask, Test holds, struct error *err)
{
    MarkedMask marked(lane, mask);
    if (!marked.take(err))
        return false;
    MaskWords words = marked.words();
    int width = mask->width;
    for_pixels(lane, words.size, [=] __device__(int row, int column) {
        words.vote(row, column, column < width && holds(row, column));
    });
    return marked.receive(err);
}

struct WithinBracket {
    frame heights;
    bracket range;

    __device__ bool operator()(int row, int column) const
    {
        return bracket_holds(range, frame_row(&heights, row)[column], heights.marker);
    }
};

struct AtCliff {
    frame heights;
    float least;

    __device__ bool operator()(int row, int column) const
    {
        return is_cliff(&heights, row, column, least);
    }
};

bool gpu_threshold_mask(const workspace *ws, const frame *given, double low_nm, double high_nm,
                        bitmask *mask, struct error *err)
{
    return mark_pixels(ws->lane, mask, WithinBracket{*given, bracket_of(given, low_nm, high_nm)},
                       err);
}

bool gpu_mark_cliffs(const workspace *ws, const frame *given, float least, bitmask *mask,
                     struct error *err)
{
    return mark_pixels(ws->lane, mask, AtCliff{*given, least}, err);
}

bool gpu_copy(const workspace *ws, const frame *given, const bitmask *mask, const patch *image,
              struct error *err)
{
    SentMask sent(ws->lane);
    if (!sent.send(mask, err))
        return false;
    frame from = *given;
    bitmask bits = sent;
    patch to = *image;
    for_pixels(ws->lane, extent_of(image), [=] __device__(int row, int column) {
        patch_row(&to, row)[column] =
            bitmask_at(&bits, row, column) ? frame_row(&from, row)[column] : NAN;
    });
    return true;
}

/* Writes the difference, as the source of the mask of the pixels that have lost their data. */
struct Subtraction {
    frame from;
    patch taken, to; /* the first's window is counted from the frame's corner */
    double level, per_nm;

    __device__ unsigned operator()(int row, int first) const
    {
        constexpr int AT_ONCE = 16;
        unsigned mine = 0;
#pragma unroll 1
        for (int done = 0; done < WARP; done += AT_ONCE) {
            int left = (first + done) * WARP + thread_in_warp(), y = row - taken.window.top;
            float pixels[AT_ONCE], others[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                int column = left + i * WARP, x = column - taken.window.left;
                pixels[i] = column < from.width ? frame_row(&from, row)[column] : NAN;
                others[i] =
                    extent_holds(extent_of(&taken), x, y) ? __ldg(patch_row(&taken, y) + x) : NAN;
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (left + i * WARP < from.width)
                    patch_row(&to, row)[left + i * WARP] =
                        difference_of(pixels[i], from.marker, level, others[i], per_nm);
                unsigned lost = __ballot_sync(WHOLE_WARP, pixel_has_data(pixels[i], from.marker) &&
                                                              isnan(others[i]));
                mine = done + i == thread_in_warp() ? lost : mine;
            }
        }
        return mine;
    }
};

bool gpu_subtract(const workspace *ws, const frame *from, window at, const subtrahend *taken,
                  double level, const patch *to, mask *uncovered, struct error *err)
{
    window own = taken->patch.window;
    float *sent = lane_resident(ws->lane, ws->lane->corrections, taken->serial, taken->patch.pixels,
                                window_size(own), err);
    own.left -= at.left;
    own.top -= at.top;
    return sent &&
           measure_from(ws->lane,
                        Subtraction{*from, {sent, own}, *to, level, taken->scale / from->scale_nm},
                        uncovered, err);
}

void gpu_add(const workspace *ws, const patch *total, float weight, const patch *more)
{
    patch to = *total, from = *more;
    for_pixels(ws->lane, extent_of(total), [=] __device__(int row, int column) {
        patch_row(&to, row)[column] += weight * patch_row(&from, row)[column];
    });
}

bool gpu_fill(const workspace *ws, const patch *image, const mask *holes, struct error *err)
{
    bitmask sent;
    Scratch<float> weights(ws->lane);
    if (!lane_mask(ws->lane, &holes->bits, &sent, err) ||
        !weights.take(window_size(image->window), err))
        return false;
    filling job = {image->pixels, weights, sent};
    /* Few pixels are holes, so a thread takes a byte of the mask. */
    extent bytes = {ceil_div(sent.width, CHAR_BIT), sent.height};
    for (int down = 0; down < 2; down++)
        for_pixels(ws->lane, bytes, [=] __device__(int row, int byte) {
            unsigned bits = reinterpret_cast<const uint8_t *>(bitmask_row(&job.holes, row))[byte];
            for (; bits; bits &= bits - 1)
                fill_run(&job, row, byte * CHAR_BIT + __ffs(bits) - 1, down);
        });
    return true;
}

void gpu_bin(const workspace *ws, const patch *source, int factor, const patch *target)
{
    patch from = *source, to = *target;
    for_pixels(ws->lane, extent_of(target), [=] __device__(int row, int column) {
        patch_row(&to, row)[column] = square_mean(&from, factor, row, column);
    });
}

void gpu_project(const workspace *ws, const patch *source, const projection *to_source,
                 const patch *target)
{
    patch from = *source, to = *target;
    projection map = *to_source;
    for_pixels(ws->lane, extent_of(target), [=] __device__(int row, int column) {
        patch_row(&to, row)[column] = projected(&from, &map, row, column);
    });
}

/* Down the columns first and then along the rows, as the CPU adds them. */
bool gpu_reduce(const workspace *ws, const frame *map, const patch *to, extremes *ends,
                struct error *err)
{
    backend_lane *lane = ws->lane;
    frame from = *map;
    extent size = extent_of(to);
    Scratch<float2> column_memory(lane);
    Scratch<float> mean_memory(lane);
    if (!column_memory.take(size_t(from.width) * size.height, err) ||
        !mean_memory.take(window_size(to->window), err))
        return false;
    float2 *columns = column_memory; /* the sum and the count */
    patch means = {mean_memory, to->window};
    for_pixels(lane, {from.width, size.height}, [=] __device__(int y, int column) {
        span rows = sources_of(y, size.height, from.height);
        float2 own = {0, 0};
        for (int row = rows.first; row <= rows.last; row++) {
            float pixel = frame_row(&from, row)[column];
            own = {own.x + zero_if_nan(pixel), own.y + !isnan(pixel)};
        }
        columns[y * from.width + column] = own;
    });
    for_pixels(lane, size, [=] __device__(int y, int x) {
        span covered = sources_of(x, size.width, from.width);
        double sum = 0, count = 0;
        for (int i = covered.first; i <= covered.last; i++)
            sum += columns[y * from.width + i].x, count += columns[y * from.width + i].y;
        patch_row(&means, y)[x] = float(sum / count);
    });
    auto alone = [=] __device__(int row, int column) {
        return extremes{frame_row(&from, row)[column], frame_row(&from, row)[column]};
    };
    *ends = {INFINITY, -INFINITY};
    return fold_pixels(lane, {from.width, from.height}, ends, alone, err) &&
           lane_receive(lane, to->pixels, means.pixels, window_size(to->window) * sizeof(float),
                        err);
}

bool gpu_differentiate(const workspace *ws, const patch *image, stencil stencil, const patch *to,
                       magnitudes *total, struct error *err)
{
    extent size = extent_of(image), inner = {size.width - 2, size.height - 2};
    differences by = differences_of(&stencil);
    bool curvature = stencil.derivative == DERIVATIVE_LAPLACIAN;
    const float *from = image->pixels;
    float *values = to ? to->pixels : nullptr;
    auto derivative = [=] __device__(int row, int column) {
        int index = row * size.width + column;
        float value = !extent_holds(inner, column - 1, row - 1) ? NAN
                      : curvature ? laplacian_at(by, from + index, size.width)
                                  : slope_at(by, from + index, size.width);
        if (values)
            values[index] = value;
        double magnitude = fabsf(zero_if_nan(value));
        return magnitudes{magnitude * magnitude, magnitude, isnan(value) ? 0.0 : 1.0};
    };
    *total = {};
    return fold_pixels(ws->lane, size, total, derivative, err);
}
