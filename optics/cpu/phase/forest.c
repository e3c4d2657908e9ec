/* The least spanning forest by Kruskal's method: runs along the rows, then the other edges by
 * rising cost. */
#include "optics/base/cancel.h"
#include "optics/cpu/phase/phase.h"

#include <string.h>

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

/* An edge cannot be in the forest if it lies within a run, or if the edge on its left joins the
 * same two runs for no more. */
VECTORISED static void flag_candidates(struct unwrapping job, int row, uint8_t *restrict flags)
{
    for (int column = 0; column < job.wrapped.width; column++) {
        int at = plane_index(&job, row, column);
        bool follows = continues_run(&job, at) & continues_run(&job, at + job.stride) &
                       (edge_cost(&job, at - 1, true) <= edge_cost(&job, at, true));
        flags[column] = (edge_exists(&job, at, false) & !continues_run(&job, at + 1)) |
                        (edge_exists(&job, at, true) & !follows) << 1;
    }
}

/* Moves each bucket's end on by one for each of its candidates, and lists them if there is a list.
 */
static void list_edges(const struct unwrapping *job, size_t *ends, int *list)
{
    uint8_t flags[FRAME_MAX_SIDE] = {0};
    for (int row = 0; row < job->wrapped.height; row++) {
        flag_candidates(*job, row, flags);
        for (int first = 0; first < job->wrapped.width; first += 8) {
            uint64_t eight;
            memcpy(&eight, flags + first, sizeof eight);
            for (; eight; eight &= eight - 1) {
                int bit = __builtin_ctzll(eight), at = plane_index(job, row, first + bit / 8);
                size_t place = ends[2 * edge_cost(job, at, bit % 8) + bit % 8]++;
                if (list)
                    list[place] = at;
            }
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
