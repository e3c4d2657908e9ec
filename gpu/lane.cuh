/* A lane on the GPU: one stream, and the memory that its frame and passes need. */
#pragma once

extern "C" {
#include "gpu/gpu.h"
}

#include <cuda_runtime.h>

/* Fills *err and returns false unless the call succeeded. */
bool cuda_ok(cudaError_t status, struct error *err);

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

/* What kernels hand back to the host. */
struct Results {
    int changed;
    spread spreads[BACKEND_POLYNOMIALS];
    double moments[HARMONICS_MAX_COUNT];
};

/* A pass's view of the frame; all its pointers are the device's. */
struct Scene {
    frame heights;
    bitmask mask;
    circle disc;
    float pivot;
    const harmonic_step *steps;
};

struct backend_lane {
    int device = 0;
    cudaStream_t stream = nullptr;
    Array<harmonic_step, Place::device> steps;
    Array<Results, Place::host> results;

    frame heights{};
    Array<float, Place::device> pixels;

    bitmask valid{}; /* the host's copy of the last survey */
    bool surveyed = false;
    Array<uint64_t, Place::device> valid_words;
    Array<uint64_t, Place::host> valid_copy;

    uint64_t mask_serial = 0; /* of the sweep mask that is on the device */
    Array<uint64_t, Place::device> mask_words;

    Array<double, Place::device> row_sums; /* [k][row] */
    Array<chord, Place::device> chords;
    Array<spread, Place::device> row_spreads; /* [polynomial][row] */
    Array<double, Place::device> coefficients;
    Array<float, Place::device> map;
};

/* Sends the sweep's mask to the device, unless it is there. */
bool lane_scene(backend_lane *lane, const sweep *sweep, Scene *scene, struct error *err);

/* Waits for the stream, and reports a launch or a kernel that failed. */
bool stream_wait(cudaStream_t stream, struct error *err);

/* The operations of backend.h. */
const bitmask *cuda_survey(backend_lane *lane, bool *changed, struct error *err);
bool cuda_mask_moments(backend_lane *lane, const sweep *sweep, int degree, double *moments,
                       struct error *err);
bool cuda_height_moments(backend_lane *lane, const sweep *sweep, int degree, double *moments,
                         spread *heights, struct error *err);
bool cuda_deviations(backend_lane *lane, const sweep *sweep, const polynomial *polynomials,
                     spread *spreads, struct error *err);
bool cuda_render(backend_lane *lane, const sweep *sweep, double weight,
                 const polynomial *polynomial, float *map, struct error *err);

/* Fills in the table's descent operations. */
void cuda_descent_offer(backend *table);

int cuda_device_of(backend *table);

/* Whether the current GPU can run this build's kernels. */
cudaError_t cuda_probe_kernels();
