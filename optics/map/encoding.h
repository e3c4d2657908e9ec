/* Binary numbers in every type and order that formats use, and how either back end makes float32
 * pixels of them. */
#pragma once

#include "optics/map/bitmask.h"
#include "optics/map/frame.h"

#include <stdint.h>
#include <string.h>

/* Each type, with its size in bytes and its name in options. */
/* clang-format off */
#define SAMPLE_TYPES(X) \
    X(F32, 4, "f32") X(F64, 8, "f64") X(F16, 2, "f16") X(I8, 1, "i8") X(U8, 1, "u8") X(I16, 2, "i16") \
    X(U16, 2, "u16") X(I32, 4, "i32") X(U32, 4, "u32") X(I64, 8, "i64") X(U64, 8, "u64")
/* clang-format on */

#define SAMPLE_NAME(name, bytes, text) SAMPLE_##name,
enum sample_type { SAMPLE_TYPES(SAMPLE_NAME) SAMPLE_TYPE_COUNT };
#undef SAMPLE_NAME

struct samples {
    enum sample_type type;
    int width, height;
    bool big_endian, by_columns;
};

struct sample_rules {
    double markers[2];   /* mean no data: the caller's and the file's, or NaN */
    double no_data_from; /* so do values from here up */
    double level;        /* taken off the rest */
};

SHARED_INLINE bool sample_has_data(double value, const struct sample_rules *rules)
{
    return (value > -FRAME_NO_DATA_FROM) & (value < rules->no_data_from) &
           (value != rules->markers[0]) & (value != rules->markers[1]);
}

/* A frame's samples as they came. The data are the host's, and need not be aligned. */
struct encoding {
    struct samples samples;
    const uint8_t *data;
    struct sample_rules rules;
    float *room; /* for the pixels, on a back end that has no memory of its own */
};

SHARED_INLINE size_t sample_size(enum sample_type type)
{
#define SAMPLE_BYTES(name, bytes, text) bytes,
    const uint8_t sizes[] = {SAMPLE_TYPES(SAMPLE_BYTES)};
#undef SAMPLE_BYTES
    return sizes[type];
}

SHARED_INLINE size_t samples_size(const struct samples *samples)
{
    return sample_size(samples->type) * samples->width * samples->height;
}

/* Rows count as they are stored. */
SHARED_INLINE size_t sample_index(const struct samples *samples, int row, int column)
{
    return samples->by_columns ? (size_t)column * samples->height + row
                               : (size_t)row * samples->width + column;
}

SHARED_INLINE double from_half(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31  ? NAN /* or infinite: no data either way */
                       : exponent == 0 ? fraction * 0x1p-24
                                       : (fraction + 1024) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -magnitude : magnitude;
}

#ifdef __CUDA_ARCH__
#define SWAP16(word) __byte_perm(word, 0, 0x4401)
#define SWAP32(word) __byte_perm(word, 0, 0x0123)
#define SWAP64(word) ((uint64_t)SWAP32((uint32_t)(word)) << 32 | SWAP32((uint32_t)((word) >> 32)))
#else
#define SWAP16 __builtin_bswap16
#define SWAP32 __builtin_bswap32
#define SWAP64 __builtin_bswap64
#endif
#define SWAP8(word) (word)

#define RETURN_SAMPLE(type, bits, widen)                                                           \
    {                                                                                              \
        uint##bits##_t word;                                                                       \
        type value;                                                                                \
        memcpy(&word, data, sizeof word);                                                          \
        word = big_endian ? SWAP##bits(word) : word;                                               \
        memcpy(&value, &word, sizeof word);                                                        \
        return widen(value);                                                                       \
    }

/* clang-format off */
SHARED_INLINE double sample_at(const uint8_t *data, enum sample_type type, bool big_endian)
{
    switch (type) {
    case SAMPLE_F32: RETURN_SAMPLE(float, 32, (double))
    case SAMPLE_F64: RETURN_SAMPLE(double, 64, (double))
    case SAMPLE_F16: RETURN_SAMPLE(uint16_t, 16, from_half)
    case SAMPLE_I8: RETURN_SAMPLE(int8_t, 8, (double))
    case SAMPLE_U8: RETURN_SAMPLE(uint8_t, 8, (double))
    case SAMPLE_I16: RETURN_SAMPLE(int16_t, 16, (double))
    case SAMPLE_U16: RETURN_SAMPLE(uint16_t, 16, (double))
    case SAMPLE_I32: RETURN_SAMPLE(int32_t, 32, (double))
    case SAMPLE_U32: RETURN_SAMPLE(uint32_t, 32, (double))
    case SAMPLE_I64: RETURN_SAMPLE(int64_t, 64, (double))
    default: RETURN_SAMPLE(uint64_t, 64, (double))
    }
}
/* clang-format on */

static inline double samples_at(const struct samples *samples, const uint8_t *data, int row,
                                int column)
{
    return sample_at(data + sample_index(samples, row, column) * sample_size(samples->type),
                     samples->type, samples->big_endian);
}

/* NaN for no data. */
SHARED_INLINE float sample_pixel(double value, const struct sample_rules *rules)
{
    return (float)(value - (sample_has_data(value, rules) ? rules->level : NAN));
}

/* Where a frame in the host's memory has a pixel or its sample. Row 0 is the top. */
static inline const void *frame_place(const struct frame *frame, struct position at)
{
    const struct encoding *encoded = frame->encoded;
    if (!encoded)
        return frame_row(frame, at.row) + at.column;
    int row = frame->bottom_up ? frame->height - 1 - at.row : at.row;
    return encoded->data +
           sample_index(&encoded->samples, row, at.column) * sample_size(encoded->samples.type);
}

static inline float frame_pixel(const struct frame *frame, struct position at)
{
    const struct encoding *encoded = frame->encoded;
    const void *place = frame_place(frame, at);
    return !encoded ? *(const float *)place
                    : sample_pixel(sample_at((const uint8_t *)place, encoded->samples.type,
                                             encoded->samples.big_endian),
                                   &encoded->rules);
}

/* Whether making float32 of samples, whose pixels reach this magnitude, rounds any. It may read
 * them all. */
bool encoding_rounds(const struct encoding *encoding, double largest);

/* A frame is converted in bands of rows, which threads may share. */
int encoding_bands(const struct encoding *encoding);
void encoding_convert_band(const struct encoding *encoding, int band);

/* A row of a frame in the host's memory. If it is encoded, it must be stored by rows, and is
 * converted into `room`. */
const float *frame_read_row(const struct frame *frame, int row, float *room);

/* Converts an encoded frame in its room, on this thread. */
void frame_decode(struct frame *frame);
