/* POST /v1/combinations: a weighted sum of measurements. Only the sum comes back from the back end.
 */
#include "daemon/jobs/runner.h"
#include "daemon/maps/input_map.h"
#include "optics/combine/sum.h"

#include <stdlib.h>
#include <string.h>

/* The sum is in float32, and the rounding of more maps could pass PRECISION_PROMISE. */
enum { MOST_MAPS = 64 };

/* Interpolation, and circles that do not quite agree, cost a rim of up to this width. */
#define RIM_PX 2
#define MOST_OF_THE_PART 0.95

struct row {
    char id[ID_SIZE];
    struct addend addend;
};

static const char *const alignments[] = {"camera"};

/* clang-format off */
static const struct option_def own_options[] = {{"align", &option_keyword, 0, "camera", KEYWORDS(alignments)}};
static const struct option_def row_options[] = {
    {"id", &option_text, offsetof(struct row, id), .max = ID_SIZE - 1},
    {"weight", &option_number, offsetof(struct row, addend.weight), "1", .min = -1e6, .max = 1e6},
    {"rotate_deg", &option_number, offsetof(struct row, addend.rotate_deg), "0", .min = -360, .max = 360},
    {"flip", &option_flags, offsetof(struct row, addend.flip), NULL, KEYWORDS(flip_names)},
};
/* clang-format on */
static const struct option_table own_table = OPTION_TABLE(own_options),
                                 row_table = OPTION_TABLE(row_options);

struct combining {
    struct loader *loader;
    int count, align;
    struct row rows[MOST_MAPS];
    struct input_map first;
    struct map map;  /* what is known of the sum */
    double reach_px; /* from the centre of the first map's circle, within that of every map */
    struct warnings warnings;
    struct sum sum;
    struct buffer *memory; /* of the sum, on a back end with none of its own */
};

static bool read_request(const struct derivation_request *request, struct combining *combining,
                         struct error *err)
{
    size_t count = json_array_size(request->inputs);
    if (count == 0)
        return error_set(
            err, ERR_BAD_REQUEST,
            "maps must be a list of one or more {\"id\", \"weight\", \"rotate_deg\", \"flip\"}");
    if (count > MOST_MAPS)
        return error_set(err, ERR_TOO_LARGE,
                         "there are %zu maps; the limit is %d, so sum them in groups", count,
                         MOST_MAPS);
    for (struct row *row = combining->rows; combining->count < (int)count;
         combining->count++, row++)
        if (!options_parse_json(&row_table, json_array_get(request->inputs, combining->count), row,
                                err) ||
            (!*row->id && !error_set(err, ERR_BAD_REQUEST, "it needs an id")))
            return error_prefix(err, "map %d", combining->count + 1);
    return options_parse(&own_table, &request->options, &combining->align, err);
}

/* Nothing is fitted to align by the camera, so there is no residual. */
static json_t *summary_of(const struct combining *combining)
{
    json_t *maps = json_array();
    for (int i = 0; i < combining->count; i++)
        maps = json_append(maps, options_to_json(&row_table, &combining->rows[i]));
    return json_pack("{so ss sn}", "maps", maps, "align", alignments[combining->align],
                     "residual_px");
}

/* Takes in what one more map means for the sum's history, and doubts one that is unlike the first.
 */
static void take_in(struct combining *combining, const struct input_map *input,
                    const struct row *row)
{
    const struct input_map *first = &combining->first;
    const struct map_history *own = &input->map.history;
    struct map_history *all = &combining->map.history;
    struct meaning *meaning = &combining->map.meaning;
    if (!warning_raised(&combining->warnings, WARN_TREATED_DIFFERENTLY))
        input_maps_compare(&first->map, "the first map", &input->map, row->id,
                           &combining->warnings);
    if (!warning_raised(&combining->warnings, WARN_TREATED_DIFFERENTLY) &&
        own->referenced != first->map.history.referenced)
        warning_add(&combining->warnings, WARN_TREATED_DIFFERENTLY,
                    "only one of %s and the first map has reference, so the sum holds the "
                    "reference's error; give it to all or to none",
                    row->id);
    if (isnan(input->map.grid.pixel_mm) != isnan(first->map.grid.pixel_mm) &&
        !warning_raised(&combining->warnings, WARN_PIXEL_SIZE_UNMATCHED))
        warning_add(&combining->warnings, WARN_PIXEL_SIZE_UNMATCHED,
                    "only one of %s and the first map has a pixel size", row->id);
    all->referenced |= own->referenced;
    all->subtracted |= own->subtracted;
    all->thresholded |= own->thresholded;
    all->reweighted |=
        own->reweighted || row->addend.flip || fmod(row->addend.rotate_deg, 360) != 0;
    if (!(fabs(input->map.meaning.wavelength_nm / meaning->wavelength_nm - 1) < 1e-4))
        meaning->wavelength_nm = NAN;
    struct circle a = first->footprint.circle, b = input->footprint.circle;
    double apart = hypot(b.cx - a.cx, (b.cy - a.cy) * a.aspect);
    combining->reach_px = fmin(combining->reach_px, b.radius - apart);
    /* The trim of a wider map counts only as far as it reaches into the first's part all round. */
    double spare = own->whole.radius + apart - first->map.history.whole.radius;
    all->trim = max_int(all->trim, own->trim - (int)lround(fmax(spare, 0)));
}

