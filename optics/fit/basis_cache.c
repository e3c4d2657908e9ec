#include "optics/fit/basis_cache.h"

#include "optics/base/cancel.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool lists_equal(const struct term_list *a, const struct term_list *b)
{
    const struct domain *one = &a->domain, *other = &b->domain;
    return a->own == b->own && a->count == b->count && one->family == other->family &&
           one->ratio == other->ratio && one->x == other->x && one->y == other->y &&
           one->half_width == other->half_width && one->half_height == other->half_height &&
           memcmp(a->terms, b->terms, a->count * sizeof *a->terms) == 0;
}

static bool cached_basis_matches(const void *entry, const void *wanted)
{
    const struct cached_basis *basis = entry;
    const struct plan *plan = wanted;
    return basis->width == plan->pupil.mask->bits.width &&
           basis->height == plan->pupil.mask->bits.height &&
           basis->shape.single == plan->spec.single && basis->shape.count == plan->size &&
           circles_equal(&basis->circle, &plan->pupil.circle) &&
           strcmp(basis->modes_id, plan->spec.modes.id) == 0 &&
           lists_equal(&basis->list, &plan->list);
}

static void cached_basis_destroy(void *entry)
{
    struct cached_basis *basis = entry;
    basis->ops->release(basis->images);
    free(basis);
}

static const struct cache_kind cached_basis_kind = {cached_basis_matches, cached_basis_destroy};

/* `strips` may be NULL. Returns the number of tiles. */
static int cut_strips(const struct pupil *pupil, struct strip *strips)
{
    int count = 0;
    for (int row = 0; row < pupil->mask->bits.height; row++) {
        struct span span = pupil_span(pupil->circle, row, pupil->mask->bits.width);
        for (int column = span.first / STRIP_PIXELS * STRIP_PIXELS; column <= span.last;
             column += STRIP_PIXELS, count++)
            if (strips)
                strips[count] = (struct strip){(uint16_t)row, (uint16_t)column};
    }
    for (; count % TILE_STRIPS; count++)
        if (strips)
            strips[count] = (struct strip){NO_ROW, 0};
    return count / TILE_STRIPS;
}

static struct image_shape shape_of(const struct plan *plan)
{
    return (struct image_shape){cut_strips(&plan->pupil, NULL), plan->size, plan->spec.single};
}

static struct basis_images *build(const struct workspace *ws, const struct plan *plan,
                                  const struct modes *stack, struct image_shape shape,
                                  struct error *err)
{
    struct strip *strips = malloc(sizeof *strips * TILE_STRIPS * max_int(shape.tiles, 1));
    struct term_tables *terms = malloc(sizeof *terms);
    struct basis_images *images = NULL;
    if (strips && terms) {
        cut_strips(&plan->pupil, strips);
        terms_tabulate(&plan->list, terms);
        struct image_recipe recipe = {shape, strips, plan->pupil.circle, terms, stack};
        images = ws->backend->dense->build(ws, &recipe, err);
    } else {
        error_no_memory(err);
    }
    free(strips);
    free(terms);
    return images;
}

static size_t cached_basis_bytes(struct image_shape shape)
{
    return sizeof(struct cached_basis) + images_bytes(shape) +
           sizeof(struct strip) * TILE_STRIPS * shape.tiles;
}

/* With room beside the images for their plan and the metrics', which would push them out. */
static size_t room_for(const struct plan *plan, struct image_shape shape)
{
    return cached_basis_bytes(shape) + 2 * plan->entry.bytes;
}

/* All that one measurement after another would keep warm. */
static size_t room_for_all(const struct plan *plan, struct image_shape shape,
                           const struct modes *stack, bool both)
{
    struct image_shape other = {shape.tiles, shape.count, !shape.single};
    return room_for(plan, shape) + (both ? room_for(plan, other) : 0) +
           (stack ? modes_bytes(stack) : 0);
}

static size_t in_mib(size_t bytes)
{
    return round_up(bytes, MIB) / MIB;
}

static bool make_room(struct cache *cache, const struct plan *plan, const struct modes *stack,
                      struct image_shape shape, struct error *err)
{
    if (cache_make_room(cache, room_for(plan, shape)))
        return true;
    char spare[80] = "";
    if (shape.single)
        snprintf(spare, sizeof spare, " (%zu if the fit has to fall back to double)",
                 in_mib(room_for_all(plan, shape, stack, true)));
    return error_set(err, ERR_TOO_LARGE,
                     "%d basis images of this aperture need %zu MiB in %s precision%s, and "
                     "cache_mib is %zu; raise it, or fit fewer %s",
                     plan->size, in_mib(room_for_all(plan, shape, stack, false)),
                     shape.single ? "mixed" : "double", spare, cache_budget(cache) / MIB,
                     stack ? "modes" : "terms, or use solver=moments");
}

void basis_cache_doubt_budget(const struct workspace *ws, const struct plan *plan,
                              const struct modes *stack, bool both, struct warnings *warnings)
{
    struct image_shape shape = shape_of(plan);
    size_t needed = room_for_all(plan, shape, stack, both);
    if (needed > cache_budget(ws->cache))
        warning_add(warnings, WARN_CACHE_TOO_SMALL,
                    "this fit is slow, since what it needs takes %zu MiB to stay warm; raise "
                    "cache_mib%s",
                    in_mib(needed),
                    both && room_for_all(plan, shape, stack, false) <= cache_budget(ws->cache)
                        ? ", or give precision=double"
                        : "");
}

static struct cached_basis *build_and_cache(const struct workspace *ws, const struct plan *plan,
                                            const struct modes *stack, struct error *err)
{
    struct image_shape shape = shape_of(plan);
    if (!make_room(ws->cache, plan, stack, shape, err))
        return NULL;
    struct cached_basis *basis = alloc_zeroed(sizeof *basis, err);
    if (!basis)
        return NULL;
    *basis = (struct cached_basis){
        .entry = {.kind = &cached_basis_kind, .bytes = cached_basis_bytes(shape)},
        .ops = ws->backend->dense,
        .images = build(ws, plan, stack, shape, err),
        .list = plan->list,
        .circle = plan->pupil.circle,
        .width = plan->pupil.mask->bits.width,
        .height = plan->pupil.mask->bits.height,
        .shape = shape};
    if (!basis->images) {
        free(basis);
        return NULL;
    }
    memcpy(basis->modes_id, plan->spec.modes.id, sizeof basis->modes_id);
    cache_add(ws->cache, basis);
    return basis;
}

struct cached_basis *basis_cache_get(const struct workspace *ws, const struct plan *plan,
                                     const struct modes *stack, double *basis_ms, struct error *err)
{
    /* One build at a time, so that lanes that want the same images never make a set each. */
    static pthread_mutex_t building = PTHREAD_MUTEX_INITIALIZER;
    struct cached_basis *basis = cache_find(ws->cache, &cached_basis_kind, 0, plan);
    if (basis)
        return basis;
    double start = monotonic_ms();
    if (!cancel_or_lock(&building, err))
        return NULL;
    if (!(basis = cache_find(ws->cache, &cached_basis_kind, 0, plan)))
        basis = build_and_cache(ws, plan, stack, err);
    pthread_mutex_unlock(&building);
    *basis_ms += monotonic_ms() - start;
    return basis;
}
