/* A lane on the GPU: one stream, and the memory that its frame and passes need. */
#pragma once

#include "gpu/device/memory.cuh"

extern "C" {
#include "optics/backend/mask_ops.h"
#include "optics/base/parallel.h"
#include "optics/map/encoding.h"
}

#include <algorithm>

/* Pinned memory to which a kernel writes its few results; see gpu/fit/grid_reduce.cuh. */
struct HostResult {
    static constexpr int ROOM = HARMONICS_MAX_COUNT + 3;

    /* Half of a value. It arrives whole and says which launch it is from, so it needs no fence. */
    struct alignas(8) TaggedWord {
        unsigned half, tag;
    };

    Array<TaggedWord, Place::host> words;
    unsigned tag = 0; /* of the latest launch */
    int count = 0;    /* of its values */
    double values[ROOM];
};

/* A pass of row sums, which may be under way before it is asked for. */
struct RowSums {
    HostResult result;
    bool waiting = false; /* it is of the lane's frame, and its result is still unread */
    bool checks = false;  /* it also compares that frame with the last valid mask */
    pass_args asked{};    /* its mask pointer may dangle */
    uint64_t mask_serial = 0;
    int degree = 0;
};

/* The frame and pass_args as a kernel takes them. All its pointers are the device's. */
struct DeviceArgs {
    frame heights;
    bitmask mask;
    circle disc;
    float pivot;
    bool missing;
    const harmonic_step *steps;
    const unsigned *old_valid; /* null, or a valid mask's words, to compare with the frame */
};

struct FftPlan {
    extent size; /* zero when there is no plan */
    bool of_rows;
    int handle;
    size_t work_bytes;
};

/* The device's copy of a mask or a correction, found again by its serial. */
template <class T> struct Resident {
    uint64_t serial = 0, last_use = 0;
    Array<T, Place::device> items;

    void release()
    {
        serial = 0;
        items.release();
    }
};

constexpr int MOST_STAGERS = 6; /* threads that stage an upload; so many fill the bus */

struct EarlyCopies;

struct backend_lane {
    int device = 0, processors = 0;
    cudaStream_t stream = nullptr;
    cudaStream_t beside =
        nullptr; /* for work that overlaps a copy; the first stream waits for it */
    cudaEvent_t handed_over = nullptr;
    EarlyCopies *early_copies = nullptr; /* the back end's */
    Array<harmonic_step, Place::device> steps;

    frame given{}, heights{}; /* the second is on the device */
    Array<float, Place::device> pixels;
    Array<uint64_t, Place::device> samples; /* of an encoded frame, as they came */

    struct parallel *helpers = nullptr; /* the back end's */
    int stagers = 1;
    Array<char, Place::host> staging;
    cudaEvent_t staged[2 * MOST_STAGERS] = {}; /* when each staging buffer has been sent */

    mask *valid = nullptr;            /* the last valid mask, if it has the frame's size */
    Array<span, Place::host> extents; /* of the mask that is being measured */

    Resident<uint64_t> masks[8]; /* enough for the fit and its metrics */
    Resident<float> corrections[2];
    uint64_t uses = 0;

    RowSums of_mask, of_heights;
    HostResult result; /* for the other passes */
    Array<double, Place::device> partials;
    Array<unsigned, Place::device> arrivals;
    Array<double, Place::device> coefficients;

    void *images[12] = {};
    Array<char, Place::host> host_scratch;
    FftPlan fft_plans[4] = {}; /* the latest first */
};

/* Sends the items in place of those that were used longest ago, unless they are there. Null on
 * failure. */
template <class T, size_t N>
T *lane_resident(backend_lane *lane, Resident<T> (&all)[N], uint64_t serial, const T *items,
                 size_t count, struct error *err)
{
    auto worth = [&](const Resident<T> &kept) {
        return kept.serial == serial ? 0 : kept.last_use + 1;
    };
    Resident<T> &kept =
        *std::min_element(all, all + N, [&](auto &a, auto &b) { return worth(a) < worth(b); });
    kept.last_use = ++lane->uses;
    if (kept.serial != serial) {
        kept.serial = 0;
        if (!kept.items.reserve(count, err) ||
            !lane_send(lane, kept.items, items, count * sizeof(T), err))
            return nullptr;
        kept.serial = serial;
    }
    return kept.items;
}

/* Queues the upload of the samples, which must stay until the next wait, and their conversion. */
bool lane_decode(backend_lane *lane, const encoding *encoded, float *pixels, struct error *err);

