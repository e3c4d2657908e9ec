/*
 * A mask's islands, by joining its runs into trees. Where runs lie in the list, and the order in
 * which they join, depend on the scheduling. The outcome does not: a tree's root is always its
 * island's first run, and all sums are of whole numbers.
 *
 * Each step costs less than a launch does, so they are all in one kernel, whose blocks wait for
 * each other between them.
 */
#include "gpu/mask/measure.cuh"

#include <cooperative_groups.h>

constexpr int LABEL_THREADS = 1024;

/* A run's row and first column, by which runs are ordered, above its place in the list. */
using Link = unsigned long long;

struct Run {
    Link parent;
    int pixels; /* a root's, of its whole island */
    uint16_t row, first, last;
    bool marked; /* a root's: a speck that is enclosed, or a gap that reaches the frame's edge */
};

struct Tally {
    unsigned long long largest; /* its pixels, above the complement of its root's order */
    int runs, pieces, in_specks, unused;
};

struct Labels {
    Run *runs;
    span *rows; /* the places of each row's runs */
    Tally *tally;
    bitmask to;

    __device__ Run &root(int place) const { return runs[unsigned(runs[place].parent)]; }
    __device__ bool is_root(int place) const { return &root(place) == runs + place; }
    __device__ unsigned largest() const { return unsigned(tally->largest >> 32); }
    __device__ bool is_speck(int place) const
    {
        return island_is_speck(root(place).pixels, largest());
    }

    /* Moves a run's link up to its root. While all runs do so, each link doubles its reach at each
     * turn. */
    __device__ Link climb(int place) const
    {
        volatile Run *shared = runs;
        Link own = shared[place].parent;
        for (Link next; (next = shared[unsigned(own)].parent) != own;)
            shared[place].parent = own = next;
        return own;
    }

    __device__ void join(int a, int b) const
    {
        for (Link one, other; (one = climb(a)) != (other = climb(b));) {
            Link later = max(one, other);
            if (atomicCAS(&runs[unsigned(later)].parent, later, min(one, other)) == later)
                return;
        }
    }

    /* The first run that touches this one in the row above or below, or -1. Of any two that touch,
     * one is the other's first. */
    __device__ int first_beside(int place, int down) const
    {
        int row = runs[place].row + down, first = runs[place].first;
        if (row < 0 || row >= to.height)
            return -1;
        span places = rows[row];
        int low = places.first;
        for (int high = places.last + 1; low < high;) {
            int middle = (low + high) / 2;
            runs[middle].last < first ? low = middle + 1 : high = middle;
        }
        return low <= places.last && runs[low].first <= runs[place].last ? low : -1;
    }

    __device__ void paint(int place, bool value) const
    {
        span columns = {runs[place].first, runs[place].last};
        auto *words = reinterpret_cast<unsigned long long *>(bitmask_row(&to, runs[place].row));
        for (int word = columns.first / 64; word <= columns.last / 64; word++)
            value ? atomicOr(words + word, span_word(columns, word))
                  : atomicAnd(words + word, ~span_word(columns, word));
    }
};

/* A warp lists a row's runs of set pixels, and copies the row; or lists its gaps, and clears it. */
static __device__ void list_runs(const bitmask &from, bool of_gaps, const Labels &labels, int row)
{
    int thread = thread_in_warp(), count = 0, place = 0;
    auto bits_at = [&](int word) {
        uint64_t bits = bitmask_word_from(&from, row, 64 * word);
        return (of_gaps ? ~bits : bits) & span_word({0, from.width - 1}, word);
    };
    auto left_of = [&](int word) { return bits_at(word) << 1 | bits_at(word - 1) >> 63; };
    for (int word = thread; word < from.stride; word += WARP) {
        count += __popcll(bits_at(word) & ~left_of(word));
        bitmask_row(&labels.to, row)[word] = of_gaps ? 0 : bits_at(word);
    }
    count = warp_join(count);
    if (thread == 0) {
        place = atomicAdd(&labels.tally->runs, count);
        labels.rows[row] = {place, place + count - 1};
    }
    place = __shfl_sync(WHOLE_WARP, place, 0);

    for (int word = thread; word - thread <= from.width / 64; word += WARP) {
        uint64_t left = left_of(word), starts = bits_at(word) & ~left, ends = left & ~bits_at(word);
        int so_far = __popcll(starts); /* up to this word's end */
        for (int distance = 1; distance < WARP; distance *= 2) {
            int earlier = __shfl_up_sync(WHOLE_WARP, so_far, distance);
            so_far += thread >= distance ? earlier : 0;
        }
        int own = place + so_far - __popcll(starts);
        for (int at = own - int(left & 1); ends; ends &= ends - 1)
            labels.runs[at++].last = 64 * word + __ffsll(ends) - 2;
        for (; starts; starts &= starts - 1, own++) {
            Run &run = labels.runs[own];
            run.row = row, run.first = 64 * word + __ffsll(starts) - 1;
            run.parent = Link(run.row) << 48 | Link(run.first) << 32 | own;
            run.pixels = 0, run.marked = false;
        }
        place += __shfl_sync(WHOLE_WARP, so_far, WARP - 1);
    }
}

