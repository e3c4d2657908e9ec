/* What simd.h needs to know of AVX-512 (F, DQ and VL). */
#include "optics/cpu/kernels.h"

#include <immintrin.h>

#define KERNELS kernels_avx512
#define INTRINSIC(name) _mm512_##name

enum { WAYS = 8 }; /* three vectors a way, in 32 registers */

typedef __m512 vector_ps;
typedef __m512d vector_pd;

static inline vector_ps load_ps(const float *pixels, unsigned bits, float fallback)
{
    return _mm512_mask_loadu_ps(_mm512_set1_ps(fallback), bits, pixels);
}

static inline vector_pd load_pd(const float *pixels, unsigned bits, float fallback)
{
    return _mm512_cvtps_pd(_mm256_mask_loadu_ps(_mm256_set1_ps(fallback), bits, pixels));
}

static inline void store_pd(float *pixels, unsigned bits, vector_pd values)
{
    _mm256_mask_storeu_ps(pixels, bits, _mm512_cvtpd_ps(values));
}

static inline vector_ps keep_ps(vector_ps values, unsigned bits)
{
    return _mm512_maskz_mov_ps(bits, values);
}

static inline vector_pd keep_pd(vector_pd values, unsigned bits)
{
    return _mm512_maskz_mov_pd(bits, values);
}

static inline vector_pd widen_ps(vector_ps values)
{
    return _mm512_cvtps_pd(_mm512_castps512_ps256(values)) +
           _mm512_cvtps_pd(_mm512_extractf32x8_ps(values, 1));
}

static inline unsigned has_data(vector_ps pixels, float marker)
{
    __mmask16 finite = _mm512_cmp_ps_mask(_mm512_abs_ps(pixels),
                                          _mm512_set1_ps((float)FRAME_NO_DATA_FROM), _CMP_LT_OQ);
    return _mm512_mask_cmp_ps_mask(finite, pixels, _mm512_set1_ps(marker), _CMP_NEQ_UQ);
}

#include "optics/cpu/simd.h"
