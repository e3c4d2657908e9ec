#include "daemon/api/exports.h"

#include "daemon/api/service.h"
#include "proto/base/text.h"
#include "proto/measurement/csv.h"

#include <stdlib.h>

static void name_file(struct request *request, const char *name, const char *extension)
{
    char header[2 * PATH_SIZE];
    snprintf(header, sizeof header, "attachment; filename=\"%s.%s\"", name, extension);
    respond_header(request, "Content-Disposition", header);
}

static bool open_map(const struct drawn_map *drawn, struct export_map *map, struct error *err)
{
    struct header header = header_blank(format_npy.name);
    struct reader plain = {.options = &(struct input_options){0}};
    bool ok = format_npy.read(&plain, buffer_bytes(drawn->npy), &header, err);
    *map =
        (struct export_map){header.samples, header.data,         drawn->grid,  drawn->wavelength_nm,
                            drawn->view,    drawn->is_wavefront, drawn->centre};
    return ok;
}

static struct buffer *convert(struct pool *pool, const struct exporter *exporter,
                              const struct drawn_map *drawn, struct error *err)
{
    struct export_map map;
    if (!open_map(drawn, &map, err))
        return NULL;
    size_t most = EXPORT_SLACK + exporter->most_a_pixel * map.samples.width * map.samples.height;
    struct buffer *file = pool_take_beside(pool, most, pool_cost(drawn->npy->size), err);
    uint8_t *end = file ? exporter->write(&map, file->data, err) : NULL;
    if (!end) {
        buffer_release(file);
        return NULL;
    }
    file->size = (size_t)(end - file->data);
    return file;
}

bool exports_check(const struct map_options *options, struct error *err)
{
    const struct view_info *view = &views[options->shown.view];
    const struct picture_options *picture = &options->picture;
    if (options->format != EXPORT_PNG && (picture->size > 0 || picture->palette >= 0 ||
                                          picture->scale >= 0 || picture->range.count > 0))
        return error_set(err, ERR_BAD_OPTION, "size, palette, scale and range are for format=png");
    if (picture->range.count > 0 && picture->scale > SCALE_LINEAR)
        return error_set(err, ERR_BAD_OPTION,
                         "range makes a linear scale, so it cannot go with scale=%s",
                         scale_names[picture->scale]);
    if ((options->shown.tilt_fringes != 0 && options->shown.view != VIEW_FRINGES) ||
        (options->shown.extend_mm > 0 && options->shown.view != VIEW_REMOVAL))
        return error_set(err, ERR_BAD_OPTION,
                         "tilt_fringes is for view=fringes, and extend_mm for view=removal");
    if (view->derived && exporters[options->format].only_heights)
        return error_set(err, ERR_BAD_OPTION,
                         "a %s file holds heights, which view=%s is not; use npy, csv, fits or png",
                         exporters[options->format].name, view->name);
    return !view->derived || isnan(options->pixel_mm) ||
           error_set(err, ERR_BAD_OPTION,
                     "view=%s rests on the measurement's own pixel_mm; reanalyze to give another",
                     view->name);
}

/* Converts float64 heights to float32 in place, less the first valid one, which it returns. */
static double narrow(const struct export_map *map, float *pixels)
{
    double values[FRAME_MAX_SIDE], base = NAN;
    for (int row = 0; row < map->samples.height; row++) {
        export_row(map, row, values);
        for (int i = 0; i < map->samples.width; i++) {
            base = isnan(base) ? values[i] : base;
            *pixels++ =
                fabs(values[i] - base) < FRAME_NO_DATA_FROM ? (float)(values[i] - base) : NAN;
        }
    }
    return base;
}

bool exports_paint(const struct request *request, struct drawn_map drawn, struct picture *picture,
                   struct error *err)
{
    struct export_map map;
    picture->file = NULL;
    if (drawn.npy && open_map(&drawn, &map, err)) {
        float *pixels = (float *)(drawn.npy->data + (map.data - drawn.npy->data));
        struct frame frame = {pixels,
                              map.samples.width,
                              map.samples.height,
                              false,
                              NAN,
                              map.samples.type == SAMPLE_F64 ? narrow(&map, pixels) : 0,
                              1,
                              NULL};
        picture_paint(request->service->pool, pool_cost(drawn.npy->size),
                      &(struct workspace){.image = &cpu_image_ops}, &frame, drawn.grid.aspect,
                      &request->options.map.picture, picture, err);
    }
    buffer_release(drawn.npy);
    return picture->file != NULL;
}

void respond_with_picture(struct request *request, const struct picture *picture)
{
    respond_header(request, "Flatd-Levels", picture->levels);
    respond_buffer(request, exporters[EXPORT_PNG].media_type, picture->file);
}

bool respond_with_map(struct request *request, struct drawn_map map, struct error *err)
{
    const struct map_options *options = &request->options.map;
    const struct exporter *exporter = &exporters[options->format];
    struct buffer *file = map.npy;
    if (options->format == EXPORT_PNG) {
        struct picture picture;
        if (exports_paint(request, map, &picture, err))
            respond_with_picture(request, &picture);
        return picture.file != NULL;
    }
    if (!isnan(options->pixel_mm))
        map.grid.pixel_mm = options->pixel_mm;
    if (map.npy && exporter->write) {
        file = convert(request->service->pool, exporter, &map, err);
        buffer_release(map.npy);
    }
    if (!file)
        return false;
    name_file(request, map.name, exporter->extension);
    respond_buffer(request, exporter->media_type, file);
    return true;
}

bool respond_with_terms(struct request *request, json_t *terms, const char *name, struct error *err)
{
    struct text text;
    if (!terms || !text_open(&text))
        return error_no_memory(err);
    csv_print_terms(terms, text.out);
    name_file(request, name, "csv");
    respond_text(request, 200, CSV_TYPE, text_finish(&text));
    return true;
}

bool respond_with_curve(struct request *request, const struct curve *curve, enum map_view view,
                        const char *name, struct error *err)
{
    bool csv = request->options.curve.format == TABLE_CSV;
    char *text = curve_text(curve, view, csv);
    if (!text)
        return error_no_memory(err);
    /* It counts against the pool until the client has read it. */
    struct buffer *buffer = pool_adopt(request->service->pool, text, strlen(text), free, text, err);
    if (!buffer) {
        free(text);
        return false;
    }
    if (csv)
        name_file(request, name, "csv");
    respond_buffer(request, csv ? CSV_TYPE : JSON_TYPE, buffer);
    return true;
}
