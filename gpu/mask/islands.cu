/*
 * A mask's islands, by joining its runs into trees. Where runs lie in the list, and the order in
 * which they join, depend on the scheduling. The outcome does not: a tree's root is always its
 * island's first run, and all sums are of whole numbers.
 */
#include "gpu/mask/measure.cuh"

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
static __global__ void __launch_bounds__(ROW_THREADS)
    list_runs(bitmask from, bool of_gaps, Labels labels)
{
    int row = warp_row(), thread = thread_in_warp(), count = 0, place = 0;
    if (row >= from.height)
        return;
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

template <int threads, class Work>
__global__ void __launch_bounds__(ROW_THREADS) visit_runs(Labels labels, Work work)
{
    int place = blockIdx.x * (ROW_THREADS / threads) + threadIdx.x / threads;
    if (place < labels.tally->runs)
        work(labels, place);
}

/* The islands' sizes, and the largest. Most runs of a warp have one root, and are added as one. */
static __global__ void __launch_bounds__(ROW_THREADS) weigh_islands(Labels labels)
{
    int place = blockIdx.x * ROW_THREADS + threadIdx.x;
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

struct Labelling {
    backend_lane *lane;
    Scratch<char> memory;
    Labels labels{};
    size_t most_runs = 0;

    explicit Labelling(backend_lane *lane) : lane(lane), memory(lane) {}

    /* Queues work(labels, place) for each run, on so many threads. */
    template <int threads = 1, class Work> void for_runs(Work work) const
    {
        visit_runs<threads>
            <<<ceil_div(most_runs * threads, ROW_THREADS), ROW_THREADS, 0, lane->stream>>>(labels,
                                                                                           work);
    }

    /* Afterwards each run's parent is its root. */
    bool label(mask *from, bool of_gaps, mask *to, struct error *err)
    {
        bitmask bits;
        if (!gpu_mask_measure(lane, from, err) || !lane_mask(lane, &from->bits, &bits, err))
            return false;
        most_runs = from->runs + (of_gaps ? bits.height : 1);
        size_t rows_at = sizeof(Tally), runs_at = rows_at + bits.height * sizeof(span);
        if (!memory.take(runs_at + most_runs * sizeof(Run), err) ||
            !cuda_ok(cudaMemsetAsync(memory, 0, sizeof(Tally), lane->stream), err))
            return false;
        labels = {reinterpret_cast<Run *>(memory + runs_at),
                  reinterpret_cast<span *>(memory + rows_at), reinterpret_cast<Tally *>(+memory),
                  device_bits(to)};
        list_runs<<<row_blocks(bits.height), ROW_THREADS, 0, lane->stream>>>(bits, of_gaps, labels);
        for_runs([] __device__(const Labels &labels, int place) {
            if (int above = labels.first_beside(place, -1); above >= 0) {
                volatile Run *shared = labels.runs;
                shared[place].parent = shared[above].parent;
            }
        });
        for_runs([] __device__(const Labels &labels, int place) {
            labels.climb(place);
            if (int below = labels.first_beside(place, 1); below >= 0)
                labels.join(place, below);
        });
        weigh_islands<<<ceil_div(most_runs, ROW_THREADS), ROW_THREADS, 0, lane->stream>>>(labels);
        return true;
    }
};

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
    Labelling job(lane);
    Tally *tally = lane_host_scratch<Tally>(lane, 1, err);
    if (!tally || !job.label(from, false, to, err))
        return false;
    job.for_runs([=] __device__(const Labels &labels, int place) {
        bool is_speck = labels.is_speck(place),
             is_largest = labels.runs[place].parent >> 32 == unsigned(~labels.tally->largest);
        if (labels.is_root(place))
            is_speck ? atomicAdd(&labels.tally->in_specks, labels.runs[place].pixels)
                     : atomicAdd(&labels.tally->pieces, 1);
        if (choice == ISLANDS_LARGEST ? !is_largest : choice != ISLANDS_ALL && is_speck)
            labels.paint(place, false);
    });
    if (choice == ISLANDS_AUTO) {
        job.for_runs<WARP>([] __device__(const Labels &labels, int place) {
            if (labels.is_root(place) && labels.is_speck(place) && is_enclosed(labels, place))
                labels.runs[place].marked = true;
        });
        job.for_runs([] __device__(const Labels &labels, int place) {
            if (labels.root(place).marked)
                labels.paint(place, true);
        });
    }
    if (!measure_from(lane, WordsAndTally{{job.labels.to}, job.labels.tally, tally}, to, err))
        return false;
    *count = {tally->pieces, from->pixels, size_t(tally->largest >> 32), size_t(tally->in_specks),
              from->pixels - to->pixels};
    return true;
}

bool gpu_find_holes(backend_lane *lane, mask *from, size_t most_pixels, mask *to, struct error *err)
{
    Labelling job(lane);
    if (!job.label(from, true, to, err))
        return false;
    job.for_runs([] __device__(const Labels &labels, int place) {
        const Run &run = labels.runs[place];
        if (run.row == 0 || run.row == labels.to.height - 1 || run.first == 0 ||
            run.last == labels.to.width - 1)
            labels.root(place).marked = true;
    });
    job.for_runs([=] __device__(const Labels &labels, int place) {
        if (!labels.root(place).marked && size_t(labels.root(place).pixels) <= most_pixels)
            labels.paint(place, true);
    });
    return true;
}
