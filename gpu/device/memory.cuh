/* Memory on the device, and pinned memory on the host. */
#pragma once

extern "C" {
#include "gpu/device/gpu.h"
}

#include <cuda_runtime.h>
#include <new>
#include <string.h>

/* Fills *err and returns false unless the call succeeded. */
bool cuda_ok(cudaError_t status, struct error *err);

/* A value-initialised T, to be deleted. Fills *err when it returns null. */
template <class T> T *new_object(struct error *err)
{
    T *object = new (std::nothrow) T{};
    if (!object)
        error_no_memory(err);
    return object;
}

enum class Place { device, host };

/* An array that grows on demand. Host arrays are pinned, so kernels can write results to them. */
template <class T, Place place> class Array
{
  public:
    Array() = default;
    Array(const Array &) = delete;
    Array &operator=(const Array &) = delete;
    ~Array() { release(); }

    /* Growing loses the contents. */
    bool reserve(size_t count, struct error *err)
    {
        if (count <= capacity)
            return true;
        release();
        size_t bytes = count * sizeof(T);
        if (!cuda_ok(place == Place::host ? cudaMallocHost(&items, bytes)
                                          : cudaMalloc(&items, bytes),
                     err))
            return false;
        capacity = count;
        return true;
    }

    /* As reserve, but a newly allocated array is all zeros, for the host and for this stream. */
    bool reserve_zeros(size_t count, cudaStream_t stream, struct error *err)
    {
        if (count <= capacity)
            return true;
        if (!reserve(count, err))
            return false;
        if (place == Place::host) {
            memset(static_cast<void *>(items), 0, count * sizeof(T));
        } else if (!cuda_ok(cudaMemsetAsync(items, 0, count * sizeof(T), stream), err)) {
            release();
            return false;
        }
        return true;
    }

    operator T *() const { return items; }

    void release()
    {
        if (items)
            place == Place::host ? cudaFreeHost(items) : cudaFree(items);
        items = nullptr;
        capacity = 0;
    }

  private:
    T *items = nullptr;
    size_t capacity = 0;
};

/* Allocates from the device's pool, for the work that the lane queues from now on. Null on
 * failure. */
void *lane_allocate(backend_lane *lane, size_t bytes, struct error *err);

cudaStream_t lane_stream(backend_lane *lane);

/*
 * Queues a copy from the host, whose memory may change or go as soon as this returns. CUDA does not
 * promise that of cudaMemcpyAsync, even for pageable memory.
 */
bool lane_send(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err);

/* A temporary array from the device's pool. Work that was queued while it lived may still use
 * it. */
template <class T> class Scratch
{
  public:
    explicit Scratch(backend_lane *lane) : lane(lane) {}
    Scratch(const Scratch &) = delete;
    Scratch &operator=(const Scratch &) = delete;

    ~Scratch()
    {
        if (items)
            cudaFreeAsync(items, lane_stream(lane));
    }

    /* Call one of these three, once. */
    bool take(size_t count, struct error *err)
    {
        return (items = static_cast<T *>(lane_allocate(lane, count * sizeof(T), err)));
    }

    bool take_zeros(size_t count, struct error *err)
    {
        return take(count, err) &&
               cuda_ok(cudaMemsetAsync(items, 0, count * sizeof(T), lane_stream(lane)), err);
    }

    bool send(const T *from, size_t count, struct error *err)
    {
        return take(count, err) && lane_send(lane, items, from, count * sizeof(T), err);
    }

    operator T *() const { return items; }

  private:
    backend_lane *lane;
    T *items = nullptr;
};
