/* The dense solver's basis images as the GPU stores them. optics/backend/dense_ops.h has the
 * layout. */
#pragma once

#include "gpu/fit/rows.cuh"

extern "C" {
#include "optics/backend/dense_ops.h"
}

#include <cuda_fp16.h>

static_assert(STRIP_PIXELS == WARP, "a warp takes a strip");

/*
 * A value as two FP16 numbers, which tensor cores can multiply: the nearest one, and the nearest to
 * what that misses. Together they hold 22 bits.
 */
struct alignas(4) Halves {
    __half high, low;
};

__device__ inline void store(Halves *place, double value)
{
    __half high = __double2half(value);
    *place = {high, __double2half(value - double(__half2float(high)))};
}

__device__ inline void store(double *place, double value)
{
    *place = value;
}

__device__ inline float value_of(Halves halves)
{
    return __half2float(halves.high) + __half2float(halves.low);
}

__device__ inline double value_of(double value)
{
    return value;
}

/* The images, or a band of their tiles, as a kernel's argument. `Stored` is Halves or double. */
template <class Stored> struct Tiles {
    int count, images;
    const strip *strips;
    Stored *values;

    Tiles band(int first, int some) const
    {
        return {some, images, strips + size_t(first) * TILE_STRIPS,
                values + size_t(first) * images * TILE_PIXELS};
    }

    __device__ Stored *line(int tile, int image) const
    {
        return values + (size_t(tile) * images + image) * TILE_PIXELS;
    }

    __device__ bool has(int tile) const { return tile >= 0 && tile < count; }

    /* In a block with a thread for each of a tile's pixels. */
    __device__ strip my_strip(int tile) const
    {
        return strips[tile * TILE_STRIPS + threadIdx.x / WARP];
    }
};

struct basis_images {
    int device;
    image_shape shape;
    Array<strip, Place::device> strips;
    Array<char, Place::device> values;

    /* Calls work(tiles) with the type that they are stored in. */
    template <class Work> bool visit(Work work) const
    {
        void *first = values;
        return shape.single ? work(Tiles<Halves>{shape.tiles, shape.count, strips,
                                                 static_cast<Halves *>(first)})
                            : work(Tiles<double>{shape.tiles, shape.count, strips,
                                                 static_cast<double *>(first)});
    }
};

bool cuda_images_gram(const workspace *ws, const basis_images *images, const bitmask *mask,
                      double *gram, struct error *err);
bool cuda_images_residuals(const workspace *ws, const basis_images *images, const pass_args *args,
                           residual *residuals, int count, struct error *err);
bool cuda_images_render(const workspace *ws, const basis_images *images, const pass_args *args,
                        double weight, const double *coeffs, float *map, struct error *err);
