/*
 * Basis images: one for each term and mode, over the pixels of a circle, in a back end's memory.
 * They know no mask, so they serve any pattern of missing pixels.
 *
 * The circle's rows are cut into strips, and the strips gathered into tiles. Values lie as
 * [tile][image][pixel], so that all that a pass needs for some pixels is in one place.
 */
#pragma once

#include "optics/backend/workspace.h"
#include "optics/basis/modes.h"
#include "optics/basis/terms.h"

enum { STRIP_PIXELS = 32, TILE_STRIPS = 8, TILE_PIXELS = STRIP_PIXELS * TILE_STRIPS };

/* Its column is a multiple of STRIP_PIXELS. Those that fill up the last tile have NO_ROW. */
struct strip {
    uint16_t row, column;
};

enum { NO_ROW = UINT16_MAX };

/* Terms grow without bound off their domain, where no pixel takes part. FP16 holds this much. */
#define IMAGE_MOST 6e4

/* Bit i is that of the strip's pixel i. */
SHARED_INLINE uint32_t strip_bits(const struct bitmask *mask, struct strip strip)
{
    return strip.row == NO_ROW
               ? 0
               : (uint32_t)(bitmask_row(mask, strip.row)[strip.column / 64] >> strip.column % 64);
}

/* Where a pixel lies on the unit circle. */
SHARED_INLINE void strip_place(const struct circle *circle, struct strip strip, int pixel,
                               double *x, double *y)
{
    *x = (strip.column + pixel - circle->cx) / circle->radius;
    *y = (circle->cy - strip.row) * circle->aspect / circle->radius;
}

/* A mode's value there, or 0 off its map. */
SHARED_INLINE double strip_sample(const float *map, int width, struct strip strip, int pixel)
{
    int column = strip.column + pixel;
    return strip.row != NO_ROW && column < width ? map[(size_t)strip.row * width + column] : 0;
}

/* Finite, even for NaN, so that a pixel that is left out can be multiplied by zero. */
SHARED_INLINE double image_value(double value)
{
    return fabs(value) <= IMAGE_MOST ? value : 0;
}

struct image_shape {
    int tiles, count;
    bool single; /* four bytes a value, or else eight */
};

/* The terms come first, then the modes, each times its gain. */
struct image_recipe {
    struct image_shape shape;
    const struct strip *strips;
    struct circle circle;
    const struct term_tables *terms;
    const struct modes *modes;
};

SHARED_INLINE size_t images_bytes(struct image_shape shape)
{
    return (size_t)shape.tiles * shape.count * TILE_PIXELS *
           (shape.single ? sizeof(float) : sizeof(double));
}

/* A coefficient for each image, and the residual that they leave of pixel - pivot on the mask. */
struct residual {
    double coeffs[TERM_LIST_MAX];
    struct stats stats;
    double sums[TERM_LIST_MAX]; /* of what is left x each image */
};

/* Any lane may read them, and they may outlive the lane that built them. */
struct basis_images;

struct dense_ops {
    /* NULL on failure. */
    struct basis_images *(*build)(const struct workspace *ws, const struct image_recipe *recipe,
                                  struct error *err);
    void (*release)(struct basis_images *images);

    /* Writes gram[i * count + j], the sum over the mask of image i x image j. Reads no heights. */
    bool (*gram)(const struct workspace *ws, const struct basis_images *images,
                 const struct bitmask *mask, double *gram, struct error *err);

    /* Fills in up to BACKEND_POLYNOMIALS residuals from their coeffs, in one read of the images. */
    bool (*residuals)(const struct workspace *ws, const struct basis_images *images,
                      const struct pass_args *args, struct residual *residuals, int count,
                      struct error *err);

    /* As fit_ops.render, with the sum of coefficient x image in place of its polynomial. */
    bool (*render)(const struct workspace *ws, const struct basis_images *images,
                   const struct pass_args *args, double weight, const double *coeffs, float *map,
                   struct error *err);
};

extern const struct dense_ops cpu_dense_ops;
