#include "optics/phase/unwrap.h"

#include "optics/base/cancel.h"

static bool alloc_plane(const struct workspace *ws, const struct unwrapping *job, uint32_t **plane,
                        struct error *err)
{
    size_t bytes = plane_words(job) * sizeof **plane;
    return (*plane = ws->image->alloc(ws, bytes, err)) &&
           ws->backend->phase->clear(ws, *plane, bytes, err);
}

/* The image is allocated last, when what the forest needed has been freed. */
static bool follow_guide(const struct workspace *ws, struct unwrapping *job, size_t *breaks,
                         struct error *err)
{
    const struct phase_ops *ops = ws->backend->phase;
    struct phase_survey survey;
    if (!(job->links = ws->image->alloc(ws, plane_words(job) * sizeof *job->links, err)) ||
        !ops->link(ws, job, err))
        return false;
    if (job->edges)
        ws->image->free(ws, job->edges);
    if (!image_alloc(ws, job->wrapped.width, job->wrapped.height, &job->unwrapped, err))
        return false;
    ops->pass(ws, PASS_snap, job);
    ws->image->free(ws, job->links);
    struct frame frame = patch_frame(&job->unwrapped);
    if (!ops->survey(ws, &frame, (float)job->fringe, &survey, err))
        return false;
    *breaks = survey.breaks;
    return true;
}

static bool make_guide(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    if (!alloc_plane(ws, job, &job->guide, err) || !alloc_plane(ws, job, &job->edges, err) ||
        !alloc_plane(ws, job, &job->scratch, err))
        return false;
    for (int pass = PASS_quantise + 1; pass < PASS_snap && !cancelled(); pass++)
        ws->backend->phase->pass(ws, pass, job);
    ws->image->free(ws, job->scratch);
    return cancel_check(err);
}

/* A clean frame is its own guide, and any path through it gives the same turns. */
bool unwrap_frame(const struct workspace *ws, const struct frame *wrapped, double fringe,
                  struct patch *unwrapped, size_t *breaks, struct error *err)
{
    struct unwrapping job = {*wrapped, fringe, .stride = wrapped->width + PLANE_MARGIN};
    if (!alloc_plane(ws, &job, &job.raw, err))
        return false;
    ws->backend->phase->pass(ws, PASS_quantise, &job);
    job.guide = job.raw;
    if (!follow_guide(ws, &job, breaks, err))
        return false;
    if (*breaks > 0) {
        image_free(ws, &job.unwrapped);
        if (!make_guide(ws, &job, err) || !follow_guide(ws, &job, breaks, err))
            return false;
        ws->image->free(ws, job.guide);
    }
    ws->image->free(ws, job.raw);
    *unwrapped = job.unwrapped;
    return true;
}
