/* Evaluating a polynomial along a row: its Chebyshev series there, then Clenshaw's recurrence. */
#pragma once

#include "gpu/rows.cuh"

/* A polynomial on the device. */
struct Polynomial {
    int degree;
    const double *coefficients;
};

/* Queues one copy for all of them. */
inline bool send_polynomials(backend_lane *lane, const polynomial *polynomials, int count,
                             Polynomial *sent, struct error *err)
{
    double packed[BACKEND_POLYNOMIALS * ZERNIKE_MAX_TERMS];
    int used = 0;
    for (int i = 0; i < count; i++) {
        sent[i] = {polynomials[i].degree, lane->coefficients + used};
        for (int j = 0; j < harmonics_count(polynomials[i].degree); j++)
            packed[used++] = polynomials[i].coefficients[j];
    }
    /* A copy from pageable memory has been staged by the time that the call returns. */
    return cuda_ok(cudaMemcpyAsync(lane->coefficients, packed, used * sizeof *packed,
                                   cudaMemcpyHostToDevice, lane->stream),
                   err);
}

/* One warp's, in shared memory. */
template <class Real> struct Series {
    Real coefficients[ZERNIKE_MAX_ORDER + 1];

    __device__ void expand(Polynomial polynomial, const harmonic_step *steps, chord chord)
    {
        for (int k = thread_in_warp(); k <= polynomial.degree; k += WARP) {
            RowFactors factors(steps, chord, k);
            double sum = polynomial.coefficients[harmonic_index(k, k)] * factors.now;
            while (factors.n < polynomial.degree) {
                factors.advance();
                sum += polynomial.coefficients[harmonic_index(factors.n, k)] * factors.now;
            }
            coefficients[k] = Real(sum);
        }
        __syncwarp();
    }

    /* Two steps a turn, so that the two running values need not change places. */
    __device__ void evaluate(int degree, const Real (&t)[WAYS], Real (&values)[WAYS]) const
    {
        Real even[WAYS], odd[WAYS], top = degree % 2 ? coefficients[degree] : 0;
#pragma unroll
        for (int way = 0; way < WAYS; way++) {
            even[way] = 0;
            odd[way] = top;
        }
#pragma unroll 1
        for (int k = degree & ~1; k > 0; k -= 2) {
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
