/* The routes for a measurement's maps and curves. */
#include "daemon/archive.h"
#include "daemon/drawing.h"
#include "daemon/routes/handlers.h"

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

bool get_map(struct request *request, struct error *err)
{
    const struct map_options *options = &request->options.map;
    struct job *job = exports_check(options, err) ? reopen(request, err) : NULL;
    if (!job)
        return false;
    char name[FILE_NAME_SIZE];
    snprintf(name, sizeof name, "%s-%s", job->entry.id, views[options->view].name);
    struct drawn_map map = {.name = name};
    bool ok = drawing_map(job, options->view, &map, err);
    job_free(job);
    return ok && respond_with_map(request, map, err);
}

static bool get_curve(struct request *request, enum curve_kind kind, struct error *err)
{
    const struct curve_options *options = &request->options.curve;
    struct job *job = reopen(request, err);
    if (!job)
        return false;
    char name[FILE_NAME_SIZE];
    snprintf(name, sizeof name, "%s-%s", job->entry.id, strrchr(request->route->path, '/') + 1);
    struct curve *curve = drawing_curve(job, kind, options, err);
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
