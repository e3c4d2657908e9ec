/*
 * Operations on whole images, for conditioning and metrics. Nothing in optics/inspect touches a
 * pixel but through these and the back end. They run on the CPU, whichever back end fits.
 *
 * An image is a patch whose window starts at (0, 0). No data is NaN, and never counts as a value.
 * The same input gives the same bits, whatever the number of threads.
 */
#pragma once

#include "optics/cache.h"
#include "optics/cpu/team.h"
#include "optics/patch.h"
#include "optics/warp.h"

/* Threads, warm FFT plans and memory. Whatever is still on loan goes back when the job ends. */
struct workshop {
    struct team *team;
    struct cache *cache;
    void *(*borrow)(void *lender, size_t bytes, struct error *err); /* NULL on failure */
    void (*give_back)(void *lender, const void *memory); /* ignores what it did not lend */
    void *lender;
};

static inline bool image_borrow(const struct workshop *shop, int width, int height,
                                struct patch *image, struct error *err)
{
    *image = (struct patch){shop->borrow(shop->lender, sizeof(float) * width * height, err),
                            {0, 0, width, height}};
    return image->pixels != NULL;
}

static inline void image_give_back(const struct workshop *shop, const struct patch *image)
{
    shop->give_back(shop->lender, image->pixels);
}

/* points.c */

/* Sets the bits, and only those, of the pixels that have data from `low` to `high` nanometres. */
void pixels_survey(const struct workshop *shop, const struct frame *frame, double low_nm,
                   double high_nm, struct bitmask *mask);

/* The frame's own values under a mask, and NaN elsewhere. The frame may be the image itself. */
void pixels_copy(const struct workshop *shop, const struct frame *frame, const struct bitmask *mask,
                 const struct patch *to);

/* to += weight x from */
void pixels_add(const struct workshop *shop, const struct patch *to, float weight,
                const struct patch *from);

/*
 * Fills holes, none of which may reach the image's edge, from the pixels that end their row and
 * their column, each weighted by the inverse of its distance. That is exact on a plane.
 */
bool pixels_fill(const struct workshop *shop, const struct patch *image,
                 const struct bitmask *holes, struct error *err);

/* resample.c */

/* Each pixel is the mean of a square of the source's, if they all have data. */
void pixels_bin(const struct workshop *shop, const struct patch *from, int factor,
                const struct patch *to);

void pixels_project(const struct workshop *shop, const struct patch *from,
                    const struct projection *to_source, const struct patch *to);

/*
 * For showing a drawn map at any size: each pixel is the mean of those that it covers, NaN apart.
 * Also finds the least and greatest. It takes one thread, to leave the rest to measuring.
 */
void pixels_reduce(const struct frame *from, const struct patch *to, float *low, float *high);

/* smooth.c, median.c. Each weighs only pixels that have data, and writes only where one has. */

/* `sigma` is in columns and in rows. The kernel ends at four of them. */
bool pixels_gaussian(const struct workshop *shop, const struct patch *from, const double sigma[2],
                     const struct patch *to, struct error *err);

/* The window's sides are odd. */
bool pixels_box(const struct workshop *shop, const struct patch *from, struct extent window,
                const struct patch *to, struct error *err);
bool pixels_median(const struct workshop *shop, const struct patch *from, struct extent window,
                   const struct patch *to, struct error *err);

/* ranks.c */

enum { CENSUS_BINS = 1 << 14 };

/* Bins rise with the value and widen with its magnitude, so that no spike can crowd them. */
struct census {
    unsigned counts[CENSUS_BINS];
    double magnitudes; /* their sum */
};

bool pixels_count(const struct workshop *shop, const struct patch *image, struct census *census,
                  struct error *err);

/*
 * The narrowest interval that holds all but `spare` of the values, from the `count` of them that
 * lie outside a range of the census's bins. Each end must have more than `spare`.
 */
bool pixels_narrowest(const struct workshop *shop, const struct patch *image, struct span middle,
                      size_t count, size_t spare, double *width, struct error *err);

/* stencil.c */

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

/* Wherever the whole stencil has data, with y up. `to` may be NULL. */
bool pixels_differentiate(const struct workshop *shop, const struct patch *from,
                          struct stencil stencil, const struct patch *to,
                          struct magnitudes *magnitudes, struct error *err);

/* windows.c */

struct worst_window {
    double rms;         /* negative when there is no window */
    struct position at; /* its centre, as bitmask_keep_centres has it; the first, of equals */
};

/*
 * The RMS about its own plane of each window with one of these centres, and data in more than half
 * of its pixels; the other centres are cleared. `to` may be NULL.
 */
bool pixels_search_windows(const struct workshop *shop, const struct patch *from,
                           struct extent window, struct bitmask *centres, const struct patch *to,
                           struct worst_window *worst, struct error *err);

/* spectrum.c */

enum taper_shape { TAPER_DISC, TAPER_RING, TAPER_RECTANGLE, TAPER_OUTLINE };

/* A Hann window on a part. */
struct taper {
    enum taper_shape shape;
    struct window box;    /* bounds the part */
    struct circle circle; /* of a disc or ring */
    double inner_radius;
    struct patch depths; /* for an outline: the box's distances from it, up to 1 */
};

/* Writes the weights of a span of one of the image's rows, which lie within the box. */
void taper_weights(const struct taper *taper, int row, struct span span, float *weights);

/* A two-dimensional power spectral density, of which only half is held. */
struct spectrum {
    struct extent size; /* of the transform */
    double step[2];     /* in frequency, along x and y */
    struct patch power; /* a row for each frequency along x from 0 up, in the FFT's order */
};

/* Borrows spectrum->power. */
bool pixels_spectrum(const struct workshop *shop, const struct patch *image,
                     const struct taper *taper, const double pitch[2], struct spectrum *spectrum,
                     struct error *err);

/* The sum and number of the values at frequencies from each of `rings` edges up to the next. */
void pixels_sum_rings(const struct spectrum *spectrum, const double *edges, int rings, double *sums,
                      double *counts);

/* The whole of it, on an image of its size, with zero at (width / 2, height / 2). */
void pixels_unfold(const struct spectrum *spectrum, const struct patch *to);
