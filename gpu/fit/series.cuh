/* Evaluating a polynomial along a row: its Chebyshev series there, then Clenshaw's recurrence. */
#pragma once

#include "gpu/fit/rows.cuh"

/* Polynomials as a kernel's argument. The coefficients of a usual fit travel within it, which
 * saves a copy. */
struct Polynomials {
    static constexpr int ROOM = 66 + 15; /* for degrees 10 and 4 */
    int degrees[BACKEND_POLYNOMIALS];
    const double *elsewhere; /* null if the coefficients are here */
    double coefficients[ROOM];

    bool send(backend_lane *lane, const polynomial *polynomials, int count, struct error *err)
    {
        double packed[BACKEND_POLYNOMIALS * ZERNIKE_MAX_TERMS];
        int used = 0;
        *this = {};
        for (int i = 0; i < count; i++) {
            degrees[i] = polynomials[i].degree;
            for (int j = 0; j < harmonics_count(degrees[i]); j++)
                packed[used++] = polynomials[i].coefficients[j];
        }
        if (used <= ROOM) {
            memcpy(coefficients, packed, used * sizeof *packed);
            return true;
        }
        elsewhere = lane->coefficients;
        return lane_send(lane, lane->coefficients, packed, used * sizeof *packed, err);
    }
};

/* A polynomial's Chebyshev series along one warp's row. */
template <class Real> struct Series {
    Real coefficients[ZERNIKE_MAX_ORDER + 1];

    /* Writes coefficient k, from the polynomial's by harmonic_index. */
    __device__ void expand(const double *polynomial, int degree, int k, const harmonic_step *steps,
                           chord chord)
    {
        RowFactors factors(steps, chord, k);
        double sum = polynomial[harmonic_index(k, k)] * factors.now;
#pragma unroll 2
        while (factors.n < degree) {
            factors.advance();
            sum += polynomial[harmonic_index(factors.n, k)] * factors.now;
        }
        coefficients[k] = Real(sum);
    }

    /* Two steps a turn, so that the two running values need not change places. */
    __device__ void evaluate(int degree, const Real (&t)[WAYS], Real (&values)[WAYS]) const
    {
        Real even[WAYS], odd[WAYS], top = degree % 2 ? coefficients[degree] : 0;
        int highest = degree & ~1;
        if (highest == 0) { /* as the removed terms usually are */
#pragma unroll
            for (int way = 0; way < WAYS; way++)
                values[way] = fma(t[way], top, coefficients[0]);
            return;
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            even[way] = fma(2 * t[way], top, coefficients[highest]);
            odd[way] = fma(2 * t[way], even[way], coefficients[highest - 1] - top);
        }
#pragma unroll 1
        for (int k = highest - 2; k > 0; k -= 2) {
            Real upper = coefficients[k], lower = coefficients[k - 1];
#pragma unroll
            for (int way = 0; way < WAYS; way++) {
                even[way] = fma(2 * t[way], odd[way], upper - even[way]);
                odd[way] = fma(2 * t[way], even[way], lower - odd[way]);
            }
        }
#pragma unroll
        for (int way = 0; way < WAYS; way++)
            values[way] = fma(t[way], odd[way], coefficients[0] - even[way]);
    }
};

/* The first `count` polynomials along each of a block's rows, in shared memory. */
template <class Real, int count> struct BlockSeries {
    SharedSteps near;
    double coefficients[Polynomials::ROOM];
    Series<Real> series[ROWS_PER_BLOCK][count];

    /* Every thread calls this. Returns its own row's, and finds its chord meanwhile. */
    __device__ const Series<Real> *expand(const Polynomials &sent, const DeviceArgs &args, int row,
                                          chord *chord)
    {
        const harmonic_step *steps = near.fetch(args.steps, max(sent.degrees[0], sent.degrees[1]));
        /* A warp reads a kernel's arguments one at a time, so every warp takes a few. */
        constexpr int APART = ROW_THREADS / Polynomials::ROOM;
        if (int i = threadIdx.x / APART; threadIdx.x % APART == 0 && i < Polynomials::ROOM)
            coefficients[i] = sent.coefficients[i];
        *chord = chord_at(&args.disc, row);
        near.wait();
        static_assert(BACKEND_POLYNOMIALS == 2, "the threads take the two in turn");
        int second = thread_in_warp() % count, degree = second ? sent.degrees[1] : sent.degrees[0];
        const double *polynomial = (sent.elsewhere ? sent.elsewhere : coefficients) +
                                   second * harmonics_count(sent.degrees[0]);
        Series<Real> *own = series[threadIdx.x / WARP];
#pragma unroll 1
        for (int k = thread_in_warp() / count; k <= degree; k += WARP / count)
            own[second].expand(polynomial, degree, k, steps, *chord);
        __syncwarp();
        return own;
    }
};
