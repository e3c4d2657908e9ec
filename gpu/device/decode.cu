/* Makes float32 rows of samples that came to the card in any other type or order. */
#include "gpu/device/lane.cuh"

/* A block takes a square. Each thread has two samples in each of several of its lines, which are
 * the rows or the columns, as they are stored. */
constexpr int SQUARE = 64, THREADS_ALONG = 32, THREADS_ACROSS = 8;
constexpr int EACH = SQUARE * SQUARE / THREADS_ALONG / THREADS_ACROSS;

/* A frame this large comes in two parts, and the first is converted while the last eighth is on its
 * way. */
constexpr size_t LEAST_SPLIT_BYTES = 8 * MIB;

static __device__ int own_line(int i)
{
    return threadIdx.y + i / 2 * THREADS_ACROSS;
}

static __device__ int own_place(int i)
{
    return threadIdx.x + i % 2 * THREADS_ALONG;
}

template <sample_type type, class Word>
__global__ void __launch_bounds__(THREADS_ALONG *THREADS_ACROSS)
    decode_squares(samples layout, sample_rules rules, int first_line,
                   const Word *__restrict__ words, float *__restrict__ pixels)
{
    __shared__ float square[SQUARE][SQUARE + 1];
    int place = blockIdx.x * SQUARE, line = first_line + blockIdx.y * SQUARE;
    extent size = {layout.width, layout.height},
           stored = layout.by_columns ? extent{size.height, size.width} : size;
    Word loaded[EACH];
#pragma unroll
    for (int i = 0; i < EACH; i++)
        loaded[i] = extent_holds(stored, place + own_place(i), line + own_line(i))
                        ? words[(line + own_line(i)) * stored.width + place + own_place(i)]
                        : 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        Word word = loaded[i];
        square[own_line(i)][own_place(i)] = sample_pixel(
            sample_at(reinterpret_cast<const uint8_t *>(&word), type, layout.big_endian), &rules);
    }
    __syncthreads();
    int left = layout.by_columns ? line : place, top = layout.by_columns ? place : line;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
        int y = own_line(i), x = own_place(i);
        if (extent_holds(size, left + x, top + y))
            pixels[(top + y) * size.width + left + x] =
                layout.by_columns ? square[x][y] : square[y][x];
    }
}

template <sample_type type, class Word>
static bool decode(backend_lane *lane, const encoding *encoded, float *pixels, struct error *err)
{
    const samples &layout = encoded->samples;
    int length = layout.by_columns ? layout.height : layout.width,
        lines = layout.by_columns ? layout.width : layout.height,
        split = samples_size(&layout) < LEAST_SPLIT_BYTES ? 0 : lines * 7 / 8 / SQUARE * SQUARE;
    if (!lane->samples.reserve(ceil_div(samples_size(&layout), sizeof(uint64_t)), err))
        return false;
    auto *words = reinterpret_cast<Word *>(+lane->samples);
    auto upload = [&](size_t first, size_t end) {
        return lane_upload(lane, words + first * length,
                           encoded->data + first * length * sizeof(Word),
                           (end - first) * length * sizeof(Word), err);
    };
    auto convert = [&](int first, int end, cudaStream_t stream) {
        decode_squares<type, Word><<<dim3(ceil_div(length, SQUARE), ceil_div(end - first, SQUARE)),
                                     dim3(THREADS_ALONG, THREADS_ACROSS), 0, stream>>>(
            layout, encoded->rules, first, words, pixels);
    };
    if ((split > 0 && !(upload(0, split) &&
                        stream_follow(lane->beside, lane->stream, lane->handed_over, err))) ||
        !upload(split, lines))
        return false;
    if (split > 0)
        convert(0, split, lane->beside);
    convert(split, lines, lane->stream);
    return split == 0 || stream_follow(lane->stream, lane->beside, lane->handed_over, err);
}

template <size_t size>
using WordOf = std::conditional_t<
    size == 1, uint8_t,
    std::conditional_t<size == 2, uint16_t, std::conditional_t<size == 4, uint32_t, uint64_t>>>;

bool lane_decode(backend_lane *lane, const encoding *encoded, float *pixels, struct error *err)
{
#define X(name, bytes, text) decode<SAMPLE_##name, WordOf<bytes>>,
    static constexpr decltype(&lane_decode) by_type[] = {SAMPLE_TYPES(X)};
#undef X
    return by_type[encoded->samples.type](lane, encoded, pixels, err);
}