/* Refuses what it can without a frame. */
static bool check_map(struct combining *combining, int index, struct error *err)
{
    struct entry entry = {0};
    struct input_map input;
    bool ok = input_map_find(combining->loader, combining->rows[index].id, &entry, err) &&
              input_map_describe(&entry, &input, &combining->warnings, err);
    entry_clear(&entry);
    if (ok && index == 0) {
        combining->first = input;
        combining->map = input.map;
        combining->reach_px = INFINITY;
    }
    if (!ok || !input_maps_match(&combining->first.map, &input.map, false, err))
        return false;
    take_in(combining, &input, &combining->rows[index]);
    return true;
}

static bool add_map(struct combining *combining, int index, struct error *err)
{
    const struct row *row = &combining->rows[index];
    struct measurement *measurement = measurement_load(combining->loader, row->id, err);
    if (!measurement)
        return false;
    struct lane_task task = measurement_task(measurement);
    struct analysis analysis;
    task.arena.beside += pool_cost(buffer_bytes(combining->memory).size);
    while (lane_task_next(&task, err))
        task.ok = measurement_fit(measurement, &task, &analysis, err) &&
                  sum_add(&combining->sum, &analysis, row->addend, err);
    measurement_free(measurement);
    return task.ok;
}

static bool each_map(struct combining *combining,
                     bool (*act)(struct combining *, int, struct error *), struct error *err)
{
    for (int i = 0; i < combining->count; i++)
        if (!act(combining, i, err))
            return error_prefix(err, "map %d (%s)", i + 1, combining->rows[i].id);
    return true;
}

/* The sum has data only where every map has, and so may speak for less than the first map's part.
 */
static bool check_cover(struct combining *combining, const struct frame *frame, struct error *err)
{
    const struct input_map *first = &combining->first;
    double radius = first->footprint.circle.radius,
           rim = RIM_PX + combining->map.history.trim - first->map.history.trim;
    size_t pixels = 0;
    for (size_t i = 0; i < frame_size(frame); i++)
        pixels += !isnan(frame->pixels[i]);
    double share = (double)pixels / (double)first->footprint.pixels;
    if (share < MOST_OF_THE_PART * pow(fmax(1 - rim / radius, 0), 2) ||
        combining->reach_px < radius - rim)
        warning_add(&combining->warnings, WARN_PART_LEFT_OUT,
                    "the other maps lack %.3g%% of the first map's part", 100 * (1 - share));
    return pixels > 0 ||
           error_set(err, ERR_NO_OVERLAP,
                     "the maps have no pixel in common; check offset_px, rotate_deg and flip");
}

static struct buffer *write_frame(struct combining *combining, struct error *err)
{
    struct lane_task task = system_task(combining->loader->compute);
    struct buffer *file = NULL;
    task.arena.beside = pool_cost(buffer_bytes(combining->memory).size);
    while (lane_task_next(&task, err)) {
        struct frame frame = patch_frame(&combining->sum.heights);
        frame.offset_nm = combining->sum.offset_nm;
        task.ok = task.ws->image->fetch(task.ws, &frame, err) &&
                  check_cover(combining, &frame, err) &&
                  arena_could_add(&task.arena, sizeof(float) * frame_size(&frame), err) &&
                  (file = derived_frame(task.arena.pool,
                                        &(struct derived_map){"combination", summary_of(combining),
                                                              map_with_frame(combining->map, frame),
                                                              .warnings = &combining->warnings},
                                        err));
    }
    if (!task.ok)
        buffer_release(file);
    return task.ok ? file : NULL;
}

static struct buffer *combine(struct combining *combining, struct error *err)
{
    struct backend *backend = combining->loader->compute->backend;
    struct patch *heights = &combining->sum.heights;
    double weights = 0;
    for (int i = 0; i < combining->count; i++)
        weights += combining->rows[i].addend.weight;
    combining->map.history.reweighted |= fabs(weights - 1) > 1e-3;
    heights->window = combining->map.grid.window;
    size_t bytes = sizeof(float) * window_size(heights->window);
    if (backend->alloc)
        heights->pixels = backend->alloc(backend, bytes, err);
    else if ((combining->memory = pool_take(combining->loader->pool, bytes, err)))
        heights->pixels = memset(combining->memory->data, 0, bytes);
    struct buffer *file =
        heights->pixels && each_map(combining, add_map, err) ? write_frame(combining, err) : NULL;
    if (backend->alloc && heights->pixels)
        backend->free(backend, heights->pixels);
    else if (!heights->pixels && err->code == ERR_BACKEND_LOST)
        compute_lose_backend(combining->loader->compute, err);
    buffer_release(combining->memory);
    return file;
}

static struct buffer *derive(struct loader *loader, const struct derivation_request *request,
                             struct error *err)
{
    struct combining *combining = alloc_zeroed(sizeof *combining, err);
    if (!combining)
        return NULL;
    combining->loader = loader;
    struct buffer *file =
        read_request(request, combining, err) && each_map(combining, check_map, err)
            ? combine(combining, err)
            : NULL;
    free(combining);
    return file;
}

static bool derived(json_t *result, const struct derivation_request *request)
{
    struct combining *combining = calloc(1, sizeof *combining);
    json_t *asked = combining && read_request(request, combining, &(struct error){0})
                        ? summary_of(combining)
                        : NULL,
           *made = json_object_get(result, "combination");
    json_object_del(made, "treatment");
    bool same = json_equal(asked, made);
    json_decref(asked);
    free(combining);
    return same;
}

const struct procedure procedure_combine = {&measurement_job, "maps", OPTION_TABLE(own_options),
                                            derive, derived};
