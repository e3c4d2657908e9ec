/* The host's side of a GridReduce: preparing its memory, and waiting for its result. */
#include "gpu/fit/grid_reduce.cuh"

/* The host polls the HostResult for so long, which saves 2 us. A longer wait is left to the
 * driver, which also sees a kernel fail. */
constexpr double WATCH_MS = 0.2;

bool reduce_open(backend_lane *lane, HostResult *result, dim3 grid, int count, int maxima,
                 GridReduce *reduce, struct error *err)
{
    int way_bits = 0;
    while (2 << way_bits <= WARP && count << (way_bits + 1) <= ROW_THREADS)
        way_bits++;
    /* When the tag wraps, the words are cleared, or one from 2^32 launches ago could pass for
     * new. */
    if (++result->tag == 0) {
        result->words.release();
        result->tag = 1;
    }
    result->count = count;
    *reduce = {count, maxima, way_bits, nullptr, nullptr, nullptr, result->tag};
    size_t blocks = grid.x * grid.y, groups = 0;
    for (size_t left = blocks; groups == 0 || left > 1; groups += left)
        left = reduce->group_of(int(left) - 1) + 1;
    if (!lane->partials.reserve((blocks + groups) * count, err) ||
        !lane->arrivals.reserve_zeros(groups, lane->stream, err) ||
        !result->words.reserve_zeros(2 * HostResult::ROOM, lane->stream, err))
        return false;
    reduce->partials = lane->partials;
    reduce->arrivals = lane->arrivals;
    reduce->words = result->words;
    return true;
}

/* Reads on from half number *next, and returns whether all have come. */
static bool collect(HostResult *result, int *next)
{
    for (; *next < 2 * result->count; ++*next) {
        HostResult::TaggedWord word;
        __atomic_load(result->words + *next, &word, __ATOMIC_ACQUIRE);
        if (word.tag != result->tag)
            return false;
        memcpy(reinterpret_cast<char *>(result->values) + *next * sizeof word.half, &word.half,
               sizeof word.half);
    }
    return true;
}

const double *reduce_wait(backend_lane *lane, HostResult *result, struct error *err)
{
    if (!cuda_ok(cudaGetLastError(), err))
        return nullptr;
    int next = 0;
    for (double end = monotonic_ms() + WATCH_MS; monotonic_ms() < end;)
        if (collect(result, &next))
            return result->values;
    bool ok = stream_wait(lane->stream, err) &&
              (collect(result, &next) ||
               error_set(err, ERR_BACKEND_FAILURE, "a kernel ended without its result"));
    return ok ? result->values : nullptr;
}
