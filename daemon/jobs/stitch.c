/* POST /v1/stitches: one map of a large part. Every map stays on the back end until the stitch is
 * done. */
#include "optics/combine/stitch.h"

#include "daemon/compute/held.h"
#include "daemon/jobs/derivation.h"

#include <stdlib.h>
#include <string.h>

/* Maps may be of different zooms, within this factor. */
#define MOST_ZOOM 4

struct row {
    char id[ID_SIZE];
    double x_mm, y_mm, angle_deg;
};

enum { REFINE_NONE, REFINE_POSITION };

/* clang-format off */
static const struct option_def own_options[] = {{"refine", &option_keyword, 0, "none", KEYWORDS(refinement_names)}};
static const struct option_def row_options[] = {
    {"id", &option_text, offsetof(struct row, id), .max = ID_SIZE - 1},
    {"x_mm", &option_number, offsetof(struct row, x_mm), .min = -1e6, .max = 1e6},
    {"y_mm", &option_number, offsetof(struct row, y_mm), .min = -1e6, .max = 1e6},
    {"angle_deg", &option_number, offsetof(struct row, angle_deg), "0", .min = -360, .max = 360},
};
/* clang-format on */
static const struct option_table own_table = OPTION_TABLE(own_options),
                                 row_table = OPTION_TABLE(row_options);

struct stitching {
    struct derivation_request *request;
    int refine;
    struct row rows[STITCH_MOST_MAPS];
    struct grid grids[STITCH_MOST_MAPS];
    struct map map; /* what is known of the outcome; at first, the first map */
    struct warnings warnings;

    struct sub_aperture maps[STITCH_MOST_MAPS];
    struct stitch stitch;
    struct held memory;
};

static bool read_row(struct stitching *job, int index, struct error *err)
{
    struct row *row = &job->rows[index];
    if (!options_parse_json(&row_table, json_array_get(job->request->inputs, index), row, err))
        return false;
    for (int i = 0; i < index; i++)
        if (strcmp(job->rows[i].id, row->id) == 0)
            return error_set(err, ERR_BAD_REQUEST, "it is also map %d", i + 1);
    return (*row->id && !isnan(row->x_mm + row->y_mm)) ||
           error_set(err, ERR_BAD_REQUEST, "it needs an id, x_mm and y_mm");
}

static bool read_rows(struct stitching *job, struct error *err)
{
    size_t count = json_array_size(job->request->inputs);
    if (count < 2)
        return error_set(
            err, ERR_BAD_REQUEST,
            "maps must be a list of two or more {\"id\", \"x_mm\", \"y_mm\", \"angle_deg\"}");
    if (count > STITCH_MOST_MAPS)
        return error_set(err, ERR_TOO_LARGE, "there are %zu maps; the limit is %d", count,
                         STITCH_MOST_MAPS);
    for (int i = 0; i < (int)count; i++)
        if (!read_row(job, i, err))
            return error_prefix(err, "map %d", i + 1);
    bool ok = options_parse(&own_table, &job->request->options, &job->refine, err);
    job->stitch = (struct stitch){job->maps, (int)count, .refines = job->refine == REFINE_POSITION};
    return ok;
}

static void stitching_free(struct stitching *job)
{
    if (job)
        held_release(&job->memory);
    free(job);
}

/* NULL on failure. */
static struct stitching *read_request(struct derivation_request *request, struct error *err)
{
    struct stitching *job = alloc_zeroed(sizeof *job, err);
    if (job)
        job->request = request;
    if (job && read_rows(job, err))
        return job;
    stitching_free(job);
    return NULL;
}