/* The islands' sizes, and the largest. A warp calls it together: most of its runs have one root,
 * and are added as one. */
static __device__ void weigh(const Labels &labels, int place)
{
    bool exists = place < labels.tally->runs;
    Link root = exists ? labels.climb(place) : 0;
    int length = exists ? labels.runs[place].last + 1 - labels.runs[place].first : 0;
    bool with_first = root == __shfl_sync(WHOLE_WARP, root, 0);
    int together = warp_join(with_first ? length : 0);
    if ((length = thread_in_warp() == 0 ? together : with_first ? 0 : length) > 0) {
        unsigned long long so_far = atomicAdd(&labels.runs[unsigned(root)].pixels, length) + length;
        atomicMax(&labels.tally->largest, so_far << 32 | ~root >> 32);
    }
}

/* Calls work(i) for each i below the count, on so many threads each, once the step before has
 * ended. */
template <int threads = 1, class Work> __device__ void next_step(const int &count, Work work)
{
    cooperative_groups::this_grid().sync();
    constexpr int WARPS = LABEL_THREADS / WARP;
    /* Neighbouring warps go to different blocks, so that a short list is spread over the card. */
    int own = ((threadIdx.x / WARP * gridDim.x + blockIdx.x) * WARP + thread_in_warp()) / threads;
    for (int i = own, end = round_up(count, WARP / threads); i < end;
         i += gridDim.x * WARPS * WARP / threads)
        work(i);
}

template <int threads = 1, class Work> __device__ void for_runs(const Labels &labels, Work work)
{
    next_step<threads>(labels.tally->runs, [&](int place) {
        if (place < labels.tally->runs)
            work(place);
    });
}

/* Afterwards each run's parent is its root. */
static __device__ void label(const bitmask &from, bool of_gaps, const Labels &labels)
{
    if (blockIdx.x == 0 && threadIdx.x == 0)
        *labels.tally = {};
    next_step<WARP>(from.height, [&](int row) { list_runs(from, of_gaps, labels, row); });
    for_runs(labels, [&](int place) {
        volatile Run *shared = labels.runs;
        if (int above = labels.first_beside(place, -1); above >= 0)
            shared[place].parent = shared[above].parent;
    });
    for_runs(labels, [&](int place) {
        labels.climb(place);
        if (int below = labels.first_beside(place, 1); below >= 0)
            labels.join(place, below);
    });
    next_step(labels.tally->runs, [&](int place) { weigh(labels, place); });
}

/* Whether the pieces lie on all four sides of a run. A warp calls it together. */
static __device__ bool is_enclosed(const Labels &labels, int place)
{
    int row = labels.runs[place].row, first = labels.runs[place].first,
        last = labels.runs[place].last, reach = islands_reach(labels.largest());
    if (place == labels.rows[row].first || place == labels.rows[row].last)
        return false;
    const ray sides[] = {{row, first, 0, -1, 0},
                         {row, last, 0, 1, 0},
                         {row, first, -1, 0, 0},
                         {row, first, 1, 0, 0}};
    bool meets[COUNT_OF(sides)] = {}, all = true;
#pragma unroll 2
    for (int step = 1 + thread_in_warp(); step <= reach; step += WARP)
        for (size_t i = 0; i < COUNT_OF(sides); i++)
            meets[i] |= ray_meets(&sides[i], step, &labels.to);
    for (bool one : meets)
        all &= __any_sync(WHOLE_WARP, one) != 0;
    return all;
}

