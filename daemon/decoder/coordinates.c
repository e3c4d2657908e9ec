/* Which way a matrix lies, and how large its pixels are, by the x and y arrays beside it. */
#include "daemon/decoder/arrays.h"

#include "proto/formats/scale.h"
#include "proto/options/option.h"

#include <ctype.h>

/* Rounding may leave a coordinate this share of a step from its place. */
#define MOST_STRAY 0.1

/* A field that is wider is likelier to be in another unit, or normalised, than in metres. */
#define WIDEST_FIELD_M 0.95

struct ruler {
    double first, step, span;
    double doubt; /* a share of the step */
};

struct layout {
    const struct array *named; /* its x array */
    struct ruler x, y;
    bool swapped; /* x runs down the stored rows, as from ndgrid */
};

/* As x and y, XX and YY, x_mm and y_mm, or gridX and gridY; within one struct. */
static bool is_pair(const struct array *x, const struct array *y)
{
    const char *a = x->name, *b = y->name, *dot = strrchr(a, '.');
    size_t start = dot ? dot + 1 - a : 0, changes = 0;
    for (size_t i = 0; a[i] || b[i]; i++) {
        bool changed = i >= start && tolower(a[i]) == 'x' && b[i] == a[i] + 1;
        if (a[i] != b[i] && !changed)
            return false;
        changes += changed;
    }
    return changes > 0 && !x->flaw && !y->flaw;
}

bool is_coordinate(const struct arrays *arrays, const struct array *array)
{
    for (const struct array *other = arrays->all; other < arrays->all + arrays->count; other++)
        if (is_pair(array, other) || is_pair(other, array))
            return true;
    return false;
}

/* Whether it has a value for each of the map's pixels, or for each step across it or down it. */
static bool fits(const struct samples *own, const struct samples *map, bool across)
{
    return own->width == 1 ? own->height == (across ? map->width : map->height)
                           : own->width == map->width && own->height == map->height;
}

/* The least and the greatest value at each step. NaN is no value, as outside a round part. */
VECTORISED static void find_ranges(const struct array *array, bool across, double *restrict least,
                                   double *restrict most)
{
    const struct samples *samples = &array->samples;
    const struct sample_info *type = &sample_types[samples->type];
    bool by_columns = samples->by_columns || samples->width == 1,
         along_lines = samples->width == 1 || across != by_columns;
    size_t length = by_columns ? samples->height : samples->width,
           lines = by_columns ? samples->width : samples->height;
    double values[FRAME_MAX_SIDE];
    for (size_t i = 0; i < (along_lines ? length : lines); i++)
        least[i] = INFINITY, most[i] = -INFINITY;
    for (size_t line = 0; line < lines; line++) {
        type->read(array->data + line * length * type->size, (int)length, samples->big_endian,
                   values);
        for (size_t i = 0; i < length; i++) {
            size_t step = along_lines ? i : line;
            least[step] = values[i] < least[step] ? values[i] : least[step];
            most[step] = values[i] > most[step] ? values[i] : most[step];
        }
    }
}

/* False unless it goes in even steps that way, and stays as it is the other way. */
static bool find_ruler(const struct array *array, const struct samples *map, bool across,
                       struct ruler *ruler)
{
    static double least[FRAME_MAX_SIDE], most[FRAME_MAX_SIDE];
    int steps = (across ? map->width : map->height) - 1, first = 0, last = steps;
    find_ranges(array, across, least, most);
    while (first < last && least[first] > most[first])
        first++;
    while (first < last && least[last] > most[last])
        last--;
    double start = (least[first] + most[first]) / 2, rise = (least[last] + most[last]) / 2 - start,
           step = rise / (last - first), stray = 0;
    for (int i = first; i <= last; i++) {
        double place = start + (i - first) * step;
        stray = fmax(stray, fmax(most[i] - place, place - least[i]));
    }
    *ruler = (struct ruler){start - first * step, step, fabs(step) * steps,
                            2 * stray / fabs(rise) + 1e-6};
    return isfinite(step) && stray < MOST_STRAY * fabs(step);
}

bool is_grid(const struct array *array)
{
    struct ruler ruler;
    return strpbrk(array->name, "xXyY") && (find_ruler(array, &array->samples, true, &ruler) ||
                                            find_ruler(array, &array->samples, false, &ruler));
}

/* Vectors beside a square map fit it either way, so the way that was asked for is tried first. */
static bool find_layout(const struct array *x, const struct array *y, const struct samples *map,
                        bool swapped, struct layout *layout, bool *fitted)
{
    for (int tries = 0; tries < 2; tries++, swapped = !swapped) {
        if (!fits(&x->samples, map, !swapped) || !fits(&y->samples, map, swapped))
            continue;
        *fitted = true;
        *layout = (struct layout){x, .swapped = swapped};
        if (find_ruler(x, map, !swapped, &layout->x) && find_ruler(y, map, swapped, &layout->y))
            return true;
    }
    return false;
}

static bool counts_pixels(const struct layout *layout, struct ruler ruler)
{
    return fabs(ruler.step) == 1 && ruler.first == floor(ruler.first) &&
           !array_unit(layout->named).name;
}

static double aspect_in(const struct layout *layout)
{
    double aspect = fabs(layout->y.step / layout->x.step);
    return fabs(aspect - 1) <= layout->x.doubt + layout->y.doubt ? 1 : aspect;
}

/*
 * Coordinates seldom share the heights' unit: x in mm goes with z in nm. So they give a size only
 * if their name has the unit, or if the heights are in metres, as in a file that is all in SI.
 */
