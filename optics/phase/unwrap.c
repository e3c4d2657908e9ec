#include "optics/phase/unwrap.h"

#include "optics/base/cancel.h"

/* Everything here is one plane or two in size, so that what is freed serves the next stage. */
static bool alloc_planes(const struct workspace *ws, const struct unwrapping *job, int count,
                         uint32_t **plane, struct error *err)
{
    size_t bytes = count * plane_words(job) * sizeof **plane;
    return (*plane = ws->image->alloc(ws, bytes, err)) &&
           ws->backend->phase->clear(ws, *plane, bytes, err);
}

static bool quantise(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    job->stride = job->wrapped.width + PLANE_MARGIN;
    if (!alloc_planes(ws, job, 1, &job->phases, err))
        return false;
    ws->backend->phase->pass(ws, PASS_quantise, job);
    return true;
}

/* The image is allocated last, when what the forest needed has been freed. */
static bool follow_forest(const struct workspace *ws, struct unwrapping *job, struct error *err)
{
    if (!(job->links = ws->image->alloc(ws, plane_words(job) * sizeof *job->links, err)) ||
        !ws->backend->phase->link(ws, job, err) ||
        !(job->unwrapped.pixels = ws->image->alloc(ws, plane_words(job) * sizeof(float), err)))
        return false;
    job->unwrapped.window = (struct window){0, 0, job->wrapped.width, job->wrapped.height};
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
    if (!alloc_planes(ws, job, 2, &job->guide, err) ||
        !alloc_planes(ws, job, 1, &job->scratch, err))
        return false;
    job->slopes = job->guide + plane_words(job);
    for (int pass = PASS_steps; pass <= PASS_costs && !cancelled(); pass++)
        ws->backend->phase->pass(ws, pass, job);
    ws->image->free(ws, job->guide);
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
