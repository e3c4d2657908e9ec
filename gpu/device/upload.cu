/* Copies from the host to the device, through the lane's pinned buffers. The driver stages
 * pageable memory, such as a ZeroMQ message, on one thread and at a fifth of the bus's speed, so a
 * large frame is staged here by several. */
#include "gpu/device/early_copy.cuh"

#include <algorithm>
#include <string.h>

constexpr size_t CHUNK_BYTES = MIB, LEAST_SHARED_BYTES = 8 * MIB;

struct Upload {
    backend_lane *lane;
    const char *from;
    char *to;
    size_t bytes;
    int stagers;
    cudaError_t statuses[MOST_STAGERS];
};

/* Fills one of its two buffers while the other is on its way. */
static cudaError_t stage_chunks(const Upload &upload, int stager)
{
    backend_lane *lane = upload.lane;
    cudaError_t status = cudaSetDevice(lane->device);
    for (size_t at = stager * CHUNK_BYTES, turn = 0; !status && at < upload.bytes;
         at += upload.stagers * CHUNK_BYTES, turn++) {
        size_t slot = 2 * stager + turn % 2, bytes = std::min(CHUNK_BYTES, upload.bytes - at);
        char *buffer = lane->staging + slot * CHUNK_BYTES;
        cudaEvent_t &left = lane->staged[slot];
        if ((status = left ? cudaEventSynchronize(left)
                           : cudaEventCreateWithFlags(&left, cudaEventDisableTiming)))
            break;
        memcpy(buffer, upload.from + at, bytes);
        if (!(status = cudaMemcpyAsync(upload.to + at, buffer, bytes, cudaMemcpyHostToDevice,
                                       lane->stream)))
            status = cudaEventRecord(left, lane->stream);
    }
    return status;
}

static cudaMemoryType type_of(const void *memory)
{
    cudaPointerAttributes attributes;
    return memory && cudaPointerGetAttributes(&attributes, memory) == cudaSuccess
               ? attributes.type
               : cudaMemoryTypeUnregistered;
}

bool lies_on_device(const void *memory)
{
    return type_of(memory) == cudaMemoryTypeDevice;
}

bool is_pinned(const void *memory)
{
    return type_of(memory) == cudaMemoryTypeHost;
}

bool lane_send(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err)
{
    if (!lane->staging.reserve(2 * lane->stagers * CHUNK_BYTES, err))
        return false;
    int stagers = bytes < LEAST_SHARED_BYTES ? 1 : lane->stagers;
    Upload upload = {lane, static_cast<const char *>(from), static_cast<char *>(to), bytes, stagers,
                     {}};
    auto stage = [](void *context, int stager) {
        auto *shared = static_cast<Upload *>(context);
        /* Reading an error clears it, or the next lane that this thread serves would be blamed. */
        if ((shared->statuses[stager] = stage_chunks(*shared, stager)))
            cudaGetLastError();
    };
    parallel_for(lane->helpers, stagers - 1, stagers, stage, &upload);
    return std::all_of(std::begin(upload.statuses), std::end(upload.statuses),
                       [&](cudaError_t status) { return cuda_ok(status, err); });
}

bool lane_upload(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err)
{
    bool found = false, ok = lane_take_early(lane, to, from, bytes, &found, err);
    if (found)
        return ok;
    if (bytes < LEAST_SHARED_BYTES || lane->stagers < 2 || is_pinned(from))
        return cuda_ok(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, lane->stream), err);
    return lane_send(lane, to, from, bytes, err);
}
