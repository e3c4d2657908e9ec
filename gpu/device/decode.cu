/* Makes float32 rows of samples that came to the card in any other type or order. */
#include "gpu/device/lane.cuh"

/* A block takes a square, and each thread a sample in several of its lines. */
constexpr int SQUARE = 32, SQUARE_LINES = 8;

template <class Word>
__global__ void __launch_bounds__(SQUARE *SQUARE_LINES)
    decode_squares(samples layout, sample_rules rules, const Word *__restrict__ words,
                   float *__restrict__ pixels)
{
    __shared__ float square[SQUARE][SQUARE + 1];
    int left = blockIdx.x * SQUARE, top = blockIdx.y * SQUARE;
    extent size = {layout.width, layout.height};
#pragma unroll
    for (int i = 0; i < SQUARE; i += SQUARE_LINES) {
        int line = threadIdx.y + i, y = layout.by_columns ? threadIdx.x : line,
            x = layout.by_columns ? line : threadIdx.x;
        if (!extent_holds(size, left + x, top + y))
            continue;
        uint64_t word = words[sample_index(&layout, top + y, left + x)];
        square[y][x] = sample_pixel(
            sample_at(reinterpret_cast<const uint8_t *>(&word), layout.type, layout.big_endian),
            &rules);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SQUARE; i += SQUARE_LINES) {
        int y = threadIdx.y + i, x = threadIdx.x;
        if (extent_holds(size, left + x, top + y))
            pixels[size_t(top + y) * layout.width + left + x] = square[y][x];
    }
}

template <class Word>
static bool decode(backend_lane *lane, const encoding *encoded, float *pixels, struct error *err)
{
    const samples &layout = encoded->samples;
    Scratch<Word> words(lane);
    if (!words.take(size_t(layout.width) * layout.height, err) ||
        !lane_upload(lane, words, encoded->data, samples_size(&layout), err))
        return false;
    dim3 squares((layout.width + SQUARE - 1) / SQUARE, (layout.height + SQUARE - 1) / SQUARE);
    decode_squares<Word><<<squares, dim3(SQUARE, SQUARE_LINES), 0, lane->stream>>>(
        layout, encoded->rules, words, pixels);
    return true;
}

bool lane_decode(backend_lane *lane, const encoding *encoded, float *pixels, struct error *err)
{
    size_t size = sample_size(encoded->samples.type);
    return (size == 1   ? decode<uint8_t>
            : size == 2 ? decode<uint16_t>
            : size == 4 ? decode<uint32_t>
                        : decode<uint64_t>)(lane, encoded, pixels, err);
}
