/*
 * Operations on whole images, for steps and metrics, which touch pixels only through these and the
 * fit. Those in optics/cpu/image define the answers.
 *
 * An image is a patch whose window starts at (0, 0). No data is NaN, and never counts as a value.
 * Images and frames lie in the back end's memory, which the host may be unable to read; results and
 * a bitmask that is written lie in the host's. One that is read may be the bits of a mask. The same
 * input gives the same bits, whatever the number of threads.
 */
#pragma once

#include "optics/backend/mask.h"

enum { LOG_HISTOGRAM_BINS = 1 << 14 };

/* Bins rise with the value and widen with its magnitude, so that no spike can crowd them. */
struct log_histogram {
    unsigned counts[LOG_HISTOGRAM_BINS];
    double magnitudes; /* their sum */
};

/* Of scale x pixel, from `low` up. The first and the last hold what lies beyond. */
struct even_bins {
    double scale, low, width;
    int count; /* up to LOG_HISTOGRAM_BINS */
};

/* Of no values at all, low is above high. */
struct extremes {
    float low, high;
};

/* A box, or with sigmas a Gaussian that ends there. Both are in columns and in rows. */
struct smoothing {
    int reach[2];
    double sigma[2];
};

enum derivative { DERIVATIVE_SLOPE, DERIVATIVE_X, DERIVATIVE_Y, DERIVATIVE_LAPLACIAN };

struct stencil {
    enum derivative derivative;
    float side;      /* the weight of each diagonal difference; the straight one has the rest */
    double pitch[2]; /* of the columns and the rows */
};

/* Of a derivative's magnitudes. */
struct magnitudes {
    double squares, largest, count;
};

struct worst_window {
    double rms;         /* negative when there is no window */
    struct position at; /* its centre, as bitmask_keep_centres has it; the first, of equals */
};

enum taper_shape { TAPER_DISC, TAPER_RING, TAPER_RECTANGLE, TAPER_OUTLINE, TAPER_NONE };

/* A Hann window on a part, or one that weighs all of it alike. */
struct taper {
    enum taper_shape shape;
    struct window box;    /* bounds the part */
    struct circle circle; /* of a disc or ring */
    double inner_radius;
    struct patch depths; /* for an outline: the box's distances from it */
    float deepest;
    struct extent margin; /* of zeros: the least by which the transform is larger than the box */
};

/* A two-dimensional power spectral density, of which only half is held. */
struct spectrum {
    struct extent size; /* of the transform */
    double step[2];     /* in frequency, along x and y */
    struct patch power; /* a row for each frequency along x from 0 up, in the FFT's order */
};

struct ring {
    double sum, count;
};

enum { MEDIAN_MAX_SIDE = 63 };

struct pixel_job; /* see pixel_passes.h */
struct overlap;   /* and overlaps.h */
struct overlap_sums;

/* An operation that takes no `err` may return before it has run; a later one reports its
 * failure. */
struct image_ops {
    /* The back end's memory, with the contract of struct allocator. */
    void *(*alloc)(const struct workspace *ws, size_t bytes, struct error *err);
    void (*free)(const struct workspace *ws, const void *memory);
    /* Ends a task: waits for its work, and frees whatever did not come from ws->host. */
    void (*free_all)(const struct workspace *ws);
    /* Waits for the operations so far, and reports one that failed. */
    bool (*wait)(const struct workspace *ws, struct error *err);
    /* Makes the frame one that the host can read, with memory from ws->host if need be. */
    bool (*fetch)(const struct workspace *ws, struct frame *frame, struct error *err);

    /* Sets the bits, and only those, of the pixels that have data within these heights. */
    bool (*threshold_mask)(const struct workspace *ws, const struct frame *frame, double low_nm,
                           double high_nm, struct bitmask *mask, struct error *err);

    /* Sets the bits, and only those, where a second difference along either axis is over `least`.
     */
    bool (*mark_cliffs)(const struct workspace *ws, const struct frame *frame, float least,
                        struct bitmask *mask, struct error *err);

    /* The frame's own values under a mask, and NaN elsewhere. The frame may be the image itself. */
    bool (*copy)(const struct workspace *ws, const struct frame *frame, const struct bitmask *mask,
                 const struct patch *to, struct error *err);

    /*
     * Writes pixel - level - what is taken off, in pixel values, for a frame that lies at `window`
     * on the camera. A new mask gets the pixels that had data and now have none. On the CPU, the
     * frame may still be encoded, by rows.
     */
    bool (*subtract)(const struct workspace *ws, const struct frame *from, struct window window,
                     const struct subtrahend *taken, double level, const struct patch *to,
                     struct mask *uncovered, struct error *err);
    /* to += weight x from */
    void (*add)(const struct workspace *ws, const struct patch *to, float weight,
                const struct patch *from);

    /*
     * Fills holes, none of which may reach the image's edge, from the pixels that end their row and
     * their column, each weighted by the inverse of its distance. That is exact on a plane.
     */
    bool (*fill)(const struct workspace *ws, const struct patch *image, const struct mask *holes,
                 struct error *err);

    /* Each pixel is the mean of a square of the source's, if they all have data. */
    void (*bin)(const struct workspace *ws, const struct patch *from, int factor,
                const struct patch *to);

