/* The steps of optics/absolute/descent.h, on a stream of their own so that no lane waits. */
#include "gpu/rows.cuh"

#include <new>

/* Square tiles keep the reads of a turned image together, whatever its angle. */
constexpr int TILE = WARP, TILE_WARPS = 8;

struct backend_descent {
    cudaStream_t stream = nullptr;
    struct descent descent = {};
    dim3 tiles;
    Array<float, Place::device> images;
    Array<sight, Place::device> sights;
    Array<double, Place::device> tile_squares;
    Array<double, Place::host> squares;
};

template <descent_step step>
static __global__ void __launch_bounds__(TILE *TILE_WARPS)
    step_tiles(descent descent, float amount, double *tile_squares)
{
    __shared__ double warps[TILE_WARPS];
    int column = blockIdx.x * TILE + threadIdx.x;
    float squares = 0;
#pragma unroll
    for (int down = 0; down < TILE; down += TILE_WARPS) {
        int row = blockIdx.y * TILE + down + threadIdx.y;
        if (extent_holds(descent.extent, column, row)) {
            float value = descent_pixel(&descent, step, amount, blockIdx.z, column, row);
            squares += value * value;
        }
    }
    double sum = warp_join(double(squares));
    if (threadIdx.x == 0)
        warps[threadIdx.y] = sum;
    __syncthreads();
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        for (int i = 1; i < TILE_WARPS; i++)
            sum += warps[i];
        tile_squares[(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = sum;
    }
}

static __global__ void __launch_bounds__(JOIN_THREADS)
    join_tiles(const double *tile_squares, int count, double *squares)
{
    join_rows(count, [&](int tile) { return tile_squares[tile]; }, squares);
}

static size_t image_size(const backend_descent *cuda)
{
    return size_t(cuda->descent.extent.width) * cuda->descent.extent.height;
}

static bool copy(backend_descent *cuda, void *to, const void *from, size_t bytes, struct error *err)
{
    return cuda_ok(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda->stream), err) &&
           stream_wait(cuda->stream, err);
}

static void descent_free(backend_descent *cuda)
{
    if (cuda->stream)
        cudaStreamDestroy(cuda->stream);
    delete cuda;
}

static backend_descent *descent_new(backend *table, extent extent, int maps, int flats,
                                    struct error *err)
{
    auto *cuda = new (std::nothrow) backend_descent;
    if (!cuda) {
        error_no_memory(err);
        return nullptr;
    }
    cuda->descent = {extent, maps, flats, 0, nullptr, nullptr};
    cuda->tiles = dim3((extent.width + TILE - 1) / TILE, (extent.height + TILE - 1) / TILE);
    size_t count = image_size(cuda) * descent_images(maps, flats);
    if (cuda_ok(cudaSetDevice(cuda_device_of(table)), err) &&
        cuda_ok(cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking), err) &&
        cuda->images.reserve(count, err) && cuda->sights.reserve(2 * maps, err) &&
        cuda->tile_squares.reserve(size_t(cuda->tiles.x) * cuda->tiles.y * max_int(maps, flats),
                                   err) &&
        cuda->squares.reserve(1, err) &&
        cuda_ok(cudaMemsetAsync(cuda->images, 0, count * sizeof(float), cuda->stream), err)) {
        cuda->descent.sights = cuda->sights;
        cuda->descent.images = cuda->images;
        return cuda;
    }
    descent_free(cuda);
    return nullptr;
}

static bool descent_load(backend_descent *cuda, int map, const float *pixels, struct error *err)
{
    return copy(cuda, descent_map(&cuda->descent, map), pixels, image_size(cuda) * sizeof *pixels,
                err);
}

static bool descent_aim(backend_descent *cuda, const sight *sights, float damping,
                        struct error *err)
{
    cuda->descent.damping = damping;
    return copy(cuda, cuda->sights, sights, sizeof *sights * 2 * cuda->descent.maps, err);
}

static bool take_step(backend_descent *cuda, descent_step step, float amount, double *squares,
                      struct error *err)
{
    auto kernel = step == STEP_GRADIENT    ? step_tiles<STEP_GRADIENT>
                  : step == STEP_DIRECTION ? step_tiles<STEP_DIRECTION>
                  : step == STEP_PROJECT   ? step_tiles<STEP_PROJECT>
                                           : step_tiles<STEP_RESIDUAL>;
    dim3 tiles(cuda->tiles.x, cuda->tiles.y, descent_count(&cuda->descent, step));
    kernel<<<tiles, dim3(TILE, TILE_WARPS), 0, cuda->stream>>>(cuda->descent, amount,
                                                               cuda->tile_squares);
    join_tiles<<<1, JOIN_THREADS, 0, cuda->stream>>>(cuda->tile_squares,
                                                     tiles.x * tiles.y * tiles.z, cuda->squares);
    if (!stream_wait(cuda->stream, err))
        return false;
    *squares = *cuda->squares;
    return true;
}

static bool descent_read(backend_descent *cuda, int flat, float *pixels, struct error *err)
{
    return copy(cuda, pixels, descent_flat(&cuda->descent, flat), image_size(cuda) * sizeof *pixels,
                err);
}

void cuda_descent_offer(backend *table)
{
    table->descent_new = descent_new;
    table->descent_free = descent_free;
    table->descent_load = descent_load;
    table->descent_aim = descent_aim;
    table->descent_step = take_step;
    table->descent_read = descent_read;
}
