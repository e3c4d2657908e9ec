/* The routes that fit a held frame again: for its maps, its curves, and a match. */
#include "daemon/api/exports.h"
#include "daemon/api/routes/handlers.h"
#include "daemon/maps/small_map.h"

#include "daemon/maps/match.h"
#include <stdlib.h>

enum { FILE_NAME_SIZE = ID_SIZE + 32 };

/* Draws into *map, or straight into *picture if one is given. */
static bool draw(const struct request *request, struct drawn_map *map, struct picture *picture,
                 struct error *err)
{
    const struct map_options *options = &request->options.map;
    struct measurement *measurement =
        measurement_load(&request->service->loader, request->name, err);
    bool ok = measurement && (picture ? render_picture(measurement, options, picture, err)
                                      : render_map(measurement, options->shown, map, err));
    measurement_free(measurement);
    return ok;
}

static bool paint(const struct request *request, struct picture *picture, struct error *err)
{
    struct drawn_map map = {0};
    if (request->options.map.shown.view >= VIEWS_DRAWN)
        return draw(request, &map, NULL, err) && exports_paint(request, map, picture, err);
    return draw(request, NULL, picture, err);
}

/* Answers from the small map when the frame has gone. With no small map, *err stays as it is. */
static bool get_small_picture(struct request *request, long long seq, struct error *err)
{
    const struct map_options *options = &request->options.map;
    struct picture picture;
    if (options->shown.view != VIEW_SURFACE ||
        !small_map_paint(&request->service->loader, seq, options->picture, &picture, err) ||
        !picture.file)
        return false;
    respond_header(request, "Flatd-Small-Map", "true");
    respond_with_picture(request, &picture);
    return true;
}

/* A cached picture is served even if its frame has gone, but not once its result is deleted. */
static bool get_picture(struct request *request, struct error *err)
{
    struct entry entry = {0};
    bool ok = archive_find_finished(&request->service->archive, request->name, &entry, err);
    long long seq = entry.seq;
    entry_clear(&entry);
    if (!ok)
        return false;
    struct picture_lock lock = {0};
    struct picture picture;
    pictures_find(request, &lock, &picture);
    bool is_new = !picture.file;
    ok = !is_new || paint(request, &picture, err);
    pictures_release(request->service, &lock, is_new ? &picture : NULL);
    if (ok)
        respond_with_picture(request, &picture);
    return ok || (err->code == ERR_FRAME_GONE && get_small_picture(request, seq, err));
}

bool get_map(struct request *request, struct error *err)
{
    const struct map_options *options = &request->options.map;
    if (!exports_check(options, err))
        return false;
    if (options->format == EXPORT_PNG)
        return get_picture(request, err);
    char name[FILE_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s-%s", ID_SIZE, request->name, views[options->shown.view].name);
    struct drawn_map map = {.name = name};
    return draw(request, &map, NULL, err) && respond_with_map(request, map, err);
}

bool get_curve(struct request *request, struct error *err)
{
    const struct curve_options *options = &request->options.curve;
    enum curve_kind kind = request->route->kind;
    if (options->from.count != options->to.count)
        return error_set(err, ERR_BAD_OPTION, "give both from and to, or neither");
    struct measurement *measurement =
        measurement_load(&request->service->loader, request->name, err);

    char name[FILE_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s-%s", ID_SIZE, request->name,
             strrchr(request->route->path, '/') + 1);
    struct curve *curve = measurement ? render_curve(measurement, kind, options, err) : NULL;
    measurement_free(measurement);
    bool ok = curve && respond_with_curve(request, curve,
                                          kind == CURVE_PSD   ? VIEW_PSD
                                          : kind == CURVE_MTF ? VIEW_MTF
                                                              : options->view,
                                          name, err);
    free(curve);
    return ok;
}

bool post_match(struct request *request, struct error *err)
{
    struct measurement *measurement =
        measurement_load(&request->service->loader, request->name, err);
    json_t *answer =
        measurement ? match_table(measurement, buffer_bytes(request->body), err) : NULL;
    measurement_free(measurement);
    return answer && respond_object(request, answer);
}