    void (*project)(const struct workspace *ws, const struct patch *from,
                    const struct projection *to_source, const struct patch *to);

    /*
     * For showing a drawn map at any size: each pixel is the mean of those that it covers, NaN
     * apart. `to` is in the host's memory, and the extremes are those of the whole map.
     */
    bool (*reduce)(const struct workspace *ws, const struct frame *from, const struct patch *to,
                   struct extremes *extremes, struct error *err);

    /* These two weigh only pixels that have data, and write only where one has. */
    bool (*smooth)(const struct workspace *ws, const struct patch *from,
                   const struct smoothing *smoothing, const struct patch *to, struct error *err);
    bool (*median)(const struct workspace *ws, const struct patch *from, struct extent odd_window,
                   const struct patch *to, struct error *err);

    bool (*log_histogram)(const struct workspace *ws, const struct patch *image,
                          struct log_histogram *histogram, struct error *err);
    bool (*histogram)(const struct workspace *ws, const struct patch *image,
                      const struct even_bins *bins, unsigned *counts, struct error *err);

    /* The shortest interval that holds all but `spare` of the values, from the `count` of them
     * that lie outside a range of the log histogram's bins. Each end must have more than
     * `spare`. */
    bool (*shortest_interval)(const struct workspace *ws, const struct patch *image,
                              struct span middle, size_t count, size_t spare, double *width,
                              struct error *err);

    /* Wherever the whole stencil has data, with y up. `to` may be NULL. */
    bool (*differentiate)(const struct workspace *ws, const struct patch *from,
                          struct stencil stencil, const struct patch *to,
                          struct magnitudes *magnitudes, struct error *err);

    /*
     * The RMS about its own plane of each window with one of these centres, and data in more than
     * half of its pixels. `kept` is a new mask that gets the centres of those windows, or NULL if
     * no window can lack so much data. `to` may be NULL.
     */
    bool (*search_windows)(const struct workspace *ws, const struct patch *from,
                           struct extent window, const struct mask *centres, struct mask *kept,
                           const struct patch *to, struct worst_window *worst, struct error *err);

    /* Fills taper->depths, and finds the deepest. */
    bool (*measure_depths)(const struct workspace *ws, const struct mask *solid,
                           struct taper *taper, struct error *err);

    /* Allocates spectrum->power. */
    bool (*transform)(const struct workspace *ws, const struct patch *image,
                      const struct taper *taper, const double pitch[2], struct spectrum *spectrum,
                      struct error *err);

    /* The values at frequencies from each of `count` edges up to the next. */
    bool (*sum_rings)(const struct workspace *ws, const struct spectrum *spectrum,
                      const double *edges, int count, struct ring *rings, struct error *err);

    /* The whole of it, on an image of its size, with zero at (width / 2, height / 2). */
    void (*unfold)(const struct workspace *ws, const struct spectrum *spectrum,
                   const struct patch *to);

    /* The two-dimensional transform of a complex image, in place and with no scaling. */
    bool (*fourier)(const struct workspace *ws, const struct patch *real,
                    const struct patch *imaginary, struct error *err);

    /* Makes one of the passes of enum pixel_pass. */
    void (*each_pixel)(const struct workspace *ws, int pass, const struct pixel_job *job);

    /* Makes one of the passes of enum pixel_sum. Its sums are in the host's memory. */
    bool (*sum_pixels)(const struct workspace *ws, int pass, const struct pixel_job *job,
                       double *sums, struct error *err);

    /* The pairs and their sums are in the host's memory. */
    bool (*sum_overlaps)(const struct workspace *ws, const struct overlap *pairs, int count,
                         bool with_slopes, struct overlap_sums *sums, struct error *err);
};

/* The operations' names, in the table's order. A back end declares its functions and fills its
 * table from this list. */
/* clang-format off */
#define IMAGE_OPS(X) \
    X(alloc) X(free) X(free_all) X(wait) X(fetch) X(threshold_mask) X(mark_cliffs) X(copy) X(subtract) X(add) \
    X(fill) X(bin) X(project) X(reduce) X(smooth) X(median) X(log_histogram) X(histogram) X(shortest_interval) \
    X(differentiate) X(search_windows) X(measure_depths) X(transform) X(sum_rings) X(unfold) \
    X(fourier) X(each_pixel) X(sum_pixels) X(sum_overlaps)
/* clang-format on */
#define IMAGE_OP_TYPE(name) __typeof__(*((struct image_ops *)NULL)->name)

extern const struct image_ops cpu_image_ops;

SHARED_INLINE struct extent extent_of(const struct patch *image)
{
    return (struct extent){image->window.width, image->window.height};
}

/* The pixels of a drawn map, to be read and not written. */
static inline struct patch image_in(const struct frame *map)
{
    return (struct patch){(float *)map->pixels, {0, 0, map->width, map->height}};
}

static inline bool image_alloc(const struct workspace *ws, int width, int height,
                               struct patch *image, struct error *err)
{
    float *pixels = (float *)ws->image->alloc(ws, sizeof(float) * width * height, err);
    *image = (struct patch){pixels, {0, 0, width, height}};
    return image->pixels != NULL;
}

static inline void image_free(const struct workspace *ws, const struct patch *image)
{
    ws->image->free(ws, image->pixels);
}
