/* Measures masks, and finds which pixels of a frame have data. */
#include "gpu/mask/measure.cuh"

const double *measure_wait(backend_lane *lane, mask *mask, struct error *err)
{
    const double *values = reduce_wait(lane, &lane->result, err);
    if (!values)
        return nullptr;
    mask->pixels = size_t(values[MASK_PIXELS]);
    mask->runs = size_t(values[MASK_RUNS]);
    mask->hash = uint64_t(values[MASK_HASH_LOW]) + (uint64_t(values[MASK_HASH_HIGH]) << 32);
    memcpy(mask->extents, lane->extents, mask->bits.height * sizeof *mask->extents);
    mask_note_measured(mask);
    return values;
}

bool gpu_mask_measure(backend_lane *lane, mask *mask, struct error *err)
{
    StoredWords source;
    return mask->is_measured || (lane_mask(lane, &mask->bits, &source.bits, err) &&
                                 measure_from(lane, source, mask, err));
}

struct WithData {
    frame heights;

    __device__ unsigned operator()(int row, int first) const
    {
        float loaded[WARP];
        load_pixels(heights, row, first * WARP, loaded);
        return valid_words(loaded, heights.marker);
    }
};

mask *cuda_valid_mask(backend_lane *lane, bool *changed, struct error *err)
{
    bool same = false;
    if (!cuda_mask_holds(lane, &same, err))
        return nullptr;
    *changed = false;
    if (same)
        return lane->valid;
    mask *found = gpu_mask_ops.create(lane, {lane->heights.width, lane->heights.height}, err);
    const double *values =
        found ? measure_from(lane, WithData{lane->heights}, found, err, lane->valid) : nullptr;
    if ((*changed = values && (!lane->valid || values[MASK_DIFFERS] > 0)))
        std::swap(found, lane->valid);
    mask_release(found);
    return values ? lane->valid : nullptr;
}

cudaError_t cuda_probe_kernels()
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, measure_rows<WithData>);
}
