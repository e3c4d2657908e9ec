/*
 * How one launch takes a few sums and maxima over all its blocks to the host. A launch or a wait
 * costs as much as a small frame's pixels do, so there is no second kernel and no copy.
 *
 * Blocks form teams. Whichever finishes last joins its team's shares, always in the same order, and
 * carries them on to a team of teams. The very last writes to a mailbox that the host watches.
 */
#pragma once

#include "gpu/fit/rows.cuh"

#include <cuda/atomic>

struct GridReduce {
    static constexpr int TURN_BITS = 5; /* a thread joins 32 members' values at most */

    int count, maxima;  /* so many of the first values are maxima, at least 0; the rest are sums */
    int way_bits;       /* 2 to this power threads join one value */
    double *shares;     /* [block][value], then the same for the teams, and so on */
    unsigned *arrivals; /* for each team; 0 between launches */
    HostResult::TaggedWord *words;
    unsigned ticket;

    __host__ __device__ int group_of(int runner) const { return runner >> (way_bits + TURN_BITS); }

    __device__ int block() const { return blockIdx.y * gridDim.x + blockIdx.x; }

    __device__ double *share() const { return shares + size_t(block()) * count; }

    /* Starts the block's share with the values that each warp's first thread has. */
    template <int some> __device__ void gather(const double (&mine)[some]) const
    {
        __shared__ double warps[some][ROWS_PER_BLOCK];
        if (thread_in_warp() == 0)
            for (int i = 0; i < some; i++)
                warps[i][threadIdx.x / WARP] = mine[i];
        __syncthreads();
        if (threadIdx.x < some)
            share()[threadIdx.x] = join_all(threadIdx.x, 0, warps[threadIdx.x]);
    }

    /* Every thread calls this, once the block's share is written. */
    __device__ void deliver() const
    {
        double *level = shares;
        unsigned *counters = arrivals;
        for (int me = block(), runners = gridDim.x * gridDim.y;;) {
            int group = group_of(me), teams = group_of(runners - 1) + 1,
                size = 1 << (way_bits + TURN_BITS), members = min(size, runners - group * size);
            if (!arrives_last(counters[group], members))
                return;
            double *next = level + size_t(runners) * count;
            join_group(level + size_t(group) * size * count, members, [&](int index, double value) {
                if (teams == 1)
                    post(index, value);
                else
                    next[group * count + index] = value;
            });
            if (teams == 1)
                return;
            level = next, counters += teams, me = group, runners = teams;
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
        __stwt(pair, make_uint4(__double2loint(value), ticket, __double2hiint(value), ticket));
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

/* Waits for the values of the launch that the mailbox was last opened for. Null on failure. */
const double *reduce_wait(backend_lane *lane, HostResult *result, struct error *err);
