/* The least spanning forest by Kruskal's method: runs along the rows, then the other edges by
 * rising cost. */
#include "optics/base/cancel.h"
#include "optics/cpu/phase/phase.h"

/* Edges of one cost and direction share a bucket, in which they are in the order of their pixels.
 */
enum { BUCKETS = 2 * EDGE_COSTS };

static void link_runs(const void *context, int row)
{
    const struct unwrapping job = *(const struct unwrapping *)context;
    uint64_t link = 0;
    for (int at = plane_index(&job, row, 0), end = at + job.wrapped.width; at < end; at++) {
        link = continues_run(&job, at) ? link + link_to(0, edge_turns(&job, at - 1, false))
                                       : link_to(at, 0);
        job.links[at] = link;
    }
}

/* Moves each bucket's end on by one for each of its candidates, and lists them if there is a list.
 */
static void list_edges(const struct unwrapping *job, size_t *ends, int *list)
{
    const uint64_t *links = job->links;
    for (int row = 0, down = job->stride; row < job->wrapped.height; row++)
        for (int at = plane_index(job, row, 0), end = at + job->wrapped.width; at < end; at++) {
            /* Most pixels lie well within a run, above another, and have no candidates. */
            if (!high_half(job->phases[at]) ||
                (at + 1 < end && row + 1 < job->wrapped.height && link_parent(links[at + 1]) < at &&
                 link_parent(links[at + down]) < at + down && edge_cost(job, at - 1, true) == 0))
                continue;
            for (int is_down = 0; is_down < 2; is_down++)
                if (edge_is_candidate(job, at, is_down)) {
                    size_t place = ends[2 * edge_cost(job, at, is_down) + is_down]++;
                    if (list)
                        list[place] = at;
                }
        }
}

/* Halves the path as it goes. */
static uint64_t link_to_root(uint64_t *links, int at)
{
    int turns = 0;
    for (; link_parent(links[at]) != at; at = link_parent(links[at])) {
        links[at] = link_through(links[at], links[link_parent(links[at])]);
        turns += link_turns(links[at]);
    }
    return link_to(at, turns);
}

static void take_edge(const struct unwrapping *job, int at, bool down)
{
    int end = edge_end(job, at, down);
    uint64_t from = link_to_root(job->links, at), to = link_to_root(job->links, end);
    if (link_parent(from) != link_parent(to))
        job->links[max_int(link_parent(from), link_parent(to))] =
            link_roots(from, to, edge_turns(job, at, down));
}

bool cpu_phase_link(const struct workspace *ws, const struct unwrapping *job, struct error *err)
{
    size_t ends[BUCKETS] = {0}, count = 0;
    parallel_rows(ws, image_in(&job->wrapped).window, link_runs, job);
    list_edges(job, ends, NULL);
    for (int bucket = 0; bucket < BUCKETS; bucket++) { /* each is then empty, and in its place */
        count += ends[bucket];
        ends[bucket] = count - ends[bucket];
    }
    int *list = ws->image->alloc(ws, (count + 1) * sizeof *list, err);
    if (!list)
        return false;
    list_edges(job, ends, list);
    for (size_t bucket = 0, i = 0; bucket < BUCKETS && (i == ends[bucket] || !cancelled());
         bucket++)
        for (; i < ends[bucket]; i++)
            take_edge(job, list[i], bucket % 2);
    ws->image->free(ws, list);

    for (int row = 0; row < job->wrapped.height; row++) /* a parent comes before its child */
        for (int at = plane_index(job, row, 0), end = at + job->wrapped.width; at < end; at++)
            job->links[at] = link_through(job->links[at], job->links[link_parent(job->links[at])]);
    return cancel_check(err);
}
