/* The pixel-by-pixel solve (CGLS) of a set of flats on the GPU. It has a stream of its own, so
 * that no lane waits for it. */
#include "gpu/cgls/cgls.cuh"

/* The host waits for each step over more pixels than this. Otherwise the whole solve would be
 * queued before it could be cancelled. */
constexpr size_t MOST_QUEUED_PIXELS = 1 << 27;

struct backend_cgls {
    cudaStream_t stream = nullptr;
    struct cgls cgls = {};
    Views views = {};
    dim3 tiles;
    Array<float, Place::device> images, tile_squares;
    Array<flat_view, Place::device> flat_views;
    Array<tile_view, Place::device> view_table;
    Array<cgls_state, Place::device> state;
};

static void cgls_free(backend_cgls *cuda)
{
    if (cuda->stream)
        cudaStreamDestroy(cuda->stream);
    delete cuda;
}

static bool take_memory(backend_cgls *cuda, struct error *err)
{
    constexpr int NAN_BYTE = 0xFF;
    cgls &cgls = cuda->cgls;
    int maps = cgls.maps, flats = cgls.flats;
    size_t size = cgls_size(&cgls), count = size * cgls_images(maps, flats),
           tiles = size_t(cuda->tiles.x) * cuda->tiles.y;
    if (!cuda->images.reserve(count, err) || !cuda->flat_views.reserve(2 * maps, err) ||
        !cuda->tile_squares.reserve(tiles * max_int(maps, flats), err) ||
        !cuda->view_table.reserve(tiles * 4 * maps, err) || !cuda->state.reserve(1, err))
        return false;
    cgls.flat_views = cuda->flat_views;
    cgls.images = cuda->images;
    cuda->views.all = cuda->view_table;
    return cuda_ok(
               cudaMemsetAsync(cgls.images, NAN_BYTE, size * maps * sizeof(float), cuda->stream),
               err) &&
           cuda_ok(cudaMemsetAsync(cgls_flat(&cgls, 0), 0, (count - size * maps) * sizeof(float),
                                   cuda->stream),
                   err);
}

static backend_cgls *cgls_new(backend *table, extent extent, int maps, int flats, struct error *err)
{
    auto *cuda = new_object<backend_cgls>(err);
    if (!cuda)
        return nullptr;
    cuda->cgls = cgls_of(extent, maps, flats);
    cuda->tiles = dim3(cuda->cgls.extent.width / TILE, cuda->cgls.extent.height / TILE);
    if (cuda_use_device(table, err) &&
        cuda_ok(cudaStreamCreateWithFlags(&cuda->stream, cudaStreamNonBlocking), err) &&
        take_memory(cuda, err))
        return cuda;
    cgls_free(cuda);
    return nullptr;
}

static bool copy(backend_cgls *cuda, void *to, const void *from, size_t bytes, struct error *err)
{
    return cuda_ok(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, cuda->stream), err) &&
           stream_wait(cuda->stream, err);
}

static bool copy_rows(backend_cgls *cuda, float *to, int to_width, const float *from,
                      int from_width, extent extent, struct error *err)
{
    return cuda_ok(cudaMemcpy2DAsync(to, to_width * sizeof *to, from, from_width * sizeof *to,
                                     extent.width * sizeof *to, extent.height, cudaMemcpyDefault,
                                     cuda->stream),
                   err);
}

static __global__ void scale_pixels(float *pixels, double scale)
{
    pixels[size_t(blockIdx.x) * blockDim.x + threadIdx.x] *= scale;
}

static bool cgls_load(backend_cgls *cuda, int map, const frame *frame, window window,
                      struct error *err)
{
    const cgls &cgls = cuda->cgls;
    int width = cgls.extent.width;
    float *image = cgls_map(&cgls, map);
    struct window shared = window_overlap(window, {0, 0, width, cgls.extent.height});
    if (!copy_rows(cuda, image + size_t(shared.top) * width + shared.left, width,
                   frame_row(frame, shared.top - window.top) + (shared.left - window.left),
                   frame->width, {shared.width, shared.height}, err))
        return false;
    scale_pixels<<<cuda->tiles.x * cuda->tiles.y, TILE * TILE, 0, cuda->stream>>>(image,
                                                                                  frame->scale_nm);
    return stream_wait(cuda->stream, err);
}

static bool cgls_read(backend_cgls *cuda, int flat, float *pixels, struct error *err)
{
    const cgls &cgls = cuda->cgls;
    return copy_rows(cuda, pixels, cgls.loaded.width, cgls_flat(&cgls, flat), cgls.extent.width,
                     cgls.loaded, err) &&
           stream_wait(cuda->stream, err);
}

static bool cgls_aim(backend_cgls *cuda, const flat_view *flat_views, cgls_state state,
                     struct error *err)
{
    int count = 2 * cuda->cgls.maps;
    Views &views = cuda->views = {cuda->views.all, {}, true};
    for (int i = 0; i < count; i++) {
        views.fit = views.fit && pieces_fit(&flat_views[i].warp);
        for (int later = flat_views[i].flat + 1; later <= cuda->cgls.flats; later++)
            views.first_of_flat[later]++;
    }
    if (!copy(cuda, cuda->flat_views, flat_views, sizeof *flat_views * count, err))
        return false;
    table_views<<<cuda->tiles, count, 0, cuda->stream>>>(cuda->cgls, views);
    return copy(cuda, cuda->state, &state, sizeof state, err);
}

template <bool fit> static auto kernel_for(cgls_step step)
{
    return step == STEP_MAPS    ? step_tiles<STEP_MAPS, fit>
           : step == STEP_FLATS ? step_tiles<STEP_FLATS, fit>
                                : step_tiles<STEP_END, true>;
}

static void take_step(backend_cgls *cuda, cgls_step step)
{
    auto kernel = cuda->views.fit ? kernel_for<true>(step) : kernel_for<false>(step);
    dim3 tiles(cgls_count(&cuda->cgls, step), cuda->tiles.x, cuda->tiles.y);
    kernel<<<tiles, dim3(TILE, TILE_WARPS), 0, cuda->stream>>>(cuda->cgls, cuda->views, cuda->state,
                                                               cuda->tile_squares);
    join_tiles<<<1, JOIN_THREADS, 0, cuda->stream>>>(
        cuda->tile_squares, tiles.x * tiles.y * tiles.z, step, cuda->state);
    if (cgls_size(&cuda->cgls) * cuda->cgls.maps > MOST_QUEUED_PIXELS)
        cudaStreamSynchronize(cuda->stream); /* cgls_wait reports a failure */
}

static bool cgls_wait(backend_cgls *cuda, cgls_state *state, struct error *err)
{
    return stream_wait(cuda->stream, err) && copy(cuda, state, cuda->state, sizeof *state, err);
}

const cgls_ops gpu_cgls_ops = {cgls_new,  cgls_free, cgls_load, cgls_aim,
                               take_step, cgls_wait, cgls_read};
