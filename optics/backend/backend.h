/* A back end is the table of per-pixel operations for one device, the CPU or a GPU. Every
 * algorithm is written once, against this table. Plain C defines the answers; the SIMD and CUDA
 * paths must agree with it. On one back end the same input gives the same bits, whatever the load
 * or the number of threads. */
#pragma once

#include "optics/backend/cgls.h"
#include "optics/basis/harmonics.h"
#include "optics/map/cloud.h"
#include "optics/map/patch.h"

/* One frame's working state: on CUDA, a stream and its memory. One thread uses it at a time. */
struct backend_lane;

/* The images of one pixel-by-pixel solve, apart from any lane. One thread makes and uses it. */
struct backend_cgls;

/* A body's copy on the device, which is made before the body has a lane. */
struct backend_copy;

/* A back end's operations on whole images; see optics/backend/image_ops.h. */
struct image_ops;

/* A back end's operations on basis images; see optics/backend/dense_ops.h. */
struct dense_ops;

/* A back end's operations on phase; see optics/backend/phase_ops.h. */
struct phase_ops;

/* Helper threads; see optics/base/parallel.h. */
struct parallel;

/* A mask in the back end's memory, and the operations on it; see optics/backend/mask_ops.h. */
struct mask;
struct mask_ops;

/* Which pixels a pass reads, and how. It works on pixel - pivot. */
struct pass_args {
    const struct bitmask *mask; /* lies inside the disc; one serial is always the same bits */
    struct circle disc;         /* from harmonics_disc */
    float pivot;                /* one of the pixels under the mask */
    bool single;                /* float32 is enough for the work on each pixel */
    bool missing;               /* for mask_moments: take the disc's pixels that the mask lacks */
};

/* A polynomial on the working disc, up to ZERNIKE_MAX_ORDER. */
struct polynomial {
    int degree;
    double coefficients[ZERNIKE_MAX_TERMS]; /* by harmonic_index */
};

/* The extremes and the sum of squares of values that straddle zero: low <= 0 <= high. */
struct stats {
    double low, high, squares;
};

SHARED_INLINE struct stats stats_join(struct stats a, struct stats b)
{
    return (struct stats){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high,
                          a.squares + b.squares};
}

/* The residual and the surface are reduced in one pass. */
enum { BACKEND_POLYNOMIALS = 2 };

/* What a lane will probably be asked for next. */
enum next_pass {
    NEXT_MASK_MOMENTS,
    NEXT_HEIGHT_MOMENTS,
    NEXT_SAME_MASK, /* a valid_mask that finds no change, then the height moments */
};

/* The passes over a frame that a fit by moments makes. */
struct fit_ops {
    /* Makes this the lane's frame, and borrows its pixels until the last pass over them returns.
     * Those passes are called from the same thread. The pixels may be the host's, or an image's, or
     * be still encoded. A frame without samples is all zeros, and valid_mask must not be called on
     * it. */
    bool (*load)(struct backend_lane *lane, const struct frame *frame, struct error *err);

    /* The lane's frame in the back end's own memory, until the next load. */
    struct frame (*held)(struct backend_lane *lane);

    /* One pixel of it. For an image, this waits for the lane's work. */
    bool (*pixel)(struct backend_lane *lane, struct position at, float *value, struct error *err);

    /* The pixels that have data, measured. It is the mask that the last call on this lane gave,
     * with *changed false, only if they are the same to the bit. The lane holds it until a call
     * finds a change, or the lane releases its memory. NULL on failure. */
    struct mask *(*valid_mask)(struct backend_lane *lane, bool *changed, struct error *err);

    /* Optional: starts that work on the lane's frame, with these arguments, so that the host can
     * do its own meanwhile. A prefetch never changes a result, so a wrong one costs only time. An
     * image that it reads may be freed, as that takes effect in the order of the lane's work. */
    bool (*prefetch)(struct backend_lane *lane, enum next_pass next, const struct pass_args *args,
                     int degree, struct error *err);

    /* The sum of each harmonic over the mask, in float64. Reads no heights. */
    bool (*mask_moments)(struct backend_lane *lane, const struct pass_args *args, int degree,
                         double *moments, struct error *err);

