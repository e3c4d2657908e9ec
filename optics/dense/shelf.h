/* Keeps basis images warm, within the cache's budget. */
#pragma once

#include "optics/dense/images.h"
#include "optics/plan.h"

/* On loan from the cache. */
struct shelved {
    struct cache_entry entry;
    const struct dense_ops *ops;
    struct images *images;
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
struct shelved *shelf_borrow(const struct engine *engine, const struct plan *plan,
                             const struct modes *stack, double *basis_ms, struct error *err);

void shelf_return(const struct engine *engine, struct shelved *shelved);

/* Warns if the stack and the images, in `both` precisions or the plan's, push each other out. */
void shelf_doubt_budget(const struct engine *engine, const struct plan *plan,
                        const struct modes *stack, bool both, struct warnings *warnings);
