#include "daemon/jobs/summing.h"

#include <stdlib.h>

static bool error_in_map(const struct summing *summing, int index, struct error *err)
{
    const char *id = summing->maps.list[index].id;
    return summing->roles ? error_prefix(err, "%s (%s)", summing->roles[index], id)
                          : error_prefix(err, "map %d (%s)", index + 1, id);
}

/* Takes in what one more map means for the sum's history, and doubts one that is unlike the first.
 */
static void take_in(struct summing *summing, const struct map *own, const char *id)
{
    const struct map *first = &summing->inputs[0].map;
    struct map_history *all = &summing->map.history;
    struct meaning *meaning = &summing->map.meaning;
    struct warnings *warnings = &summing->warnings;
    input_maps_compare(first, "the first map", own, id, warnings);
    if (!warning_raised(warnings, WARN_TREATED_DIFFERENTLY) &&
        own->history.referenced != first->history.referenced)
        warning_add(warnings, WARN_TREATED_DIFFERENTLY,
                    "only one of %s and the first map has reference, so the sum holds the "
                    "reference's error; give it to all or to none",
                    id);
    if (!warning_raised(warnings, WARN_TREATED_DIFFERENTLY) &&
        own->history.subtracted != first->history.subtracted)
        warning_add(warnings, WARN_TREATED_DIFFERENTLY,
                    "only one of %s and the first map has subtract, so the sum holds the bench's "
                    "error; give it to all or to none",
                    id);
    if (isnan(own->grid.pixel_mm) != isnan(first->grid.pixel_mm) &&
        !warning_raised(warnings, WARN_PIXEL_SIZE_UNMATCHED))
        warning_add(warnings, WARN_PIXEL_SIZE_UNMATCHED,
                    "only one of %s and the first map has a pixel size", id);
    all->referenced |= own->history.referenced;
    all->subtracted |= own->history.subtracted;
    all->thresholded |= own->history.thresholded;
    all->reweighted |= own->history.reweighted;
    if (!(fabs(own->meaning.wavelength_nm / meaning->wavelength_nm - 1) < 1e-4))
        meaning->wavelength_nm = NAN;
}

bool summing_check(struct summing *summing, bool any_wedge, struct error *err)
{
    const struct map *first = &summing->inputs[0].map;
    for (int i = 0; i < summing->maps.count; i++) {
        const char *id = summing->maps.list[i].id;
        if (!derivation_add_map(summing->request, id, &summing->inputs[i], &summing->warnings, err))
            return error_in_map(summing, i, err);
        placed_map_describe(&summing->maps.list[i], &summing->inputs[i]);
        struct map compared = summing->inputs[i].map;
        compared.meaning = any_wedge ? first->meaning : compared.meaning;
        if (!placed_maps_match(&summing->maps, first, compared, false, err))
            return error_in_map(summing, i, err);
        summing->map = i == 0 ? *first : summing->map;
        take_in(summing, &summing->inputs[i].map, id);
    }
    return true;
}

/* Whether the sum holds the bench's error as one map does, or has lost it with a cavity. */
static void weigh(struct summing *summing)
{
    struct map_history *history = &summing->map.history;
    double all = 0, added = 0;
    for (int i = 0; i < summing->maps.count; i++) {
        all += summing->maps.list[i].weight;
        added += fmax(summing->maps.list[i].weight, 0);
    }
    history->reweighted |= placed_maps_move(&summing->maps);
    history->less_cavity = fabs(added - 1) < 1e-3 &&
                           (fabs(all) < 1e-3 ? !history->reweighted
                                             : history->less_cavity && summing->maps.count == 1);
    history->reweighted |= fabs(all - 1) > 1e-3;
}

/* The sum has data only where every map has, and so may speak for less than the first map's part.
 */
static bool check_cover(struct summing *summing, const struct frame *frame, struct error *err)
{
    size_t pixels = 0;
    for (size_t i = 0; i < frame_size(frame); i++)
        pixels += !isnan(frame->pixels[i]);
    placed_maps_doubt_cover(&summing->maps, &summing->inputs->footprint, pixels, true,
                            &summing->map.history, &summing->warnings);
    if (summing->watch)
        summing->watch(summing, frame);
    return pixels > 0 ||
           error_set(err, ERR_NO_OVERLAP,
                     "the maps have no pixel in common; check offset_px, rotate_deg and flip");
}

static bool add_current(void *context, const struct analysis *analysis, struct error *err)
{
    struct summing *summing = context;
    struct placed_map *map = &summing->maps.list[summing->current];
    if (summing->watch && summing->current == summing->watched_after) {
        struct frame frame =
            patch_frame(&(struct patch){summing->sum.heights, summing->map.grid.window});
        if (!analysis->ws->image->fetch(analysis->ws, &frame, err))
            return false;
        summing->watch(summing, &frame);
    }
    return sum_add(&summing->sum, analysis, map->weight, &map->placing, err);
}

struct buffer *summing_derive(struct summing *summing, json_t *(*summary)(struct summing *summing),
                              struct error *err)
{
    struct derivation_request *request = summing->request;
    struct window window = summing->map.grid.window;
    if (!held_take(&summing->memory, derivation_loader(request)->compute, window_size(window), true,
                   err))
        return NULL;
    summing->sum =
        (struct sum){{summing->maps.align, .window = window}, .heights = summing->memory.floats};
    for (int i = 0; i < summing->maps.count; i++)
        if (!derivation_fit_map(request, summing->maps.list[summing->current = i].id,
                                held_cost(&summing->memory), add_current, summing, err)) {
            error_in_map(summing, i, err);
            return NULL;
        }
    summing->current = summing->maps.count;
    weigh(summing);
    placed_maps_doubt_alignment(&summing->maps, &summing->warnings);

    struct lane_task task = derivation_task(request, held_cost(&summing->memory));
    struct buffer *file = NULL;
    while (lane_task_next(&task, err)) {
        struct frame frame = patch_frame(&(struct patch){summing->sum.heights, window});
        frame.offset_nm = summing->sum.offset_nm;
        task.ok =
            task.ws->image->fetch(task.ws, &frame, err) && check_cover(summing, &frame, err) &&
            arena_could_add(&task.arena, sizeof(float) * frame_size(&frame), err) &&
            (file = derived_frame(task.arena.pool,
                                  &(struct derived_map){request->procedure->kind, summary(summing),
                                                        map_with_frame(summing->map, frame),
                                                        .warnings = &summing->warnings},
                                  err));
    }
    if (!task.ok)
        buffer_release(file);
    return task.ok ? file : NULL;
}

void summing_free(struct summing *summing)
{
    if (summing) {
        held_release(&summing->memory);
        placed_maps_clear(&summing->maps);
    }
    free(summing);
}