    /* The sum of height x harmonic, and the heights' extremes (squares is left 0). */
    bool (*height_moments)(struct backend_lane *lane, const struct pass_args *args, int degree,
                           double *moments, struct stats *heights, struct error *err);

    /* The stats of height - polynomial, for each of BACKEND_POLYNOMIALS. */
    bool (*deviations)(struct backend_lane *lane, const struct pass_args *args,
                       const struct polynomial *polynomials, struct stats *stats,
                       struct error *err);

    /*
     * Writes weight x height - polynomial, worked in float64, with NaN off the mask. Row 0 first.
     * The map may be the host's, or an image's.
     */
    bool (*render)(struct backend_lane *lane, const struct pass_args *args, double weight,
                   const struct polynomial *polynomial, float *map, struct error *err);
};

struct backend;

/* The pixel-by-pixel solve of a set of flats. Load each map, aim (give the flat views and the
 * first state), take steps, wait, then read each flat. Images are row 0 first. */
struct cgls_ops {
    struct backend_cgls *(*create)(struct backend *backend, struct extent extent, int maps,
                                   int flats, struct error *err);
    void (*destroy)(struct backend_cgls *cgls);
    /* The frame lies at `window` on the images, top row first and with NaN for no data. */
    bool (*load)(struct backend_cgls *cgls, int map, const struct frame *frame,
                 struct window window, struct error *err);
    bool (*aim)(struct backend_cgls *cgls, const struct flat_view *flat_views,
                struct cgls_state state, struct error *err);
    void (*step)(struct backend_cgls *cgls, enum cgls_step step); /* may not wait */
    bool (*wait)(struct backend_cgls *cgls, struct cgls_state *state, struct error *err);
    bool (*read)(struct backend_cgls *cgls, int flat, float *pixels, struct error *err);
};

/*
 * Only for a device with memory of its own. Once a copy is whole, and until it ends, a lane that
 * loads samples from within those bytes finds them on the device. A copy that fails only costs
 * time. One thread uses a copy at a time.
 */
struct copy_ops {
    /* NULL unless the memory is pinned, and the device has room to spare. */
    struct backend_copy *(*begin)(struct backend *backend, void *memory, size_t size);
    /* Queues the bytes up to here, which must not change again. */
    void (*advance)(struct backend_copy *copy, size_t arrived);
    /*
     * In place of that: reads the bytes once from where another process may be changing them, and
     * gives the memory what the device got. After a failure, the copy must be ended unused.
     */
    bool (*fill)(struct backend_copy *copy, const void *from);
    void (*end)(struct backend_copy *copy);
};

/* A device, and its tables of operations. */
struct backend {
    const char *name;
    char device[256];
    bool has_single;          /* whether it heeds pass_args.single */
    struct cloud cloud;       /* where its frames' pixels lie, if not on their grid */
    struct parallel *helpers; /* the host's threads that a plan may share its work with, or NULL */

    /* Free the lanes and unpin everything first. */
    void (*destroy)(struct backend *backend);

    /* Optional: lets whole pages of host memory reach the device without a staging copy. */
    bool (*pin)(struct backend *backend, void *memory, size_t size);
    void (*unpin)(struct backend *backend, void *memory);

    struct backend_lane *(*lane_new)(struct backend *backend, struct error *err);
    void (*lane_free)(struct backend_lane *lane);

    /* Gives up the memory that frames made the lane take. The next call must be a load. */
    void (*lane_release_memory)(struct backend_lane *lane);

    /*
     * Only for a device with memory of its own: zeros that outlast a task, and that one lane after
     * another may use. NULL on failure.
     */
    void *(*alloc)(struct backend *backend, size_t bytes, struct error *err);
    void (*free)(struct backend *backend, void *memory);

    struct fit_ops fit;
    const struct mask_ops *masks;
    const struct image_ops *image;
    const struct dense_ops *dense;
    const struct phase_ops *phase;
    struct cgls_ops cgls;
    struct copy_ops copy;
};
