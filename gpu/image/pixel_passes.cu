/* The passes and the sums whose formulas both back ends share. */
#include "gpu/image/images.cuh"

extern "C" {
#include "optics/backend/overlaps.h"
#include "optics/backend/pixel_passes.h"
}

/* Few pairs are cut into slices, until there are about so many warps. */
constexpr int OVERLAP_WARPS = 8192, MOST_SLICES = 256;

void gpu_each_pixel(const workspace *ws, int pass, const pixel_job *given)
{
    pixel_job job = *given;
    window area = pixel_area(given);
#define X(name)                                                                                    \
    if (pass == PIXEL_##name)                                                                      \
        for_pixels(ws->lane, {area.width, area.height}, [=] __device__(int row, int column) {      \
            pixel_##name(&job, area.top + row, area.left + column);                                \
        });
    PIXEL_PASSES(X)
#undef X
}

template <int count> struct Sums {
    double of[count];
};

template <int count> __host__ __device__ inline Sums<count> join(Sums<count> a, Sums<count> b)
{
    for (int i = 0; i < count; i++)
        a.of[i] += b.of[i];
    return a;
}

bool gpu_sum_pixels(const workspace *ws, int pass, const pixel_job *given, double *sums,
                    struct error *err)
{
    pixel_job job = *given;
    window area = pixel_area(given);
    bool ok = false;
#define X(name, count)                                                                             \
    if (pass == SUM_##name) {                                                                      \
        auto of_pixel = [=] __device__(int row, int column) {                                      \
            Sums<count> summands;                                                                  \
            summands_##name(&job, area.top + row, area.left + column, summands.of);                \
            return summands;                                                                       \
        };                                                                                         \
        Sums<count> total = {};                                                                    \
        ok = fold_pixels(ws->lane, {area.width, area.height}, &total, of_pixel, err);              \
        memcpy(sums, total.of, sizeof total.of);                                                   \
    }
    PIXEL_SUMS(X)
#undef X
    return ok;
}

__host__ __device__ inline overlap_sums join(overlap_sums a, overlap_sums b)
{
    return overlap_join(a, b);
}

/* A warp takes every so many rows of a pair. */
template <bool with_slopes>
static const overlap_sums *sum_slices(backend_lane *lane, const overlap *pairs, int count,
                                      int slices, struct error *err)
{
    auto sum_slice = [=] __device__(int warp, int own) {
        overlap pair = pairs[warp / slices];
        overlap_sums sums = {};
        for (int y = warp % slices; y < pair.box.height; y += slices)
            for (int x = own; x < pair.box.width; x += WARP)
                overlap_add(&sums, &pair, with_slopes, pair.box.top + y, pair.box.left + x);
        return sums;
    };
    return fold_rows(lane, {WARP, count * slices}, overlap_sums{}, sum_slice, err);
}

bool gpu_sum_overlaps(const workspace *ws, const overlap *pairs, int count, bool with_slopes,
                      overlap_sums *sums, struct error *err)
{
    Scratch<overlap> sent(ws->lane);
    if (!sent.send(pairs, count, err))
        return false;
    int slices = min_int(ceil_div(OVERLAP_WARPS, count), MOST_SLICES);
    const overlap_sums *parts =
        (with_slopes ? sum_slices<true> : sum_slices<false>)(ws->lane, sent, count, slices, err);
    for (int i = 0; parts && i < count * slices; i++)
        sums[i / slices] = i % slices ? join(sums[i / slices], parts[i]) : parts[i];
    return parts != nullptr;
}
