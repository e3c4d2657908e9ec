#include "proto/formats/samples.h"

#include <float.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "flatd needs a little-endian processor");

enum { TILE_LINES = 64, TILE_LENGTH = 128, LINES_AHEAD = 2, QUAD = 4 };
typedef float quad __attribute__((vector_size(QUAD * sizeof(float))));

static double from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? NAN /* or infinite: no data either way */
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (fraction + 1024) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

#define SWAP8(word) (word)
#define SWAP16 __builtin_bswap16
#define SWAP32 __builtin_bswap32
#define SWAP64 __builtin_bswap64

#define READER(name, type, bits, widen)                                                            \
    VECTORISED static void name(const uint8_t *restrict data, int count, bool big_endian,          \
                                double *restrict values)                                           \
    {                                                                                              \
        for (int i = 0; i < count; i++) {                                                          \
            uint##bits##_t word;                                                                   \
            type value;                                                                            \
            memcpy(&word, data + i * sizeof word, sizeof word);                                    \
            if (big_endian)                                                                        \
                word = SWAP##bits(word);                                                           \
            memcpy(&value, &word, sizeof word);                                                    \
            values[i] = widen(value);                                                              \
        }                                                                                          \
    }

READER(read_f16, uint16_t, 16, from_half)
READER(read_f32, float, 32, (double))
READER(read_f64, double, 64, (double))
READER(read_i8, int8_t, 8, (double))
READER(read_u8, uint8_t, 8, (double))
READER(read_i16, int16_t, 16, (double))
READER(read_u16, uint16_t, 16, (double))
READER(read_i32, int32_t, 32, (double))
READER(read_u32, uint32_t, 32, (double))
READER(read_i64, int64_t, 64, (double))
READER(read_u64, uint64_t, 64, (double))

const struct sample_info sample_types[] = {
    [SAMPLE_F32] = {"f32", 4, read_f32}, [SAMPLE_F64] = {"f64", 8, read_f64},
    [SAMPLE_F16] = {"f16", 2, read_f16}, [SAMPLE_I8] = {"i8", 1, read_i8},
    [SAMPLE_U8] = {"u8", 1, read_u8},    [SAMPLE_I16] = {"i16", 2, read_i16},
    [SAMPLE_U16] = {"u16", 2, read_u16}, [SAMPLE_I32] = {"i32", 4, read_i32},
    [SAMPLE_U32] = {"u32", 4, read_u32}, [SAMPLE_I64] = {"i64", 8, read_i64},
    [SAMPLE_U64] = {"u64", 8, read_u64},
};

size_t samples_size(const struct samples *samples)
{
    return sample_types[samples->type].size * samples->width * samples->height;
}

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

double sample_at(const uint8_t *data, enum sample_type type, bool big_endian)
{
    double value;
    sample_types[type].read(data, 1, big_endian, &value);
    return value;
}

double samples_at(const struct samples *samples, const uint8_t *data, int row, int column)
{
    size_t index = samples->by_columns ? (size_t)column * samples->height + row
                                       : (size_t)row * samples->width + column;
    return sample_at(data + index * sample_types[samples->type].size, samples->type,
                     samples->big_endian);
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

/* Up to TILE_LENGTH samples from this index on. Returns whether any was rounded. */
VECTORISED static bool convert_run(const struct samples *samples, const uint8_t *data, size_t index,
                                   int count, struct sample_rules rules, float *pixels)
{
    const struct sample_info *type = &sample_types[samples->type];
    double values[TILE_LENGTH];
    type->read(data + index * type->size, count, samples->big_endian, values);
    long long rounded = 0;
    for (int i = 0; i < count; i++) {
        double height = values[i] - (sample_has_data(values[i], &rules) ? rules.level : NAN);
        pixels[i] = (float)height;
        rounded += fabs(pixels[i] - height) > 0;
    }
    return rounded > 0;
}

static void turn_quad(const float *from, size_t from_stride, float *to, size_t to_stride)
{
    quad in[QUAD];
    for (int i = 0; i < QUAD; i++)
        memcpy(&in[i], from + i * from_stride, sizeof(quad));
    quad a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
         b = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
         c = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5),
         d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
    const quad out[QUAD] = {
        __builtin_shufflevector(a, c, 0, 1, 4, 5), __builtin_shufflevector(a, c, 2, 3, 6, 7),
        __builtin_shufflevector(b, d, 0, 1, 4, 5), __builtin_shufflevector(b, d, 2, 3, 6, 7)};
    for (int i = 0; i < QUAD; i++)
        memcpy(to + i * to_stride, &out[i], sizeof(quad));
}

/* A run of whole quads, so the last may overlap the one before. */
struct stretch {
    int start, length;
};

static struct stretch stretch_from(int start, int most, int end)
{
    int length = min_int(most, end - start) / QUAD * QUAD;
    return length ? (struct stretch){start, length} : (struct stretch){end - QUAD, QUAD};
}

/* The processor does not predict the jump from one line of a tile to the next. */
static void prefetch(const void *data, size_t size)
{
    enum { CACHE_LINE = 64 };
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch((const char *)data + at);
}

/* A tile at a time, so that both the reads and the writes cover whole cache lines. */
static bool convert_columns(const struct samples *samples, const uint8_t *data,
                            const struct sample_rules *rules, float *pixels)
{
    enum { STRIDE = TILE_LENGTH + 4 * QUAD }; /* or the tile's lines would share cache sets */
    float tile[TILE_LINES * STRIDE];
    size_t width = samples->width, height = samples->height,
           size = sample_types[samples->type].size;
    bool rounded = false;
    struct stretch across, down;
    for (int left = 0; left < samples->width; left = across.start + across.length) {
        across = stretch_from(left, TILE_LINES, samples->width);
        for (int top = 0; top < samples->height; top = down.start + down.length) {
            down = stretch_from(top, TILE_LENGTH, samples->height);
            float *corner = pixels + down.start * width + across.start;
            for (size_t i = 0, j = 0; i < (size_t)across.length; i++) {
                size_t index = (across.start + i) * height + down.start;
                if (i + LINES_AHEAD < (size_t)across.length)
                    prefetch(data + (index + LINES_AHEAD * height) * size, down.length * size);
                for (; j * across.length < (i + 1) * down.length; j++)
                    prefetch(corner + j * width, across.length * sizeof *corner);
                rounded |=
                    convert_run(samples, data, index, down.length, *rules, tile + i * STRIDE);
            }
            for (size_t j = 0; j < (size_t)down.length; j += QUAD)
                for (size_t i = 0; i < (size_t)across.length; i += QUAD)
                    turn_quad(tile + i * STRIDE + j, STRIDE, corner + j * width + i, width);
        }
    }
    return rounded;
}

bool samples_convert(const struct samples *samples, const uint8_t *data,
                     const struct sample_rules *rules, float *pixels)
{
    if (samples->by_columns)
        return convert_columns(samples, data, rules, pixels);
    bool rounded = false;
    size_t count = (size_t)samples->width * samples->height;
    for (size_t at = 0; at < count; at += TILE_LENGTH)
        rounded |= convert_run(samples, data, at,
                               count - at < TILE_LENGTH ? (int)(count - at) : TILE_LENGTH, *rules,
                               pixels + at);
    return rounded;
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
