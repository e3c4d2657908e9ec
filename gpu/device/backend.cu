/* The CUDA back end's table: opening the device, making lanes, and loading frames and masks. */
#include "gpu/device/early_copy.cuh"

#include <algorithm>
#include <stdio.h>

struct CudaBackend {
    backend table;
    int device, processors, stagers;
    parallel *helpers;
    EarlyCopies early_copies;
};

bool cuda_use_device(backend *table, struct error *err)
{
    return cuda_ok(cudaSetDevice(CONTAINER_OF(table, CudaBackend, table)->device), err);
}

bool cuda_ok(cudaError_t status, struct error *err)
{
    if (status == cudaSuccess)
        return true;
    /* Reading an error clears it, or the next job would be blamed. One that a synchronisation then
     * still reports has poisoned the context, and only a new process recovers. */
    cudaGetLastError();
    bool exhausted = status == cudaErrorMemoryAllocation;
    bool lost = !exhausted && cudaDeviceSynchronize() != cudaSuccess;
    return error_set(err,
                     exhausted ? ERR_OUT_OF_MEMORY
                     : lost    ? ERR_BACKEND_LOST
                               : ERR_BACKEND_FAILURE,
                     "CUDA error %d: %s", int(status), cudaGetErrorString(status));
}

bool stream_wait(cudaStream_t stream, struct error *err)
{
    cudaError_t launched = cudaGetLastError(), finished = cudaStreamSynchronize(stream);
    return cuda_ok(launched, err) && cuda_ok(finished, err);
}

bool stream_follow(cudaStream_t later, cudaStream_t earlier, cudaEvent_t event, struct error *err)
{
    return cuda_ok(cudaEventRecord(event, earlier), err) &&
           cuda_ok(cudaStreamWaitEvent(later, event), err);
}

cudaStream_t lane_stream(backend_lane *lane)
{
    return lane->stream;
}

void *lane_allocate(backend_lane *lane, size_t bytes, struct error *err)
{
    void *memory;
    return cuda_ok(cudaMallocAsync(&memory, bytes ? bytes : 1, lane->stream), err) ? memory
                                                                                   : nullptr;
}

bool lane_receive(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err)
{
    return cuda_ok(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, lane->stream), err) &&
           stream_wait(lane->stream, err);
}

bool lane_blank(backend_lane *lane, float *pixels, size_t count, struct error *err)
{
    constexpr int NAN_BYTE = 0xFF;
    return cuda_ok(cudaMemsetAsync(pixels, NAN_BYTE, count * sizeof *pixels, lane->stream), err);
}

bool lane_mask(backend_lane *lane, const bitmask *mask, bitmask *on_device, struct error *err)
{
    *on_device = *mask;
    if (lane->valid && mask->serial == lane->valid->bits.serial)
        mask = &lane->valid->bits; /* which that one may be a shared copy of */
    on_device->words = mask->on_device
                           ? mask->on_device
                           : lane_resident(lane, lane->masks, mask->serial, mask->words,
                                           bitmask_bytes(mask) / sizeof *mask->words, err);
    return on_device->words;
}

bool lane_device_args(backend_lane *lane, const pass_args *args, DeviceArgs *device_args,
                      struct error *err)
{
    *device_args = {lane->heights, {},          args->disc, args->pivot,
                    args->missing, lane->steps, nullptr};
    return lane_mask(lane, args->mask, &device_args->mask, err);
}

static void forget_valid(backend_lane *lane)
{
    mask_release(lane->valid);
    lane->valid = nullptr;
}

static bool load(backend_lane *lane, const frame *frame, struct error *err)
{
    if (lane->heights.width != frame->width || lane->heights.height != frame->height)
        forget_valid(lane);
    lane->of_mask.waiting = lane->of_heights.waiting = false;
    lane->given = lane->heights = *frame;
    if (!cuda_ok(cudaSetDevice(lane->device), err))
        return false;
    if (lies_on_device(frame->pixels))
        return true;
    if (!lane->pixels.reserve(frame_size(frame), err))
        return false;
    lane->heights.pixels = lane->pixels;
    lane->heights.encoded = nullptr;
    if (frame->encoded)
        return lane_decode(lane, frame->encoded, lane->pixels, err);
    size_t bytes = frame_size(frame) * sizeof(float);
    return frame->pixels ? lane_upload(lane, lane->pixels, frame->pixels, bytes, err)
                         : cuda_ok(cudaMemsetAsync(lane->pixels, 0, bytes, lane->stream), err);
}

