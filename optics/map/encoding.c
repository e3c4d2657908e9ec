#include "optics/map/encoding.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "flatd needs a little-endian processor");

enum { TILE_LINES = 64, TILE_LENGTH = 128, LINES_AHEAD = 2, QUAD = 4 };
typedef float quad __attribute__((vector_size(QUAD * sizeof(float))));

bool encoding_rounds(const struct encoding *encoding, double largest)
{
    const struct samples *samples = &encoding->samples;
    const struct sample_rules *rules = &encoding->rules;
    if (rules->level == 0 && samples->type != SAMPLE_F64 &&
        (samples->type == SAMPLE_F32 || largest < 0x1p24))
        return false;
    const uint8_t *end = encoding->data + samples_size(samples);
    for (const uint8_t *at = encoding->data; at < end; at += sample_size(samples->type)) {
        double value = sample_at(at, samples->type, samples->big_endian);
        if (fabs(sample_pixel(value, rules) - (value - rules->level)) > 0)
            return true;
    }
    return false;
}

static inline void convert_as(enum sample_type type, bool big_endian, const uint8_t *restrict data,
                              size_t count, struct sample_rules rules, float *restrict pixels)
{
    for (size_t i = 0; i < count; i++)
        pixels[i] = sample_pixel(sample_at(data + i * sample_size(type), type, big_endian), &rules);
}

VECTORISED static void convert_run(const struct encoding *encoding, size_t index, size_t count,
                                   float *pixels)
{
    const uint8_t *data = encoding->data + index * sample_size(encoding->samples.type);
    switch (encoding->samples.type) {
#define X(name, bytes, text)                                                                       \
    case SAMPLE_##name:                                                                            \
        convert_as(SAMPLE_##name, encoding->samples.big_endian, data, count, encoding->rules,      \
                   pixels);                                                                        \
        break;
        SAMPLE_TYPES(X)
#undef X
    default:
        break;
    }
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
static void convert_columns(const struct encoding *encoding, int first, int end)
{
    enum { STRIDE = TILE_LENGTH + 4 * QUAD }; /* or the tile's lines would share cache sets */
    float tile[TILE_LINES * STRIDE];
    const struct samples *samples = &encoding->samples;
    size_t width = samples->width, height = samples->height, size = sample_size(samples->type);
    struct stretch across, down;
    for (int left = 0; left < samples->width; left = across.start + across.length) {
        across = stretch_from(left, TILE_LINES, samples->width);
        for (int top = first; top < end; top = down.start + down.length) {
            down = stretch_from(top, TILE_LENGTH, end);
            float *corner = encoding->room + down.start * width + across.start;
            for (size_t i = 0, j = 0; i < (size_t)across.length; i++) {
                size_t index = (across.start + i) * height + down.start;
                if (across.start + i + LINES_AHEAD < width)
                    prefetch(encoding->data + (index + LINES_AHEAD * height) * size,
                             down.length * size);
                for (; j * across.length < (i + 1) * down.length; j++)
                    prefetch(corner + j * width, across.length * sizeof *corner);
                convert_run(encoding, index, down.length, tile + i * STRIDE);
            }
            for (size_t j = 0; j < (size_t)down.length; j += QUAD)
                for (size_t i = 0; i < (size_t)across.length; i += QUAD)
                    turn_quad(tile + i * STRIDE + j, STRIDE, corner + j * width + i, width);
        }
    }
}

/* The last also takes the rows that are left over, so that each has a whole quad. */
int encoding_bands(const struct encoding *encoding)
{
    return max_int(encoding->samples.height / TILE_LENGTH, 1);
}

void encoding_convert_band(const struct encoding *encoding, int band)
{
    size_t width = encoding->samples.width;
    int first = band * TILE_LENGTH,
        end = band + 1 < encoding_bands(encoding) ? first + TILE_LENGTH : encoding->samples.height;
    if (encoding->samples.by_columns)
        convert_columns(encoding, first, end);
    else
        convert_run(encoding, first * width, (end - first) * width, encoding->room + first * width);
}

const float *frame_read_row(const struct frame *frame, int row, float *room)
{
    if (!frame->encoded)
        return frame_row(frame, row);
    size_t stored = frame->bottom_up ? frame->height - 1 - row : row;
    convert_run(frame->encoded, stored * frame->width, frame->width, room);
    return room;
}

void frame_decode(struct frame *frame)
{
    if (!frame->encoded)
        return;
    for (int band = 0; band < encoding_bands(frame->encoded); band++)
        encoding_convert_band(frame->encoded, band);
    frame->pixels = frame->encoded->room;
    frame->encoded = NULL;
}
