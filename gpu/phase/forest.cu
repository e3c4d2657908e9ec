/*
 * The least spanning forest by Boruvka's method. It starts from runs along the rows, and in each
 * round every tree takes its least edge, which at least halves their number.
 */
#include "gpu/phase/phase.cuh"

using Key = unsigned long long; /* an edge's cost, direction and pixel, which order it */
constexpr Key NO_EDGE = ~Key(0);
constexpr unsigned DOWN = 1U << 31;

/* A warp for each row. Votes tell each thread where its run began, and the wraps since then. */
static __global__ void __launch_bounds__(ROW_THREADS) link_runs(unwrapping job)
{
    int row = warp_row(), thread = thread_in_warp();
    if (row >= job.wrapped.height)
        return;
    uint64_t before = 0; /* the link of the pixel to the left of this warp's */
    for (int first = 0; first < job.wrapped.width; first += WARP) {
        int at = plane_index(&job, row, first + thread);
        bool inside = first + thread < job.wrapped.width,
             continues = inside && continues_run(&job, at);
        int turns = continues ? edge_turns(&job, at - 1, false) : 0;
        unsigned so_far = WHOLE_WARP >> (WARP - 1 - thread),
                 starts = __ballot_sync(WHOLE_WARP, !continues) & so_far;
        int start = WARP - 1 - __clz(starts);
        unsigned since = starts ? so_far & WHOLE_WARP << start : so_far;
        int rise = __popc(__ballot_sync(WHOLE_WARP, turns > 0) & since) -
                   __popc(__ballot_sync(WHOLE_WARP, turns < 0) & since);
        uint64_t link = starts ? link_to(at - thread + start, rise) : before + link_to(0, rise);
        if (inside)
            job.links[at] = link;
        before = __shfl_sync(WHOLE_WARP, link, WARP - 1);
    }
}

/*
 * Whether the edge might yet be in the forest, while every pixel links straight to its root. It
 * cannot be if it lies within a tree, or if the edge on its left joins the same two for no more.
 */
static __device__ bool edge_is_candidate(const unwrapping *job, int at, bool down)
{
    if (!edge_exists(job, at, down))
        return false;
    int end = edge_end(job, at, down), own = link_parent(job->links[at]),
        other = link_parent(job->links[end]);
    return own != other &&
           !(down && edge_exists(job, at - 1, true) && link_parent(job->links[at - 1]) == own &&
             link_parent(job->links[end - 1]) == other &&
             edge_cost(job, at - 1, true) <= edge_cost(job, at, true));
}

static __device__ void offer(Key *least, Key edge)
{
    if (edge < *least) /* a stale value is too large, and only costs an atomic */
        atomicMin(least, edge);
}

/* Other threads change the links meanwhile, but each is written whole, and is always true. */
static __device__ uint64_t link_to_root(volatile uint64_t *links, int at)
{
    int turns = 0;
    for (uint64_t own; link_parent(own = links[at]) != at; at = link_parent(own)) {
        links[at] = own = link_through(own, links[link_parent(own)]);
        turns += link_turns(own);
    }
    return link_to(at, turns);
}

/* The edges of one round close no loop, so their order does not matter. */
static __device__ void take_edge(const unwrapping &job, int at, bool down)
{
    int end = edge_end(&job, at, down), turns = edge_turns(&job, at, down);
    for (;;) {
        uint64_t from = link_to_root(job.links, at), to = link_to_root(job.links, end);
        int later = max_int(link_parent(from), link_parent(to));
        Key as_root = link_to(later, 0);
        if (link_parent(from) == link_parent(to) ||
            atomicCAS(reinterpret_cast<Key *>(job.links + later), as_root,
                      link_roots(from, to, turns)) == as_root)
            return;
    }
}

/* Each thread writes only its own link, or it might undo what another has finished. */
static __device__ void flatten(volatile uint64_t *links, int at)
{
    for (uint64_t own = links[at], parents;
         link_parent(parents = links[link_parent(own)]) != link_parent(own);)
        links[at] = own = link_through(own, parents);
}

static void flatten_all(backend_lane *lane, unwrapping job, extent size)
{
    for_pixels(lane, size, [=] __device__(int row, int column) {
        flatten(job.links, plane_index(&job, row, column));
    });
}

/* Each pair of runs that touch is joined by its first edge, in whatever order the threads come. */
static void join_runs(backend_lane *lane, unwrapping job, extent size)
{
    for_pixels(lane, size, [=] __device__(int row, int column) {
        int at = plane_index(&job, row, column);
        if (edge_exists(&job, at, true) && !edge_exists(&job, at - 1, true))
            take_edge(job, at, true);
    });
    flatten_all(lane, job, size);
}

static bool take_least_edges(backend_lane *lane, unwrapping job, extent size, struct error *err)
{
    Scratch<Key> memory(lane);
    Scratch<int> flag(lane);
    if (!memory.take(plane_words(&job), err) || !flag.take_zeros(1, err) ||
        !cuda_ok(cudaMemsetAsync(memory, 0xFF, plane_words(&job) * sizeof(Key), lane->stream), err))
        return false;
    Key *least = memory; /* each root's least edge */
    int *busy_round = flag;

    for (int round = 1, last_busy = 0;; round++) {
        for_pixels(lane, size, [=] __device__(int row, int column) {
            int at = plane_index(&job, row, column);
            for (int down = 0; down < 2; down++)
                if (edge_is_candidate(&job, at, down)) {
                    Key edge = Key(edge_cost(&job, at, down)) << 32 | down * DOWN | at;
                    offer(least + link_parent(job.links[at]), edge);
                    offer(least + link_parent(job.links[edge_end(&job, at, down)]), edge);
                    *busy_round = round;
                }
        });
        if (!lane_receive(lane, &last_busy, busy_round, sizeof last_busy, err) ||
            !cancel_check(err))
            return false;
        if (last_busy < round)
            return true;
        for_pixels(lane, size, [=] __device__(int row, int column) {
            Key &edge = least[plane_index(&job, row, column)];
            if (edge != NO_EDGE) {
                take_edge(job, int(unsigned(edge) & ~DOWN), edge & DOWN);
                edge = NO_EDGE;
            }
        });
        flatten_all(lane, job, size);
    }
}

bool gpu_phase_link(const workspace *ws, const unwrapping *job, struct error *err)
{
    extent size = {job->wrapped.width, job->wrapped.height};
    link_runs<<<row_blocks(size.height), ROW_THREADS, 0, ws->lane->stream>>>(*job);
    if (!job->has_costs)
        join_runs(ws->lane, *job, size);
    return !job->has_costs || take_least_edges(ws->lane, *job, size, err);
}