static __global__ void __launch_bounds__(LABEL_THREADS)
    choose_islands(bitmask from, Labels labels, islands_choice choice)
{
    label(from, false, labels);
    for_runs(labels, [&](int place) {
        bool is_speck = labels.is_speck(place),
             is_largest = labels.runs[place].parent >> 32 == unsigned(~labels.tally->largest);
        if (labels.is_root(place))
            is_speck ? atomicAdd(&labels.tally->in_specks, labels.runs[place].pixels)
                     : atomicAdd(&labels.tally->pieces, 1);
        if (choice == ISLANDS_LARGEST ? !is_largest : choice != ISLANDS_ALL && is_speck)
            labels.paint(place, false);
    });
    if (choice != ISLANDS_AUTO)
        return;
    /* A warp finds the specks among 32 runs, and judges them in turn. The runs are far apart, as
     * specks come in crowds. */
    int warps = ceil_div(labels.tally->runs, WARP);
    next_step<WARP>(warps, [&](int first) {
        int own = first + thread_in_warp() * warps;
        bool is_speck = own < labels.tally->runs && labels.is_root(own) && labels.is_speck(own);
        for (unsigned left = __ballot_sync(WHOLE_WARP, is_speck); left; left &= left - 1)
            if (int place = first + (__ffs(left) - 1) * warps; is_enclosed(labels, place))
                labels.runs[place].marked = true;
    });
    for_runs(labels, [&](int place) {
        if (labels.root(place).marked)
            labels.paint(place, true);
    });
}

static __global__ void __launch_bounds__(LABEL_THREADS)
    find_holes(bitmask from, Labels labels, size_t most_pixels)
{
    label(from, true, labels);
    for_runs(labels, [&](int place) {
        const Run &run = labels.runs[place];
        if (run.row == 0 || run.row == from.height - 1 || run.first == 0 ||
            run.last == from.width - 1)
            labels.root(place).marked = true;
    });
    for_runs(labels, [&](int place) {
        if (!labels.root(place).marked && size_t(labels.root(place).pixels) <= most_pixels)
            labels.paint(place, true);
    });
}

/* Queues one of those two, and gives where its tally will be. Null on failure. */
template <class Rule>
static const Tally *launch(backend_lane *lane, void (*kernel)(bitmask, Labels, Rule), mask *from,
                           Rule rule, mask *to, Scratch<char> &memory, struct error *err)
{
    bitmask bits;
    if (!gpu_mask_measure(lane, from, err) || !lane_mask(lane, &from->bits, &bits, err))
        return nullptr;
    size_t rows_at = sizeof(Tally), runs_at = rows_at + bits.height * sizeof(span),
           most_runs = from->runs + bits.height; /* a row has one more gap than runs, at most */
    if (!memory.take(runs_at + most_runs * sizeof(Run), err))
        return nullptr;
    Labels labels = {reinterpret_cast<Run *>(memory + runs_at),
                     reinterpret_cast<span *>(memory + rows_at), reinterpret_cast<Tally *>(+memory),
                     device_bits(to)};
    void *arguments[] = {&bits, &labels, &rule};
    int blocks = min_int(lane->processors,
                         ceil_div(std::max(most_runs, size_t(bits.height) * WARP), LABEL_THREADS));
    return cuda_ok(cudaLaunchCooperativeKernel(kernel, blocks, LABEL_THREADS, arguments, 0,
                                               lane->stream),
                   err)
               ? labels.tally
               : nullptr;
}

/* Brings the tally to the host as well. */
struct WordsAndTally : StoredWords {
    const Tally *tally;
    Tally *on_host;

    __device__ unsigned operator()(int row, int first) const
    {
        if (row == 0 && first == 0 && threadIdx.x == 0)
            *on_host = *tally;
        return StoredWords::operator()(row, first);
    }
};

bool gpu_choose_islands(backend_lane *lane, mask *from, islands_choice choice, mask *to,
                        island_count *count, struct error *err)
{
    Scratch<char> memory(lane);
    Tally *tally = lane_host_scratch<Tally>(lane, 1, err);
    const Tally *on_device =
        tally ? launch(lane, choose_islands, from, choice, to, memory, err) : nullptr;
    if (!on_device ||
        !measure_from(lane, WordsAndTally{{device_bits(to)}, on_device, tally}, to, err))
        return false;
    *count = {tally->pieces, from->pixels, size_t(tally->largest >> 32), size_t(tally->in_specks),
              from->pixels - to->pixels};
    return true;
}

bool gpu_find_holes(backend_lane *lane, mask *from, size_t most_pixels, mask *to, struct error *err)
{
    Scratch<char> memory(lane);
    return launch(lane, find_holes, from, most_pixels, to, memory, err);
}
