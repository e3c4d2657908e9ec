#include "daemon/decoder/arrays.h"

#include "proto/base/encoding.h"
#include "proto/options/option.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

enum { LIST_SIZE = sizeof((struct arrays *)0)->others };

/* A list that is too long ends in dots. */
PRINTF_LIKE(2) static void append(char list[LIST_SIZE], const char *format, ...)
{
    char item[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item, sizeof item, format, arguments);
    va_end(arguments);
    size_t used = strlen(list);
    if (!strstr(list, "..."))
        stpcpy(stpcpy(list + used, used ? ", " : ""),
               used + strlen(item) + sizeof ", , ..." > LIST_SIZE ? "..." : item);
}

const char *arrays_flaw_of_logical(const struct arrays *arrays)
{
    return arrays->upload->options->unscaled ? NULL : "logical";
}

void arrays_pass_over(struct arrays *arrays, const char *name)
{
    char text[ARRAY_NAME_SIZE];
    snprintf(text, sizeof text, "%s", name);
    encoding_decode_string(text, sizeof text);
    append(arrays->others, "%s", text);
    struct slice last = slice_of(strrchr(text, '.') ? strrchr(text, '.') + 1 : text);
    if (!take_prefix(&last, "x") && !take_prefix(&last, "y") && strcasestr(last.at, "unit"))
        strcpy(arrays->unit_note, text);
}

bool arrays_add(struct arrays *arrays, const char *name, struct array array, int axes,
                const size_t *shape, struct array **added, struct error *err)
{
    /* Axes of length 1 do not change the order in memory. Of a stack, the longest two count. */
    size_t sides[2] = {1, 1};
    int long_axes = 0;
    bool empty = false;
    for (int i = 0; i < axes; i++) {
        empty |= shape[i] == 0;
        if (shape[i] <= 1)
            continue;
        size_t *side = &sides[long_axes < 2 ? long_axes : sides[1] < sides[0]];
        *side = shape[i] > *side ? shape[i] : *side;
        long_axes++;
    }
    *added = NULL;
    if (empty || (sides[0] < FRAME_MIN_SIDE && sides[1] < FRAME_MIN_SIDE)) {
        arrays_pass_over(arrays, name);
        return true;
    }
    if (arrays->count == MOST_ARRAYS)
        return error_set(err, ERR_TOO_LARGE,
                         "the file holds more than %d arrays; save the heights alone", MOST_ARRAYS);
    snprintf(array.name, sizeof array.name, "%s", name);
    encoding_decode_string(array.name, sizeof array.name);
    array.samples.height = (int)fmin((double)sides[0], INT_MAX);
    array.samples.width = (int)fmin((double)sides[1], INT_MAX);
    if (long_axes > 2 && !array.flaw)
        array.flaw = "of more than 2 dimensions";
    arrays->all[arrays->count] = array;
    *added = array.flaw ? NULL : &arrays->all[arrays->count];
    arrays->count++;
    return array.flaw || upload_check_size(arrays->upload,
                                           (double)sides[0] * (double)sides[1] *
                                               (double)sample_types[array.samples.type].size,
                                           err);
}

bool array_name(char name[ARRAY_NAME_SIZE], struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(name, ARRAY_NAME_SIZE, format, arguments);
    va_end(arguments);
    return length < ARRAY_NAME_SIZE ||
           error_set(err, ERR_TOO_LARGE,
                     "%.60s... lies too deep in structs or cells; save the heights alone", name);
}

struct unit_info array_unit(const struct array *array)
{
    const char *mark = strrchr(array->name, '_');
    return unit_spelt(slice_of(mark ? mark + 1 : ""));
}

/*
 * Arrays with a flaw count too: one may be the map or its mask, so its neighbour is no sure choice.
 */
static int find_maps(const struct arrays *arrays, bool with_pairs, const struct array **maps)
{
    int count = 0;
    for (const struct array *array = arrays->all; array < arrays->all + arrays->count; array++)
        if (min_int(array->samples.width, array->samples.height) >= FRAME_MIN_SIDE &&
            (with_pairs || !is_coordinate(arrays, array)))
            maps[count++] = array;
    return count;
}

