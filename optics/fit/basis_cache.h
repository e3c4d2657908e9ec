/* Keeps basis images warm, within the cache's budget. */
#pragma once

#include "optics/backend/dense_ops.h"
#include "optics/fit/plan.h"

/* Owned by the cache, and valid until cache_release. */
struct cached_basis {
    struct cache_entry entry;
    const struct dense_ops *ops;
    struct basis_images *images;
    struct term_list list;
    struct circle circle;
    int width, height;
    struct image_shape shape;
    char modes_id[MODES_ID_SIZE];
};

/*
 * The images of a plan's terms, and of its modes from this stack. Adds any time spent building them
 * to *basis_ms. NULL on failure.
 */
struct cached_basis *basis_cache_get(const struct workspace *ws, const struct plan *plan,
                                     const struct modes *stack, double *basis_ms,
                                     struct error *err);

/* Warns if the stack and the images, in `both` precisions or the plan's, push each other out. */
void basis_cache_doubt_budget(const struct workspace *ws, const struct plan *plan,
                              const struct modes *stack, bool both, struct warnings *warnings);