static frame held(backend_lane *lane)
{
    return lane->heights;
}

/* Reads the host's copy of the frame when there is one, which is quicker. */
static bool pixel(backend_lane *lane, position at, float *value, struct error *err)
{
    if (lane->given.pixels == lane->heights.pixels)
        return lane_receive(lane, value, frame_place(&lane->given, at), sizeof *value, err);
    *value = frame_pixel(&lane->given, at);
    return true;
}

static void lane_release_memory(backend_lane *lane)
{
    forget_valid(lane);
    for (Resident<uint64_t> &mask : lane->masks)
        mask.release();
    for (Resident<float> &correction : lane->corrections)
        correction.release();
    lane->pixels.release();
    lane->samples.release();
    lane->partials.release();
    fft_free_plans(lane);
    cudaMemPool_t pool;
    if (cudaStreamSynchronize(lane->stream) == cudaSuccess &&
        cudaDeviceGetDefaultMemPool(&pool, lane->device) == cudaSuccess)
        cudaMemPoolTrimTo(pool, 0);
}

static void lane_free(backend_lane *lane)
{
    forget_valid(lane);
    fft_free_plans(lane);
    if (lane->handed_over)
        cudaEventDestroy(lane->handed_over);
    for (cudaEvent_t event : lane->staged)
        if (event)
            cudaEventDestroy(event);
    for (cudaStream_t stream : {lane->stream, lane->beside})
        if (stream)
            cudaStreamDestroy(stream);
    delete lane;
}

static backend_lane *lane_new(backend *table, struct error *err)
{
    auto *lane = new_object<backend_lane>(err);
    if (!lane)
        return nullptr;
    CudaBackend *cuda = CONTAINER_OF(table, CudaBackend, table);
    lane->early_copies = &cuda->early_copies;
    lane->device = cuda->device;
    lane->processors = cuda->processors;
    lane->stagers = cuda->stagers;
    lane->helpers = cuda->helpers;
    if (cuda_ok(cudaSetDevice(lane->device), err) &&
        cuda_ok(cudaStreamCreateWithFlags(&lane->stream, cudaStreamNonBlocking), err) &&
        cuda_ok(cudaStreamCreateWithFlags(&lane->beside, cudaStreamNonBlocking), err) &&
        cuda_ok(cudaEventCreateWithFlags(&lane->handed_over, cudaEventDisableTiming), err) &&
        lane->steps.reserve(HARMONICS_MAX_COUNT, err) &&
        lane->coefficients.reserve(BACKEND_POLYNOMIALS * ZERNIKE_MAX_TERMS, err) &&
        cuda_ok(cudaMemcpyAsync(lane->steps, harmonic_steps(),
                                HARMONICS_MAX_COUNT * sizeof(harmonic_step), cudaMemcpyHostToDevice,
                                lane->stream),
                err) &&
        stream_wait(lane->stream, err))
        return lane;
    lane_free(lane);
    return nullptr;
}

static bool pin(backend *table, void *memory, size_t size)
{
    struct error ignored; /* memory that is not pinned is only slower */
    return cuda_use_device(table, &ignored) &&
           cuda_ok(cudaHostRegister(memory, size, cudaHostRegisterDefault), &ignored);
}

static void unpin(backend *table, void *memory)
{
    struct error ignored;
    if (cuda_use_device(table, &ignored))
        cuda_ok(cudaHostUnregister(memory), &ignored);
}

static void free_memory(backend *table, void *memory)
{
    struct error ignored;
    if (cuda_use_device(table, &ignored))
        cuda_ok(cudaFree(memory), &ignored);
}