static bool refuse_none(const struct arrays *arrays, struct error *err)
{
    char list[LIST_SIZE] = "";
    for (const struct array *array = arrays->all; array < arrays->all + arrays->count; array++)
        append(list, "%s (%d x %d)", array->name, array->samples.height, array->samples.width);
    if (*arrays->others)
        append(list, "%s", arrays->others);
    return error_set(err, ERR_BAD_SHAPE,
                     "the file holds no matrix of at least %d x %d numbers%s%s; save the heights "
                     "as one, or send a list of points as text",
                     FRAME_MIN_SIDE, FRAME_MIN_SIDE, *list ? ", only " : "", list);
}

static bool refuse_several(const struct array *const *maps, int count, struct error *err)
{
    char list[LIST_SIZE] = "";
    for (int i = 0; i < count; i++)
        append(list, maps[i]->flaw ? "image=%d for %s (%s)" : "image=%d for %s", i + 1,
               maps[i]->name, maps[i]->flaw);
    return error_set(err, ERR_AMBIGUOUS,
                     "the file holds %d matrices, and only one is used; choose the heights with %s",
                     count, list);
}

/*
 * Whether a name such as "z_um_filtered", "heightUm" or "z_inch" has a unit other than the default.
 */
static bool hints_at_unit(const char *name, int default_unit)
{
    for (const char *at = name, *end; *at; at = end) {
        for (end = at + 1; is_letter(*at) && is_letter(*end) && !(end[-1] >= 'a' && *end <= 'Z');)
            end++;
        struct slice word = {at, end};
        struct unit_info unit = unit_spelt(word);
        if (slice_among(word, "pm cm inch inches uin angstrom angstroms") ||
            (unit.name && end - at > 1 && unit.name != units[default_unit].name))
            return true;
    }
    return false;
}

/* A default must not stand in for a unit that the file gives in a way that is not read. */
static bool check_default_unit(const struct arrays *arrays, const struct array *map,
                               struct error *err)
{
    const struct input_options *options = arrays->upload->options;
    if (array_unit(map).name || options->unit != OPTION_UNSET ||
        options->default_unit == OPTION_UNSET || options->unscaled || options->recorded)
        return true;
    const char *hint =
        hints_at_unit(map->name, options->default_unit) ? map->name : arrays->unit_note;
    return !*hint ||
           error_set(
               err, ERR_AMBIGUOUS,
               "%s may give the unit of the heights; add unit, or end their name in it, as in z_nm",
               hint);
}

bool arrays_choose(const struct arrays *arrays, struct header *header, struct error *err)
{
    const struct array *maps[MOST_ARRAYS];
    int image = arrays->upload->options->image, count = find_maps(arrays, false, maps), chosen;
    if (count == 0 && (count = find_maps(arrays, true, maps)) == 0)
        return refuse_none(arrays, err);
    if (count > 1 && image == OPTION_UNSET)
        return refuse_several(maps, count, err);
    if (!format_choose_image(image, count, &chosen, err))
        return false;
    const struct array *map = maps[chosen];
    if (map->flaw)
        return error_set(err, ERR_NOT_HEIGHTS,
                         "the array %s is %s; save the heights as a full matrix of real numbers",
                         map->name, map->flaw);
    header->samples = map->samples;
    header->data = map->data;
    header->unit = array_unit(map);
    if (!format_check_shape(map->samples.width, map->samples.height, err))
        return false;
    /* A .mat file that is cut between two variables shows no other sign of it. */
    if (is_grid(map))
        return error_set(err, ERR_NOT_HEIGHTS,
                         "%s holds coordinates; the heights are another array, or were not saved, "
                         "or the file is truncated",
                         map->name);
    return check_default_unit(arrays, map, err) &&
           (is_coordinate(arrays, map) || coordinates_apply(arrays, header, err));
}
