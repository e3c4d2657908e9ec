/* Moments of the heights or of a mask: Chebyshev sums along each row, then over the rows. */
#include "gpu/fit/grid_reduce.cuh"

#include <string.h>

/* What a pass hands back. All but the moments are maxima. */
enum { DEPTH, HEIGHT, DIFFERS, MOMENTS };

/* Writes the moments of the block's rows. Neighbouring threads take one k, each for its own row. */
template <int room>
static __device__ void weigh_rows(const double (&sums)[ROWS_PER_BLOCK][room], const chord *chords,
                                  const harmonic_step *steps, int degree, double *moments)
{
    constexpr int AT_ONCE = 4; /* values of n, whose shuffles can then overlap */
    int row = threadIdx.x % ROWS_PER_BLOCK;
    for (int least = threadIdx.x / WARP * (WARP / ROWS_PER_BLOCK); least <= degree; least += WARP) {
        int k = least + thread_in_warp() / ROWS_PER_BLOCK;
        RowFactors factors(steps, chords[row], min(k, degree));
        double sum = sums[row][factors.k];
#pragma unroll 1
        for (int done = 0; least + done <= degree; done += AT_ONCE) {
            double weighted[AT_ONCE];
#pragma unroll
            for (double &value : weighted) {
                value = factors.now * sum;
                if (factors.n < degree)
                    factors.advance();
            }
#pragma unroll
            for (double &value : weighted)
                value = warp_join<ROWS_PER_BLOCK>(value);
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++)
                if (row == 0 && k + done + i <= degree)
                    moments[harmonic_index(k + done + i, k)] = weighted[i];
        }
    }
}

/* The sums stay in registers, so their number has a bound that is known at compile time. */
template <class Real, bool reads_heights, int bound>
static __global__ void __launch_bounds__(ROW_THREADS, blocks_together(bound * sizeof(Real)))
    sum_rows(DeviceArgs device_args, int degree, GridReduce reduce)
{
    constexpr Reads reads = reads_heights ? Reads::heights_and_mask : Reads::mask;
    __shared__ SharedSteps near;
    __shared__ double row_sums[ROWS_PER_BLOCK][bound + 1];
    __shared__ chord chords[ROWS_PER_BLOCK];
    const harmonic_step *steps = near.fetch(device_args.steps, degree);
    int row = warp_row(), warp = threadIdx.x / WARP;
    chord chord = chord_at(&device_args.disc, row);
    Real sums[bound + 1] = {};
    RunningStats<Real> running;
    bool differs = walk_row<Real, reads>(device_args, row, chord, [&](Group<Real> &group) {
        Real twice_t[WAYS], terms[2][WAYS]; /* height x T_k, for the last even and odd k */
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            twice_t[way] = 2 * group.t[way];
            terms[0][way] = group.height[way];
            terms[1][way] = group.height[way] * group.t[way];
            if (reads_heights)
                running.widen(group.height[way]);
        }
#pragma unroll
        for (int k = 0; k <= bound; k++) {
            if (k % 10 == 1 && k > degree)
                break;
#pragma unroll
            for (int way = 0; way < WAYS; way++)
                if (k >= 2)
                    terms[k % 2][way] =
                        fma(twice_t[way], terms[(k + 1) % 2][way], -terms[k % 2][way]);
            sums[k] += sum_ways(terms[k % 2]);
        }
    });
#pragma unroll
    for (int k = 0; k <= bound; k++) {
        if (k % 10 == 1 && k > degree)
            break;
        double sum = warp_join(double(sums[k]));
        if (thread_in_warp() == 0)
            row_sums[warp][k] = sum;
    }
    if (thread_in_warp() == 0)
        chords[warp] = chord;
    stats heights = reads_heights ? running.of_warp() : stats{};
    reduce.gather({0 - heights.low, heights.high, double(__any_sync(WHOLE_WARP, differs))});
    near.wait();
    weigh_rows(row_sums, chords, steps, degree, reduce.partial() + MOMENTS);
    reduce.deliver();
}

/* A mask's moments have twice the degree of the fit's. */
template <class Real, bool reads_heights> static auto sum_rows_for(int degree)
{
    constexpr int times = reads_heights ? 1 : 2;
    return degree <= 10 * times   ? sum_rows<Real, reads_heights, 10 * times>
           : degree <= 20 * times ? sum_rows<Real, reads_heights, 20 * times>
                                  : sum_rows<Real, reads_heights, ZERNIKE_MAX_ORDER * times>;
}

static bool start(backend_lane *lane, RowSums *pass, const pass_args *args, int degree, bool checks,
                  struct error *err)
{
    DeviceArgs device_args;
    GridReduce reduce;
    dim3 grid = row_grid(lane, 2); /* each block has many sums to reduce */
    pass->waiting = false;
    if (!lane_device_args(lane, args, &device_args, err) ||
        !reduce_open(lane, &pass->result, grid, MOMENTS + harmonics_count(degree), MOMENTS, &reduce,
                     err))
        return false;
    if (checks)
        device_args.old_valid = reinterpret_cast<unsigned *>(lane->valid->bits.on_device);
    auto kernel = pass == &lane->of_mask ? sum_rows_for<double, false>(degree)
                  : args->single         ? sum_rows_for<float, true>(degree)
                                         : sum_rows_for<double, true>(degree);
    kernel<<<grid, ROW_THREADS, 0, lane->stream>>>(device_args, degree, reduce);
    pass->checks = checks;
    pass->asked = *args;
    pass->mask_serial = args->mask->serial;
    pass->degree = degree;
    return pass->waiting = true;
}

static bool is_waiting(const RowSums *pass, const pass_args *args, int degree)
{
    const struct pass_args &asked = pass->asked;
    return pass->waiting && pass->mask_serial == args->mask->serial && pass->degree == degree &&
           circles_equal(&asked.disc, &args->disc) && asked.pivot == args->pivot &&
           asked.single == args->single && asked.missing == args->missing;
}

/* Returns all that the pass hands back, or null. */
static const double *finish(backend_lane *lane, RowSums *pass, const pass_args *args, int degree,
                            double *moments, struct error *err)
{
    if (!is_waiting(pass, args, degree) && !start(lane, pass, args, degree, false, err))
        return nullptr;
    pass->waiting = false;
    const double *values = reduce_wait(lane, &pass->result, err);
    if (values)
        memcpy(moments, values + MOMENTS, harmonics_count(degree) * sizeof *moments);
    return values;
}

bool cuda_prefetch(backend_lane *lane, next_pass next, const pass_args *args, int degree,
                   struct error *err)
{
    return start(lane, next == NEXT_MASK_MOMENTS ? &lane->of_mask : &lane->of_heights, args, degree,
                 next == NEXT_SAME_MASK && lane->valid, err);
}

bool cuda_mask_holds(backend_lane *lane, bool *same, struct error *err)
{
    RowSums *pass = &lane->of_heights;
    if (!pass->waiting || !pass->checks)
        return true;
    pass->checks = false;
    const double *values = reduce_wait(lane, &pass->result, err);
    *same = values && values[DIFFERS] == 0;
    return values;
}

bool cuda_mask_moments(backend_lane *lane, const pass_args *args, int degree, double *moments,
                       struct error *err)
{
    return finish(lane, &lane->of_mask, args, degree, moments, err);
}

bool cuda_height_moments(backend_lane *lane, const pass_args *args, int degree, double *moments,
                         stats *heights, struct error *err)
{
    const double *values = finish(lane, &lane->of_heights, args, degree, moments, err);
    if (values)
        *heights = {0 - values[DEPTH], values[HEIGHT], 0};
    return values;
}
