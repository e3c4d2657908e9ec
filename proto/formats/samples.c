#include "proto/formats/samples.h"

#include <float.h>
#include <string.h>

#define X(name, bytes, text)                                                                       \
    VECTORISED static void read_##name(const uint8_t *restrict data, int count, bool big_endian,   \
                                       double *restrict values)                                    \
    {                                                                                              \
        for (int i = 0; i < count; i++)                                                            \
            values[i] =                                                                            \
                sample_at(data + i * sample_size(SAMPLE_##name), SAMPLE_##name, big_endian);       \
    }
SAMPLE_TYPES(X)
#undef X

#define X(name, bytes, text) {text, bytes, read_##name},
const struct sample_info sample_types[] = {SAMPLE_TYPES(X)};
#undef X

double sample_nearest(enum sample_type type, double value)
{
    if (type == SAMPLE_F64)
        return value;
    if (type == SAMPLE_F32)
        return fabs(value) <= FLT_MAX ? (float)value : value;
    if (type == SAMPLE_F16) {
        double step = exp2(fmax(floor(log2(fabs(value))), -14) - 10);
        return rint(value / step) * step;
    }
    double values = exp2(8.0 * (double)sample_types[type].size);
    double least = sample_types[type].name[0] == 'u' ? 0 : -values / 2;
    return value == floor(value) && value >= least && value <= least + values - 1 ? value : NAN;
}

uint8_t *sample_put_big(uint8_t *out, enum sample_type type, double value)
{
    uint64_t word = 0;
    size_t size = sample_types[type].size;
    if (type == SAMPLE_F64)
        memcpy(&word, &value, size);
    else if (type == SAMPLE_F32)
        memcpy(&word, &(float){(float)value}, size);
    else
        word = (uint64_t)llrint(value);
    word = SWAP64(word << (64 - 8 * size));
    return mempcpy(out, &word, size);
}

void samples_mirror(const struct samples *samples, uint8_t *data)
{
    size_t size = sample_types[samples->type].size,
           across = samples->by_columns ? size * samples->height : size,
           down = samples->by_columns ? size : size * samples->width;
    for (int row = 0; row < samples->height; row++) {
        uint8_t *left = data + row * down, *right = left + (samples->width - 1) * across;
        for (uint8_t spare[sizeof(double)]; left < right; left += across, right -= across) {
            memcpy(spare, left, size);
            memcpy(left, right, size);
            memcpy(right, spare, size);
        }
    }
}