/* These send the mask to the device, unless it is there. One serial must always be the same bits.
 */
bool lane_mask(backend_lane *lane, const bitmask *mask, bitmask *on_device, struct error *err);
bool lane_device_args(backend_lane *lane, const pass_args *args, DeviceArgs *device_args,
                      struct error *err);

/* Waits for the stream, and reports a launch or a kernel that failed. */
bool stream_wait(cudaStream_t stream, struct error *err);

/* Makes what is queued on one stream from now on wait for what is queued on another so far. */
bool stream_follow(cudaStream_t later, cudaStream_t earlier, cudaEvent_t event, struct error *err);

/* Queues a copy of a frame from the host, where it must stay as it is until the next wait. */
bool lane_upload(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err);

/*
 * Calls launch(first, count) on `total` items, so many at a time. Between bands it waits, which
 * lets a display use the card, and stops if the work is cancelled. A band should take an H100 some
 * 5 ms, since a watchdog ends any launch of 2 s on a card that also drives a display.
 */
template <class Launch>
bool lane_bands(backend_lane *lane, int total, int each, struct error *err, Launch launch)
{
    for (int first = 0; first < total; first += each) {
        if (first > 0 && !(stream_wait(lane->stream, err) && cancel_check(err)))
            return false;
        launch(first, min_int(each, total - first));
    }
    return true;
}

/* Copies to the host, and waits. */
bool lane_receive(backend_lane *lane, void *to, const void *from, size_t bytes, struct error *err);

/* Queues the filling of the device's pixels with NaN. */
bool lane_blank(backend_lane *lane, float *pixels, size_t count, struct error *err);

/* Room on the host for kernels to write to, until the next call. Null on failure. */
template <class T> T *lane_host_scratch(backend_lane *lane, size_t count, struct error *err)
{
    return lane->host_scratch.reserve(count * sizeof(T), err)
               ? static_cast<T *>(static_cast<void *>(lane->host_scratch))
               : nullptr;
}

bool lies_on_device(const void *memory);
bool is_pinned(const void *memory);

/* Calls draw(pixels) on a blank map of the frame's size, and brings it to `map`, wherever that is.
 */
template <class Draw> bool lane_draw(backend_lane *lane, float *map, struct error *err, Draw draw)
{
    Scratch<float> copy(lane);
    size_t count = frame_size(&lane->heights);
    bool for_host = !lies_on_device(map);
    if (for_host && !copy.take(count, err))
        return false;
    float *drawn = for_host ? copy : map;
    if (!lane_blank(lane, drawn, count, err))
        return false;
    draw(drawn);
    return !for_host || lane_receive(lane, map, drawn, count * sizeof *map, err);
}

/* How many blocks of a kernel fill the device. */
template <class Kernel> int blocks_at_once(const backend_lane *lane, Kernel kernel, int threads)
{
    int each = 1; /* a failure shows at the launch */
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, 0);
    return max_int(each, 1) * lane->processors;
}

void fft_free_plans(backend_lane *lane);

/* The operations of backend.h. */
extern const mask_ops gpu_mask_ops;
extern const image_ops gpu_image_ops;
extern const dense_ops gpu_dense_ops;
extern const phase_ops gpu_phase_ops;
extern const cgls_ops gpu_cgls_ops;
mask *cuda_valid_mask(backend_lane *lane, bool *changed, struct error *err);
bool cuda_prefetch(backend_lane *lane, next_pass next, const pass_args *args, int degree,
                   struct error *err);
bool cuda_mask_moments(backend_lane *lane, const pass_args *args, int degree, double *moments,
                       struct error *err);
bool cuda_height_moments(backend_lane *lane, const pass_args *args, int degree, double *moments,
                         stats *heights, struct error *err);
bool cuda_deviations(backend_lane *lane, const pass_args *args, const polynomial *polynomials,
                     stats *results, struct error *err);
bool cuda_render(backend_lane *lane, const pass_args *args, double weight,
                 const polynomial *polynomial, float *map, struct error *err);

/* Sets *same if a prefetched NEXT_SAME_MASK pass finds that the frame still has the last valid
 * mask. */
bool cuda_mask_holds(backend_lane *lane, bool *same, struct error *err);

/* Makes the back end's GPU this thread's current one. */
bool cuda_use_device(backend *table, struct error *err);

/* Whether the current GPU can run this build's kernels. */
cudaError_t cuda_probe_kernels();
