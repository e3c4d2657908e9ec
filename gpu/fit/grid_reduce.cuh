/* Reduces a few sums and maxima over all the blocks of one launch, and writes them to the host.
 * A launch or a wait costs as much as a small frame's pixels do, so there is no second kernel and
 * no copy. Blocks form groups. The last of a group to finish joins the group's partial results,
 * always in the same order, and carries them on to a group of groups. The very last writes to a
 * HostResult, which the host polls. */
#pragma once

#include "gpu/fit/rows.cuh"

#include <cuda/atomic>

struct GridReduce {
    static constexpr int TURN_BITS = 5; /* a thread joins 32 members' values at most */

    int count, maxima;  /* so many of the first values are maxima, at least 0; the rest are sums */
    int way_bits;       /* 2 to this power threads join one value */
    double *partials;   /* [block][value], then [group][value] for each level */
    unsigned *arrivals; /* finished members of each group; 0 between launches */
    HostResult::TaggedWord *words;
    unsigned tag;

    __host__ __device__ int group_of(int member) const { return member >> (way_bits + TURN_BITS); }

    __device__ int block() const { return blockIdx.y * gridDim.x + blockIdx.x; }

    __device__ double *partial() const { return partials + size_t(block()) * count; }

    /* Starts the block's partial result with the values that each warp's first thread has. */
    template <int some> __device__ void gather(const double (&mine)[some]) const
    {
        __shared__ double warps[some][ROWS_PER_BLOCK];
        if (thread_in_warp() == 0)
            for (int i = 0; i < some; i++)
                warps[i][threadIdx.x / WARP] = mine[i];
        __syncthreads();
        if (threadIdx.x < some)
            partial()[threadIdx.x] = join_all(threadIdx.x, 0, warps[threadIdx.x]);
    }

    /* Every thread calls this, once the block's partial result is written. */
    __device__ void deliver() const
    {
        double *level = partials;
        unsigned *counters = arrivals;
        for (int me = block(), blocks = gridDim.x * gridDim.y;;) {
            int group = group_of(me), groups = group_of(blocks - 1) + 1,
                size = 1 << (way_bits + TURN_BITS), members = min(size, blocks - group * size);
            if (!arrives_last(counters[group], members))
                return;
            double *next = level + size_t(blocks) * count;
            join_group(level + size_t(group) * size * count, members, [&](int index, double value) {
                if (groups == 1)
                    post(index, value);
                else
                    next[group * count + index] = value;
            });
            if (groups == 1)
                return;
            level = next, counters += groups, me = group, blocks = groups;
        }
    }

  private:
    template <int some>
    __device__ double join_all(int index, double value, const double (&others)[some]) const
    {
        if (index < maxima)
            for (double other : others)
                value = other > value ? other : value;
        else
            for (double other : others)
                value += other;
        return value;
    }

    __device__ void post(int index, double value) const
    {
        auto *pair = reinterpret_cast<uint4 *>(words + 2 * index);
        __stwt(pair, make_uint4(__double2loint(value), tag, __double2hiint(value), tag));
    }

    static __device__ bool arrives_last(unsigned &arrived, unsigned members)
    {
        cuda::atomic_ref<unsigned, cuda::thread_scope_device> counter(arrived);
        __syncthreads();
        bool last =
            threadIdx.x == 0 && counter.fetch_add(1, cuda::memory_order_acq_rel) == members - 1;
        if (last)
            arrived = 0;
        return __syncthreads_or(last);
    }

    template <class Keep>
    __device__ void join_group(const double *from, int members, Keep keep) const
    {
        constexpr int IN_FLIGHT = 16;
        int ways = 1 << way_bits, way = threadIdx.x & (ways - 1);
#pragma unroll 1
        for (int first = 0; first < count; first += ROW_THREADS >> way_bits) {
            int index = first + (threadIdx.x >> way_bits);
            double value = 0;
#pragma unroll 1
            for (int member = way; index < count && member < members; member += IN_FLIGHT * ways) {
                double loaded[IN_FLIGHT];
#pragma unroll
                for (int i = 0; i < IN_FLIGHT; i++) {
                    int other = member + i * ways;
                    loaded[i] = other < members ? __ldcg(from + (other * count + index)) : 0;
                }
                value = join_all(index, value, loaded);
            }
#pragma unroll 1
            for (int distance = ways / 2; distance > 0; distance /= 2)
                value = join_all(index, value, {from_neighbour(value, distance)});
            if (index < count && way == 0)
                keep(index, value);
        }
    }
};

/* Prepares for one launch on this grid, of ROW_THREADS to a block. */
bool reduce_open(backend_lane *lane, HostResult *result, dim3 grid, int count, int maxima,
                 GridReduce *reduce, struct error *err);

/* Waits for the values of the launch that `result` was last opened for. Null on failure. */
const double *reduce_wait(backend_lane *lane, HostResult *result, struct error *err);