static double pixel_mm_in(const struct layout *layout, const struct header *header,
                          const struct input_options *options)
{
    struct unit_info own = array_unit(layout->named), metre = units[UNIT_M];
    int given = options->unit == OPTION_UNSET ? options->default_unit : options->unit;
    bool in_metres = header->unit.name ? header->unit.factor == metre.factor : given == UNIT_M;
    if (!own.name && in_metres && fmax(layout->x.span, layout->y.span) < WIDEST_FIELD_M)
        own = metre;
    return own.name && !own.times_wavelength
               ? fabs(layout->x.step) * own.factor / units[UNIT_MM].factor
               : NAN;
}

/* A file often has both vectors and the grids that were made of them, or grids in two units. */
static bool take_layout(const struct layout *layout, struct layout *kept, struct header *header,
                        const struct input_options *options, struct error *err)
{
    double pixel_mm = pixel_mm_in(layout, header, options);
    if (!kept->named) {
        *kept = *layout;
        header->pixel_mm = pixel_mm;
        return true;
    }
    if (isnan(header->pixel_mm) && array_unit(layout->named).name)
        header->pixel_mm = pixel_mm;
    return (layout->swapped == kept->swapped && layout->x.step * kept->x.step > 0 &&
            layout->y.step * kept->y.step > 0 &&
            settings_agree(aspect_in(layout), aspect_in(kept)) &&
            (isnan(pixel_mm + header->pixel_mm) || settings_agree(pixel_mm, header->pixel_mm))) ||
           error_set(err, ERR_AMBIGUOUS,
                     "the coordinates %s and %s disagree; save the heights with one pair",
                     kept->named->name, layout->named->name);
}

/* Leaves *kept blank if no pair has the map's size. Grids go first, since they show which way. */
static bool scan_pairs(const struct arrays *arrays, struct header *header, struct layout *kept,
                       struct error *err)
{
    const struct input_options *options = arrays->upload->options;
    const struct array *end = arrays->all + arrays->count, *uneven[2] = {0};
    for (int vectors = 0; vectors < 2; vectors++)
        for (const struct array *x = arrays->all; x < end; x++)
            for (const struct array *y = arrays->all; y < end; y++) {
                struct layout layout;
                bool fitted = false,
                     swapped = kept->named ? kept->swapped : options->axes == AXES_SWAPPED;
                if ((x->samples.width == 1) != vectors || !is_pair(x, y))
                    continue;
                if (find_layout(x, y, &header->samples, swapped, &layout, &fitted)) {
                    if (!take_layout(&layout, kept, header, options, err))
                        return false;
                } else if (fitted) {
                    uneven[0] = x, uneven[1] = y;
                }
            }
    return kept->named || !uneven[0] ||
           error_set(err, ERR_AMBIGUOUS,
                     "%s and %s are not an even grid along the rows and columns; send the points "
                     "as text, or save the heights alone if those are not their coordinates",
                     uneven[0]->name, uneven[1]->name);
}

static bool check_layout(const struct layout *layout, const struct input_options *options,
                         struct error *err)
{
    double span = layout->x.span;
    bool normalised = settings_agree(span, layout->y.span) && !array_unit(layout->named).name &&
                      (settings_agree(span, 1) || settings_agree(span, 2));
    if (options->axes == AXES_SWAPPED && !layout->swapped)
        return error_set(err, ERR_BAD_OPTION, "axes=swapped contradicts %s, which runs along rows",
                         layout->named->name);
    if (normalised && aspect_in(layout) != 1 && isnan(options->pixel_aspect))
        return error_set(err, ERR_AMBIGUOUS,
                         "x and y both span %g over an oblong matrix, so they may not show its "
                         "shape; add pixel_aspect=%.6g if they do, or pixel_aspect=1",
                         span, aspect_in(layout));
    return options->origin != OPTION_UNSET || !counts_pixels(layout, layout->y) ||
           layout->y.step < 0 || layout->y.first < 0 ||
           error_set(err, ERR_AMBIGUOUS,
                     "y seems to count pixels, which may run down the picture or up it; add "
                     "origin=top if its least value is at the top, or origin=bottom");
}

/* Vectors under other names, as from savez(file, x, y, z), may show that y rises down the rows. */
static bool check_unpaired(const struct arrays *arrays, const struct samples *map,
                           struct error *err)
{
    const struct array *end = arrays->all + arrays->count;
    for (const struct array *x = arrays->all; x < end; x++)
        for (const struct array *y = arrays->all; y < end; y++) {
            struct layout layout;
            if (x != y && !x->flaw && !y->flaw && x->samples.width == 1 && y->samples.width == 1 &&
                find_layout(x, y, map, false, &layout, &(bool){0}))
                return error_set(
                    err, ERR_AMBIGUOUS,
                    "%s and %s look like coordinates; name them x and y, or add origin=top "
                    "or origin=bottom to read the heights without them",
                    x->name, y->name);
        }
    return true;
}

bool coordinates_apply(const struct arrays *arrays, struct header *header, struct error *err)
{
    const struct input_options *options = arrays->upload->options;
    struct layout layout = {.swapped = options->axes == AXES_SWAPPED};
    if (!scan_pairs(arrays, header, &layout, err) ||
        (layout.named && !check_layout(&layout, options, err)))
        return false;
    if (!layout.named && options->origin == OPTION_UNSET && !options->recorded &&
        !check_unpaired(arrays, &header->samples, err))
        return false;
    if (layout.swapped)
        header_transpose(header);
    if (layout.named)
        header->pixel_aspect = aspect_in(&layout);
    header->bottom_up = layout.y.step > 0;
    if (options->axes == AXES_PLAIN || (options->axes != AXES_MIRRORED && layout.x.step >= 0))
        return true;
    header->axes = AXES_MIRRORED;
    return upload_mirror(arrays->upload, header, err);
}
