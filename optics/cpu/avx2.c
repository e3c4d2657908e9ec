/* What simd.h needs to know of AVX2 with FMA. */
#include "optics/cpu/kernels.h"

#include <immintrin.h>

#define KERNELS kernels_avx2
#define INTRINSIC(name) _mm256_##name

enum { WAYS = 4 }; /* three vectors a way, in 16 registers */

typedef __m256 vector_ps;
typedef __m256d vector_pd;

/* Moves bit i to the sign of element i, which is what blends and masked loads look at. */
static inline __m256i signs(unsigned bits)
{
    return _mm256_sllv_epi32(_mm256_set1_epi32((int)bits),
                             _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24));
}

static inline vector_ps load_ps(const float *pixels, unsigned bits, float fallback)
{
    return _mm256_blendv_ps(_mm256_set1_ps(fallback), _mm256_maskload_ps(pixels, signs(bits)),
                            _mm256_castsi256_ps(signs(bits)));
}

static inline vector_pd load_pd(const float *pixels, unsigned bits, float fallback)
{
    __m128i wanted = _mm256_castsi256_si128(signs(bits));
    return _mm256_cvtps_pd(_mm_blendv_ps(_mm_set1_ps(fallback), _mm_maskload_ps(pixels, wanted),
                                         _mm_castsi128_ps(wanted)));
}

static inline void store_pd(float *pixels, unsigned bits, vector_pd values)
{
    _mm_maskstore_ps(pixels, _mm256_castsi256_si128(signs(bits)), _mm256_cvtpd_ps(values));
}

static inline vector_ps keep_ps(vector_ps values, unsigned bits)
{
    return _mm256_blendv_ps(_mm256_setzero_ps(), values, _mm256_castsi256_ps(signs(bits)));
}

static inline vector_pd keep_pd(vector_pd values, unsigned bits)
{
    __m256i wanted =
        _mm256_sllv_epi64(_mm256_set1_epi64x(bits), _mm256_setr_epi64x(63, 62, 61, 60));
    return _mm256_blendv_pd(_mm256_setzero_pd(), values, _mm256_castsi256_pd(wanted));
}

static inline vector_pd widen_ps(vector_ps values)
{
    return _mm256_cvtps_pd(_mm256_castps256_ps128(values)) +
           _mm256_cvtps_pd(_mm256_extractf128_ps(values, 1));
}

static inline unsigned has_data(vector_ps pixels, float marker)
{
    vector_ps magnitudes = _mm256_andnot_ps(_mm256_set1_ps(-0.0F), pixels);
    vector_ps finite =
        _mm256_cmp_ps(magnitudes, _mm256_set1_ps((float)FRAME_NO_DATA_FROM), _CMP_LT_OQ);
    return _mm256_movemask_ps(
        _mm256_and_ps(finite, _mm256_cmp_ps(pixels, _mm256_set1_ps(marker), _CMP_NEQ_UQ)));
}

#include "optics/cpu/simd.h"
