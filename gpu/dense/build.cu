/* Builds basis images: a block for each tile, and a thread for each pixel. */
#include "gpu/dense/images.cuh"

#include "optics/basis/term_values.h"

/* The work of one launch, in lines. A line is one image's part of a tile. */
constexpr int LINES_IN_BAND = 1 << 21;

/* Lets term_values, which assigns doubles, write to either kind of storage. */
template <class Stored> struct Slot {
    Stored stored;

    __device__ void operator=(double value) { store(&stored, image_value(value)); }
};

template <class Stored> static __device__ Slot<Stored> *my_slot(Tiles<Stored> tiles, int image)
{
    return reinterpret_cast<Slot<Stored> *>(tiles.line(blockIdx.x, image)) + threadIdx.x;
}

template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS)
    draw_terms(Tiles<Stored> tiles, circle circle, const term_tables *__restrict__ terms)
{
    double x, y;
    strip_place(&circle, tiles.my_strip(blockIdx.x), thread_in_warp(), &x, &y);
    term_values(terms, points{&x, &y, 1, TILE_PIXELS}, my_slot(tiles, 0));
}

template <class Stored>
static __global__ void __launch_bounds__(TILE_PIXELS)
    draw_mode(Tiles<Stored> tiles, int image, const float *map, int width, double gain)
{
    *my_slot(tiles, image) =
        gain * strip_sample(map, width, tiles.my_strip(blockIdx.x), thread_in_warp());
}

template <class Stored>
static bool draw(backend_lane *lane, Tiles<Stored> tiles, const image_recipe *recipe,
                 struct error *err)
{
    Scratch<term_tables> terms(lane);
    auto draw_band = [&](int first, int count) {
        draw_terms<<<count, TILE_PIXELS, 0, lane->stream>>>(tiles.band(first, count),
                                                            recipe->circle, terms);
    };
    if (!terms.send(recipe->terms, 1, err) ||
        !lane_bands(lane, tiles.count, LINES_IN_BAND / tiles.images, err, draw_band))
        return false;
    const modes *modes = recipe->modes;
    for (int image = recipe->terms->list.count, mode = 0; image < tiles.images; image++, mode++) {
        Scratch<float> map(lane);
        if (!cancel_check(err) ||
            !map.send(modes_map(modes, mode), size_t(modes->width) * modes->height, err))
            return false;
        draw_mode<<<tiles.count, TILE_PIXELS, 0, lane->stream>>>(tiles, image, map, modes->width,
                                                                 modes->gains[mode]);
    }
    return stream_wait(lane->stream, err); /* other lanes may read them next */
}

/* cudaFree waits for any kernel that still reads the images. */
static void release(basis_images *images)
{
    cudaSetDevice(images->device);
    delete images;
}

static basis_images *build(const workspace *ws, const image_recipe *recipe, struct error *err)
{
    backend_lane *lane = ws->lane;
    auto *made = new_object<basis_images>(err);
    if (!made)
        return nullptr;
    made->device = lane->device;
    made->shape = recipe->shape;
    size_t strips = size_t(recipe->shape.tiles) * TILE_STRIPS;
    if (made->strips.reserve(strips, err) && made->values.reserve(images_bytes(made->shape), err) &&
        lane_send(lane, made->strips, recipe->strips, strips * sizeof(strip), err) &&
        made->visit([&](auto tiles) { return draw(lane, tiles, recipe, err); }))
        return made;
    release(made);
    return nullptr;
}

const dense_ops gpu_dense_ops = {build, release, cuda_images_gram, cuda_images_residuals,
                                 cuda_images_render};