static bool check_map(struct stitching *job, int index, struct error *err)
{
    const char *id = job->rows[index].id;
    struct map *all = &job->map;
    struct input_map input;
    struct warnings inherited = job->warnings;
    if (!derivation_add_map(job->request, id, &input, &inherited, err) ||
        !require_pixel_mm(input.map.grid.pixel_mm, "a stitch", err))
        return false;
    struct map own = input.map;
    /* At the part's rim a map cannot fill the camera's aperture. A clear aperture cuts the rim. */
    if (own.history.clear_aperture == 1 && own.history.clear_rectangle == 1 &&
        !warning_raised(&job->warnings, WARN_APERTURE_UNFILLED))
        warning_drop(&inherited, WARN_APERTURE_UNFILLED);
    job->warnings = inherited;
    *all = index == 0 ? own : *all;
    job->grids[index] = own.grid;
    if (fabs(log(own.grid.pixel_mm / all->grid.pixel_mm)) > log(MOST_ZOOM))
        return error_set(
            err, ERR_GRID_MISMATCH,
            "its pixels are %.6g mm, and the first map's %.6g; they can differ by a factor of %d",
            own.grid.pixel_mm, all->grid.pixel_mm, MOST_ZOOM);
    own.grid = all->grid;
    input_maps_compare(all, "the first map", &own, id, &job->warnings);
    if (!own.history.referenced && !warning_raised(&job->warnings, WARN_REFERENCE_UNKNOWN))
        warning_add(&job->warnings, WARN_REFERENCE_UNKNOWN, "map %d was measured without reference",
                    index + 1);
    all->history.referenced |= own.history.referenced;
    all->history.thresholded |= own.history.thresholded;
    all->history.trim = max_int(all->history.trim, own.history.trim);
    input_maps_share_light(all, &own);
    return input_maps_match(all, &own, false, err);
}

static bool error_in_map(const struct stitching *job, int index, struct error *err)
{
    return error_prefix(err, "map %d (%s)", index + 1, job->rows[index].id);
}

static bool check_maps(struct stitching *job, struct error *err)
{
    for (int i = 0; i < job->stitch.count; i++)
        if (!check_map(job, i, err))
            return error_in_map(job, i, err);
    return true;
}

/* A stage knows nothing of how each frame was cropped, so crops that say where they lie all use the
 * first one's centre. */
static struct place centre_of(const struct stitching *job, int index)
{
    const struct grid *first = job->grids, *own = &job->grids[index];
    struct place middle = window_middle(first->window);
    return !(first->located || own->located) || !grids_match(first, own, &(struct error){0})
               ? window_middle(own->window)
               : (struct place){middle.column + first->window.left - own->window.left,
                                middle.row + first->window.top - own->window.top};
}

/* Among the stitch's pixels, which are the first map's own if that is not turned. */
static struct place stated_place(const struct stitching *job, int index)
{
    struct place origin = window_middle(job->grids[0].window);
    double pitch = job->grids[0].pixel_mm;
    return (struct place){origin.column + (job->rows[index].x_mm - job->rows[0].x_mm) / pitch,
                          origin.row - (job->rows[index].y_mm - job->rows[0].y_mm) / pitch};
}

static bool take_map(void *map, const struct analysis *analysis, struct error *err)
{
    return sub_aperture_take(map, analysis, err);
}

static bool take_maps(struct stitching *job, struct error *err)
{
    size_t floats = 0;
    for (int i = 0; i < job->stitch.count; i++) {
        struct place at = stated_place(job, i);
        floats += sub_aperture_floats(job->grids[i].window);
        if (fmax(fabs(at.column), fabs(at.row)) > 2 * FRAME_MAX_SIDE)
            return error_set(err, ERR_NO_OVERLAP,
                             "map %d lies %.3g pixels from the first, too far to overlap in one "
                             "stitch; check x_mm, y_mm and pixel_mm",
                             i + 1, hypot(at.column, at.row));
    }
    if (!held_take(&job->memory, derivation_loader(job->request)->compute, floats, false, err))
        return false;
    float *next = job->memory.floats;
    for (int i = 0; i < job->stitch.count; next += sub_aperture_floats(job->grids[i++].window)) {
        job->maps[i] = sub_aperture_at(job->grids[i], centre_of(job, i),
                                       job->grids[i].pixel_mm / job->grids[0].pixel_mm,
                                       job->rows[i].angle_deg, stated_place(job, i), next);
        if (!derivation_fit_map(job->request, job->rows[i].id, held_cost(&job->memory), take_map,
                                &job->maps[i], err))
            return error_in_map(job, i, err);
    }
    return true;
}

