/* The routes for a measurement's maps and curves. */
#include "daemon/api/routes/handlers.h"
#include "daemon/maps/render.h"
#include "daemon/store/archive.h"

#include <stdlib.h>

enum { FILE_NAME_SIZE = ID_SIZE + 32 };

/* Only the upload is held. The same frame and options give the same bits, so it is fitted again. */
static struct job *reopen(const struct request *request, struct error *err)
{
    struct job *job = job_new(request->service, err);
    struct buffer *upload = NULL;
    bool ok = job && archive_find_finished(request->service, request->name, &job->entry, err) &&
              archive_check_done(&job->entry, err) &&
              (upload = archive_frame(request->service, &job->entry, err)) &&
              job_reopen(job, upload, err);
    buffer_release(upload);
    if (!ok)
        job_free(job);
    return ok ? job : NULL;
}

static bool draw(const struct request *request, struct drawn_map *map, struct error *err)
{
    struct job *job = reopen(request, err);
    bool ok = job && render_map(job, request->options.map.view, map, err);
    job_free(job);
    return ok;
}

static bool paint(const struct request *request, struct picture *picture, struct error *err)
{
    struct drawn_map map = {0};
    if (request->options.map.view >= VIEWS_DRAWN)
        return draw(request, &map, err) && exports_paint(request, map, picture, err);
    struct job *job = reopen(request, err);
    bool ok = job && render_picture(job, &request->options.map, picture, err);
    job_free(job);
    return ok;
}

/* In place of a frame that has gone, as *err says. That stands if there is no small map either. */
static bool get_small_picture(struct request *request, long long seq, struct error *err)
{
    const struct map_options *options = &request->options.map;
    struct picture picture;
    if (options->view != VIEW_SURFACE ||
        !small_map_paint(request->service, seq, options->picture, &picture, err) || !picture.file)
        return false;
    respond_header(request, "Flatd-Small-Map", "true");
    respond_with_picture(request, &picture);
    return true;
}

/* One that has been drawn is served even if its frame has gone, but not once it is deleted. */
static bool get_picture(struct request *request, struct error *err)
{
    struct entry entry = {0};
    bool ok = archive_find_finished(request->service, request->name, &entry, err);
    long long seq = entry.seq;
    entry_clear(&entry);
    if (!ok)
        return false;
    struct picture_claim claim;
    struct picture picture;
    pictures_claim(request, &claim, &picture);
    bool is_new = !picture.file;
    ok = !is_new || paint(request, &picture, err);
    pictures_release(request->service, &claim, is_new ? &picture : NULL);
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
    snprintf(name, sizeof name, "%.*s-%s", ID_SIZE, request->name, views[options->view].name);
    struct drawn_map map = {.name = name};
    return draw(request, &map, err) && respond_with_map(request, map, err);
}

static bool get_curve(struct request *request, enum curve_kind kind, struct error *err)
{
    const struct curve_options *options = &request->options.curve;
    struct job *job = reopen(request, err);
    if (!job)
        return false;
    char name[FILE_NAME_SIZE];
    snprintf(name, sizeof name, "%s-%s", job->entry.id, strrchr(request->route->path, '/') + 1);
    struct curve *curve = render_curve(job, kind, options, err);
    job_free(job);
    bool ok = curve && respond_with_curve(request, curve,
                                          kind == CURVE_PSD ? VIEW_PSD : options->view, name, err);
    free(curve);
    return ok;
}

bool get_profile(struct request *request, struct error *err)
{
    const struct curve_options *options = &request->options.curve;
    return options->from.count == options->to.count
               ? get_curve(request, CURVE_PROFILE, err)
               : error_set(err, ERR_BAD_OPTION, "give both from and to, or neither");
}

bool get_histogram(struct request *request, struct error *err)
{
    return get_curve(request, CURVE_HISTOGRAM, err);
}

bool get_psd(struct request *request, struct error *err)
{
    return get_curve(request, CURVE_PSD, err);
}