static void *alloc_zeros(backend *table, size_t bytes, struct error *err)
{
    void *memory;
    if (!cuda_use_device(table, err) || !cuda_ok(cudaMalloc(&memory, bytes), err))
        return nullptr;
    if (cuda_ok(cudaMemsetAsync(memory, 0, bytes, nullptr), err) && stream_wait(nullptr, err))
        return memory;
    free_memory(table, memory);
    return nullptr;
}

static backend_copy *begin_copy(backend *table, void *memory, size_t size)
{
    return early_copy_begin(&CONTAINER_OF(table, CudaBackend, table)->early_copies, memory, size);
}

static void destroy(backend *table)
{
    CudaBackend *cuda = CONTAINER_OF(table, CudaBackend, table);
    parallel_free(cuda->helpers);
    delete cuda;
}

/* Stops the device's pool from handing its memory back to the driver at every wait. */
static bool keep_pool_warm(int device, struct error *err)
{
    cudaMemPool_t pool;
    uint64_t all = UINT64_MAX;
    return cuda_ok(cudaDeviceGetDefaultMemPool(&pool, device), err) &&
           cuda_ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all), err);
}

static bool open_device(int device, cudaDeviceProp *properties, struct error *err)
{
    int driver = 0, count = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return error_set(err, ERR_BACKEND_FAILURE, "no NVIDIA driver is installed");
    if (!cuda_ok(cudaGetDeviceCount(&count), err))
        return false;
    if (device >= count)
        return error_set(err, ERR_BACKEND_FAILURE,
                         "there is no GPU %d: this host has %d, counted from 0", device, count);
    if (!cuda_ok(cudaGetDeviceProperties(properties, device), err))
        return false;
    if (10 * properties->major + properties->minor < 75)
        return error_set(err, ERR_BACKEND_FAILURE,
                         "the %s has compute capability %d.%d; flatd needs 7.5", properties->name,
                         properties->major, properties->minor);
    if (!properties->cooperativeLaunch)
        return error_set(err, ERR_BACKEND_FAILURE,
                         "the %s allows no cooperative launches here, and flatd needs them",
                         properties->name);
    return cuda_ok(cudaSetDevice(device), err) && cuda_ok(cuda_probe_kernels(), err) &&
           keep_pool_warm(device, err);
}

backend *cuda_backend_new(int device, struct error *err)
{
    cudaDeviceProp properties;
    if (!open_device(device, &properties, err))
        return nullptr;
    auto *cuda = new_object<CudaBackend>(err);
    if (!cuda)
        return nullptr;
    cuda->device = cuda->early_copies.device = device;
    cuda->early_copies.spare_bytes = properties.totalGlobalMem / EarlyCopies::MEMORY_SHARE;
    cuda->processors = properties.multiProcessorCount;
    cuda->stagers = std::clamp(usable_cores() / 2, 1, MOST_STAGERS);
    if (!(cuda->helpers = parallel_new(cuda->stagers - 1, err))) {
        delete cuda;
        return nullptr;
    }
    backend &table = cuda->table;
    table.name = "cuda";
    snprintf(table.device, sizeof table.device, "%s", properties.name);
    table.has_single = true;
    table.helpers = cuda->helpers;
    table.masks = &gpu_mask_ops;
    table.image = &gpu_image_ops;
    table.dense = &gpu_dense_ops;
    table.phase = &gpu_phase_ops;
    table.destroy = destroy;
    table.pin = pin;
    table.unpin = unpin;
    table.lane_new = lane_new;
    table.lane_free = lane_free;
    table.lane_release_memory = lane_release_memory;
    table.alloc = alloc_zeros;
    table.free = free_memory;
    table.fit = {load,
                 held,
                 pixel,
                 cuda_valid_mask,
                 cuda_prefetch,
                 cuda_mask_moments,
                 cuda_height_moments,
                 cuda_deviations,
                 cuda_render};
    table.cgls = gpu_cgls_ops;
    table.copy = {begin_copy, early_copy_advance, early_copy_fill, early_copy_end};
    return &table;
}