/* clang-format off */
/* With no window, only what was asked for. */
static json_t *summary_of(const struct stitching *job, const struct window *window)
{
    double pitch = job->grids[0].pixel_mm, widest_px = 0;
    json_t *maps = json_array();
    for (int i = 0; i < job->stitch.count; i++) {
        const struct row *row = &job->rows[i];
        const struct sub_aperture *map = &job->maps[i];
        widest_px = fmax(widest_px, sub_aperture_circle(map).radius);
        json_t *asked = json_pack("{ss s[oo] so}",
            "id", row->id,
            "stated_mm", json_finite(row->x_mm), json_finite(row->y_mm),
            "angle_deg", json_finite(row->angle_deg));
        maps = json_append(maps, !window ? asked : json_merge(asked, json_pack("{so so sb so}",
            "x_mm", json_finite(row->x_mm + map->found[MOVE_ACROSS] * pitch),
            "y_mm", json_finite(row->y_mm - map->found[MOVE_DOWN] * pitch),
            "refined", map->is_refined,
            "mismatch_nm", json_finite(map->mismatch_nm))));
    }
    json_t *asked = json_pack("{ss so}", "refine", refinement_names[job->refine], "maps", maps);
    struct place origin = window_middle(job->grids[0].window);
    return !window ? asked : json_merge(asked, json_pack("{s[oo] so so so so si}",
        "origin_mm", json_finite(job->rows[0].x_mm + (window->left - origin.column) * pitch),
                     json_finite(job->rows[0].y_mm - (window->top - origin.row) * pitch),
        "aperture_mm", json_finite(2 * widest_px * pitch),
        "mismatch_nm", json_finite(job->stitch.mismatch_nm),
        "blurred_mismatch_nm", json_finite(job->stitch.blurred_mismatch_nm),
        "uncertainty_nm", json_finite(job->stitch.uncertainty_nm),
        "rounds", job->stitch.rounds));
}
/* clang-format on */

/* What was cut from each map's aperture says nothing of the part's. NULL on failure. */
static struct buffer *write_frame(struct stitching *job, struct lane_task *task, struct error *err)
{
    struct warnings warnings = job->warnings;
    struct patch image;
    if (!stitch_solve(&job->stitch, task->ws, &warnings, err) ||
        !stitch_blend(&job->stitch, task->ws, &image, err))
        return NULL;
    struct frame frame = patch_frame(&image);
    struct map map = job->map;
    frame.offset_nm = job->maps[0].offset_nm;
    map.grid = (struct grid){{0, 0, frame.width, frame.height}, false, map.grid.pixel_mm, 1};
    map.history.reweighted = true;
    map.history.clear_aperture = map.history.clear_rectangle = 1;
    map.history.whole = (struct circle){0};
    return task->ws->image->fetch(task->ws, &frame, err) &&
                   arena_could_add(&task->arena, sizeof(float) * frame_size(&frame), err)
               ? derived_frame(
                     task->arena.pool,
                     &(struct derived_map){procedure_stitch.kind, summary_of(job, &image.window),
                                           map_with_frame(map, frame), .warnings = &warnings},
                     err)
               : NULL;
}

static struct buffer *derive(struct derivation_request *request, struct error *err)
{
    struct stitching *job = read_request(request, err);
    struct buffer *file = NULL;
    if (job && check_maps(job, err) && take_maps(job, err)) {
        struct lane_task task = derivation_task(request, held_cost(&job->memory));
        while (lane_task_next(&task, err))
            task.ok = (file = write_frame(job, &task, err));
        if (!task.ok) {
            buffer_release(file);
            file = NULL;
        }
    }
    stitching_free(job);
    return file;
}

static bool check(struct derivation_request *request, struct error *err)
{
    struct stitching *job = read_request(request, err);
    bool ok = job && check_maps(job, err);
    stitching_free(job);
    return ok;
}

static bool derived(json_t *summary, struct derivation_request *request)
{
    struct stitching *job = read_request(request, &(struct error){0});
    bool same = job && json_contains(summary, summary_of(job, NULL));
    stitching_free(job);
    return same;
}

const struct procedure procedure_stitch = {
    &measurement_job, "stitch", {"maps"}, OPTION_TABLE(own_options), check, derive, derived};
