/* Which pixels have data. The mask crosses to the host only when it differs from the last one. */
#include "gpu/rows.cuh"

static __global__ void __launch_bounds__(ROW_THREADS)
    survey_rows(frame heights, bitmask valid, bool compare, int *changed)
{
    constexpr int IN_FLIGHT = 2 * WAYS;
    int row = warp_row(), me = thread_in_warp();
    if (row >= heights.height)
        return;
    const float *pixels = frame_row(&heights, row);
    unsigned *words = reinterpret_cast<unsigned *>(bitmask_row(&valid, row));
    int word_count = 2 * valid.stride;
    bool differs = false;
    for (int first = blockIdx.y * IN_FLIGHT; first < word_count; first += gridDim.y * IN_FLIGHT) {
        bool keeps_word = me < IN_FLIGHT && first + me < word_count;
        unsigned old = keeps_word && compare ? words[first + me] : 0, mine = 0;
        float loaded[IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            int column = (first + i) * WARP + me;
            loaded[i] = column < heights.width ? __ldg(pixels + column) : NAN;
        }
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++) {
            unsigned word = __ballot_sync(WHOLE_WARP, pixel_has_data(loaded[i], heights.marker));
            mine = i == me ? word : mine;
        }
        if (keeps_word && (!compare || mine != old)) {
            words[first + me] = mine;
            differs = true;
        }
    }
    if (__any_sync(WHOLE_WARP, differs) && compare && me == 0)
        *changed = 1;
}

const bitmask *cuda_survey(backend_lane *lane, bool *changed, struct error *err)
{
    Results *results = lane->results;
    bitmask on_device = lane->valid;
    on_device.words = lane->valid_words;
    bool compare = lane->surveyed;
    lane->surveyed = false;
    results->changed = !compare;
    survey_rows<<<row_grid(lane), ROW_THREADS, 0, lane->stream>>>(lane->heights, on_device, compare,
                                                                  &results->changed);
    if (!stream_wait(lane->stream, err))
        return nullptr;
    *changed = results->changed;
    if (*changed &&
        !lane_receive(lane, lane->valid.words, on_device.words, bitmask_bytes(&on_device), err))
        return nullptr;
    if (*changed)
        lane->valid.serial = bitmask_serial();
    lane->surveyed = true;
    return &lane->valid;
}

static __global__ void glance_at_image(frame heights, const __grid_constant__ rim rim, glance *seen)
{
    glance_share(&heights, &rim, threadIdx.x, seen);
}

/* The host is quicker, when it has the frame too. */
bool cuda_glance(backend_lane *lane, const rim *rim, glance *seen, struct error *err)
{
    if (lane->given.pixels != lane->heights.pixels) {
        glance_at(&lane->given, rim, seen);
        return true;
    }
    Results *results = lane->results;
    glance_at_image<<<1, RIM_PIXELS, 0, lane->stream>>>(lane->heights, *rim, &results->seen);
    if (!stream_wait(lane->stream, err))
        return false;
    *seen = results->seen;
    return true;
}

cudaError_t cuda_probe_kernels()
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, survey_rows);
}
