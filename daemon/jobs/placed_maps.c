#include "daemon/jobs/placed_maps.h"

#include <stdlib.h>

#define MOST_OF_THE_PART 0.95

/* Interpolation, and circles that do not quite agree, cost a rim of up to this width. */
#define RIM_PX 2

/* An outline moves with the threshold of its mask, and the middle of a hole does not. */
static const double most_residual_px[] = {[ALIGN_OUTLINE] = 1, [ALIGN_FIDUCIALS] = 0.5};

#define AT(field) offsetof(struct placed_map, field)

/* clang-format off */
static const struct option_def rows[] = {
    {"id", &option_text, AT(id), .max = ID_SIZE - 1},
    {"rotate_deg", &option_number, AT(placing.rotate_deg), NULL, .min = -360, .max = 360},
    {"flip", &option_flags, AT(placing.flip), NULL, KEYWORDS(flip_names)},
    {"weight", &option_number, AT(weight), "1", .min = -1e6, .max = 1e6},
};
/* clang-format on */

static struct option_table table_of(const struct placed_maps *maps)
{
    return (struct option_table){rows, COUNT_OF(rows) - !maps->are_weighted};
}

static bool read_one(const struct placed_maps *maps, json_t *item, struct placed_map *map,
                     struct error *err)
{
    struct option_table table = table_of(maps);
    json_t *object = json_is_string(item) ? json_pack("{sO}", "id", item) : json_incref(item);
    bool ok = (object || error_no_memory(err)) && options_parse_json(&table, object, map, err) &&
              (*map->id || error_set(err, ERR_BAD_REQUEST, "it needs an id"));
    json_decref(object);
    if (!(map->placing.turn_is_stated = !isnan(map->placing.rotate_deg)))
        map->placing.rotate_deg = 0;
    map->placing.turned_deg = map->placing.rotate_deg;
    return ok;
}

bool placed_maps_read(struct placed_maps *maps, json_t *list, int most, struct error *err)
{
    size_t count = json_array_size(list);
    if (count == 0)
        return error_set(err, ERR_BAD_REQUEST,
                         "maps must be a list of one or more {\"id\", %s\"rotate_deg\", \"flip\"}",
                         maps->are_weighted ? "\"weight\", " : "");
    if (count > (size_t)most)
        return error_set(err, ERR_TOO_LARGE,
                         "there are %zu maps; the limit is %d, so take them in groups", count,
                         most);
    if (!(maps->list = alloc_zeroed(count * sizeof *maps->list, err)))
        return false;
    for (maps->count = 0; maps->count < (int)count; maps->count++)
        if (!read_one(maps, json_array_get(list, maps->count), &maps->list[maps->count], err))
            return error_prefix(err, "map %d", maps->count + 1);
    return true;
}

bool placed_maps_move(const struct placed_maps *maps)
{
    bool any = maps->align != ALIGN_CAMERA && maps->count > 1;
    for (int i = 0; i < maps->count; i++)
        any |= maps->list[i].placing.flip || fmod(maps->list[i].placing.rotate_deg, 360) != 0;
    return any;
}

bool placed_maps_match(const struct placed_maps *maps, const struct map *first, struct map other,
                       bool alike, struct error *err)
{
    if (maps->align != ALIGN_CAMERA)
        other.grid.window = first->grid.window;
    return input_maps_match(first, &other, alike, err);
}

static const struct placed_map *worst_aligned(const struct placed_maps *maps)
{
    const struct placed_map *worst = maps->list;
    for (const struct placed_map *map = maps->list; map < maps->list + maps->count; map++)
        worst = map->placing.residual_px > worst->placing.residual_px ? map : worst;
    return worst;
}

json_t *placed_maps_json(const struct placed_maps *maps, bool found)
{
    struct option_table table = table_of(maps);
    bool aligned = found && maps->align != ALIGN_CAMERA;
    json_t *list = json_array();
    for (const struct placed_map *map = maps->list; map < maps->list + maps->count; map++) {
        const struct placing *placing = &map->placing;
        json_t *row = options_to_json(&table, map);
        if (!found && !placing->flip) /* so that it differs from a row with one */
            row = json_merge(row, json_pack("{sn}", "flip"));
        /* clang-format off */
        list = json_append(list, !aligned ? row : json_merge(row, json_pack("{so s[oo] so}",
            "turned_deg", json_finite(placing->turned_deg),
            "moved_px", json_finite(placing->moved.column), json_finite(placing->moved.row),
            "residual_px", json_finite(placing->residual_px))));
        /* clang-format on */
    }
    json_t *asked = json_pack("{so ss}", "maps", list, "align", alignment_names[maps->align]);
    return !found
               ? asked
               : json_merge(asked,
                            json_pack("{so}", "residual_px",
                                      json_finite(aligned ? worst_aligned(maps)->placing.residual_px
                                                          : NAN)));
}

void placed_maps_doubt_alignment(const struct placed_maps *maps, struct warnings *warnings)
{
    const struct placed_map *worst = worst_aligned(maps);
    if (worst->placing.residual_px > most_residual_px[maps->align])
        warning_add(
            warnings, WARN_MISALIGNED,
            "once it is aligned, %s still differs from the first map by %.2f pixels in its %s",
            worst->id, worst->placing.residual_px, alignment_names[maps->align]);
}

void placed_map_describe(struct placed_map *map, const struct input_map *input)
{
    map->circle = input->footprint.circle;
    map->whole_radius = input->map.history.whole.radius;
    map->trim = input->map.history.trim;
}

/* Returns how far from the centre of the first map's circle every map reaches. The trim of a wider
 * map counts only as far as it reaches into the first's part all round. */
static double find_reach(const struct placed_maps *maps, int *trim)
{
    const struct placed_map *first = maps->list;
    double reach_px = INFINITY;
    for (const struct placed_map *map = first; map < first + maps->count; map++) {
        struct circle a = first->circle, b = map->circle;
        struct place moved = map->placing.moved;
        double apart = hypot(b.cx + moved.column - a.cx, (b.cy + moved.row - a.cy) * a.aspect),
               spare = map->whole_radius + apart - first->whole_radius;
        reach_px = fmin(reach_px, b.radius - apart);
        *trim = max_int(*trim, map->trim - (int)lround(fmax(spare, 0)));
    }
    return reach_px;
}

void placed_maps_doubt_cover(const struct placed_maps *maps, const struct footprint *first,
                             size_t pixels, bool needs_all, struct map_history *history,
                             struct warnings *warnings)
{
    double reach_px = needs_all ? find_reach(maps, &history->trim) : INFINITY,
           rim_px = RIM_PX + history->trim - maps->list->trim,
           share = (double)pixels / (double)first->pixels;
    if (reach_px < first->circle.radius - rim_px ||
        share < MOST_OF_THE_PART * pow(fmax(1 - rim_px / first->circle.radius, 0), 2))
        warning_add(warnings, WARN_PART_LEFT_OUT,
                    "the other maps lack %.3g%% of the first map's part", 100 * (1 - share));
}

void placed_maps_clear(struct placed_maps *maps)
{
    free(maps->list);
    maps->list = NULL;
}
