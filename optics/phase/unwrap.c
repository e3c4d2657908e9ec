#include "optics/phase/unwrap.h"

#include "optics/base/cancel.h"

static bool alloc_plane(const struct workspace *ws, const struct unwrapping *job, uint32_t **plane,
                        struct error *err)
{
    size_t bytes = plane_words(job) * sizeof **plane;
    return (*plane = ws->image->alloc(ws, bytes, err)) &&
           ws->backend->phase->clear(ws, *plane, bytes, err);
}

static bool quantise(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    job->stride = job->wrapped.width + PLANE_MARGIN;
    if (!alloc_plane(ws, job, &job->phases, err))
        return false;
    ws->backend->phase->pass(ws, PASS_quantise, job);
    return true;
}

/* The image is allocated last, when what the forest needed has been freed. */
static bool follow_forest(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    if (!(job->links = ws->image->alloc(ws, plane_words(job) * sizeof *job->links, err)) ||
        !ws->backend->phase->link(ws, job, err) ||
        !image_alloc(ws, job->wrapped.width, job->wrapped.height, &job->unwrapped, err))
        return false;
    ws->backend->phase->pass(ws, PASS_snap, job);
    ws->image->free(ws, job->links);
    return true;
}

static bool count_breaks(const struct workspace *ws, const struct unwrapping *job, size_t *breaks,
                         struct error *err)
{
    struct phase_survey survey = {0};
    struct frame frame = patch_frame(&job->unwrapped);
    bool ok = ws->backend->phase->survey(ws, &frame, (float)job->fringe, &survey, err);
    *breaks = survey.breaks;
    return ok;
}

static bool make_guide(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    if (!alloc_plane(ws, job, &job->guide, err) || !alloc_plane(ws, job, &job->slopes, err) ||
        !alloc_plane(ws, job, &job->scratch, err))
        return false;
    for (int pass = PASS_steps; pass <= PASS_costs && !cancelled(); pass++)
        ws->backend->phase->pass(ws, pass, job);
    ws->image->free(ws, job->guide);
    ws->image->free(ws, job->slopes);
    ws->image->free(ws, job->scratch);
    job->has_costs = true;
    return cancel_check(err);
}

/* A clean frame is its own guide, and any path through it gives the same turns. */
bool unwrap_frame(const struct workspace *ws, const struct frame *wrapped, double fringe,
                  struct patch *unwrapped, size_t *breaks, struct error *err)
{
    struct unwrapping job = {*wrapped, .fringe = fringe};
    if (!quantise(ws, &job, err) || !follow_forest(ws, &job, err) ||
        !count_breaks(ws, &job, breaks, err))
        return false;
    if (*breaks > 0) {
        image_free(ws, &job.unwrapped);
        if (!make_guide(ws, &job, err) || !follow_forest(ws, &job, err) ||
            !count_breaks(ws, &job, breaks, err))
            return false;
    }
    ws->image->free(ws, job.phases);
    *unwrapped = job.unwrapped;
    return true;
}

bool unwrap_by_doubt(const struct workspace *ws, const struct patch *turns,
                     const struct patch *doubts, struct patch *unwrapped, struct error *err)
{
    struct unwrapping job = {patch_frame(turns), 1, .has_costs = true, .doubts = doubts->pixels};
    if (!quantise(ws, &job, err))
        return false;
    ws->backend->phase->pass(ws, PASS_weigh, &job);
    if (!follow_forest(ws, &job, err))
        return false;
    ws->image->free(ws, job.phases);
    *unwrapped = job.unwrapped;
    return true;
}
