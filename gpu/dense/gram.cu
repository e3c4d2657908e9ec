/* The Gram matrix of basis images. Pairs of panels are numbered along the rows of a lower
 * triangle, by harmonic_index. A block multiplies two panels of 48 images over some of the tiles, a
 * strip at a time, and each of its nine warps keeps 16 x 16 of the products. */
#include "gpu/dense/images.cuh"

#include <mma.h>

namespace wmma = nvcuda::wmma;

constexpr int SIDE = 16, SQUARES = 3, PANEL = SIDE * SQUARES;
constexpr int GRAM_WARPS = SQUARES * SQUARES, GRAM_THREADS = GRAM_WARPS * WARP;
constexpr int KEPT = SIDE * SIDE / WARP; /* products that a thread keeps */

/* The work of one launch, in tiles times pairs of panels. */
constexpr int BAND_WORK = 1 << 15;

template <class Stored> struct Products;

/* Products of FP16 pairs, on tensor cores: each half of one value by each half of the other. */
template <> struct Products<Halves> {
    static constexpr int PITCH = STRIP_PIXELS + 8; /* keeps rows off each other's banks */
    using Sums = wmma::fragment<wmma::accumulator, SIDE, SIDE, SIDE, float>;
    static_assert(Sums::num_elements == KEPT, "a thread keeps its part of a fragment");

    struct alignas(32) Panel {
        __half halves[2][PANEL][PITCH];

        __device__ void set(int image, int pixel, Halves value)
        {
            halves[0][image][pixel] = value.high;
            halves[1][image][pixel] = value.low;
        }
    };

    float sums[KEPT] = {};

    /* Tensor cores round their sums toward zero, so each starts afresh, the small products first.
     */
    __device__ void add(const Panel &left, int row, const Panel &right, int column)
    {
#pragma unroll
        for (int pixel = 0; pixel < STRIP_PIXELS; pixel += SIDE) {
            wmma::fragment<wmma::matrix_a, SIDE, SIDE, SIDE, __half, wmma::row_major> a[2];
            wmma::fragment<wmma::matrix_b, SIDE, SIDE, SIDE, __half, wmma::col_major> b[2];
#pragma unroll
            for (int half = 0; half < 2; half++) {
                wmma::load_matrix_sync(a[half], &left.halves[half][row][pixel], PITCH);
                wmma::load_matrix_sync(b[half], &right.halves[half][column][pixel], PITCH);
            }
            Sums product;
            wmma::fill_fragment(product, 0);
#pragma unroll
            for (int pair = 3; pair >= 0; pair--)
                wmma::mma_sync(product, a[pair / 2], b[pair % 2], product);
#pragma unroll
            for (int i = 0; i < KEPT; i++)
                sums[i] += product.x[i];
        }
    }

    /* A fragment's layout is not published, so load one whose elements are their own places. */
    static __device__ void find_places(int (&places)[KEPT])
    {
        __shared__ alignas(32) float numbered[SIDE * SIDE];
        if (threadIdx.x < SIDE * SIDE)
            numbered[threadIdx.x] = threadIdx.x;
        __syncthreads();
        Sums loaded;
        wmma::load_matrix_sync(loaded, numbered, SIDE, wmma::mem_row_major);
#pragma unroll
        for (int i = 0; i < KEPT; i++)
            places[i] = int(loaded.x[i]);
    }
};

/* Products in float64. A thread has two rows and four columns. */
template <> struct Products<double> {
    struct Panel {
        double values[PANEL][STRIP_PIXELS + 1];

        __device__ void set(int image, int pixel, double value) { values[image][pixel] = value; }
    };

    double sums[KEPT] = {};

    static __device__ int row_of(int i) { return thread_in_warp() / 4 + i / 4 * 8; }

    static __device__ int column_of(int i) { return thread_in_warp() % 4 + i % 4 * 4; }

    __device__ void add(const Panel &left, int row, const Panel &right, int column)
    {
#pragma unroll 4
        for (int pixel = 0; pixel < STRIP_PIXELS; pixel++)
#pragma unroll
            for (int i = 0; i < KEPT; i++)
                sums[i] = fma(left.values[row + row_of(i)][pixel],
                              right.values[column + column_of(i)][pixel], sums[i]);
    }

    static __device__ void find_places(int (&places)[KEPT])
    {
#pragma unroll
        for (int i = 0; i < KEPT; i++)
            places[i] = row_of(i) * SIDE + column_of(i);
    }
};

/* Zeros stand for the pixels off the mask, and for images past the last. */
template <class Stored>
static __device__ void stage(Tiles<Stored> tiles, int tile, int pixel, bool inside, int first_image,
                             typename Products<Stored>::Panel &panel)
{
    constexpr int TURNS = (PANEL + GRAM_WARPS - 1) / GRAM_WARPS;
    Stored values[TURNS] = {};
#pragma unroll
    for (int turn = 0, i = threadIdx.x / WARP; turn < TURNS; turn++, i += GRAM_WARPS)
        if (inside && i < PANEL && first_image + i < tiles.images)
            values[turn] = tiles.line(tile, first_image + i)[pixel];
#pragma unroll
    for (int turn = 0, i = threadIdx.x / WARP; turn < TURNS; turn++, i += GRAM_WARPS)
        if (i < PANEL)
            panel.set(i, thread_in_warp(), values[turn]);
}

/* Calls visit(total, place) for each of this thread's totals, and its place in the block's
 * partial sums. */
template <class Stored, class Visit>
static __device__ void each_total(double (&totals)[KEPT], double *partials, int row, int column,
                                  Visit visit)
{
    int places[KEPT];
    Products<Stored>::find_places(places);
    double *partial = partials + (size_t(blockIdx.y) * gridDim.x + blockIdx.x) * PANEL * PANEL;
#pragma unroll
    for (int i = 0; i < KEPT; i++)
        visit(totals[i], partial[(row + places[i] / SIDE) * PANEL + column + places[i] % SIDE]);
}

/* Writes partials[blockIdx.y][pair][PANEL][PANEL]; of a pair on the diagonal, only the lower
 * squares. With `later`, it adds to the totals that an earlier band left there. */
template <class Stored>
static __global__ void __launch_bounds__(GRAM_THREADS)
    multiply_panels(Tiles<Stored> tiles, bitmask mask, double *partials, bool later)
{
    __shared__ typename Products<Stored>::Panel panels[2];
    int pair = blockIdx.x, left = 0, warp = threadIdx.x / WARP;
    while (harmonic_index(left + 1, 0) <= pair)
        left++;
    int right = pair - harmonic_index(left, 0), row = warp / SQUARES * SIDE,
        column = warp % SQUARES * SIDE;
    bool diagonal = left == right,
         wanted = left * PANEL + row < tiles.images && (!diagonal || column <= row);
    double totals[KEPT] = {};
    if (later) {
        each_total<Stored>(totals, partials, row, column,
                           [](double &total, double &place) { total = place; });
        __syncthreads(); /* before find_places writes its table again */
    }
    for (int tile = blockIdx.y; tile < tiles.count; tile += gridDim.y) {
        Products<Stored> products;
        unsigned all_bits =
            strip_bits(&mask, tiles.strips[tile * TILE_STRIPS + thread_in_warp() % TILE_STRIPS]);
        for (int i = 0; i < TILE_STRIPS; i++) {
            unsigned bits = __shfl_sync(WHOLE_WARP, all_bits, i);
            if (!bits)
                continue;
            int pixel = i * STRIP_PIXELS + thread_in_warp();
            bool inside = bits >> thread_in_warp() & 1;
            stage(tiles, tile, pixel, inside, left * PANEL, panels[0]);
            if (!diagonal)
                stage(tiles, tile, pixel, inside, right * PANEL, panels[1]);
            __syncthreads();
            if (wanted)
                products.add(panels[0], row, panels[!diagonal], column);
            __syncthreads();
        }
#pragma unroll
        for (int i = 0; i < KEPT; i++)
            totals[i] += products.sums[i];
    }
    each_total<Stored>(totals, partials, row, column,
                       [](double &total, double &place) { place = total; });
}

/* Adds up the partial sums: a warp for each element of the lower triangle, which it mirrors. */
static __global__ void __launch_bounds__(ROW_THREADS)
    join_partials(const double *partials, int partial_count, int pairs, int size, double *gram)
{
    int row = blockIdx.y, column = warp_row();
    if (column > row)
        return;
    const double *first =
        partials +
        (size_t(harmonic_index(row / PANEL, column / PANEL)) * PANEL + row % PANEL) * PANEL +
        column % PANEL;
    double sum = 0;
    for (int i = thread_in_warp(); i < partial_count; i += WARP)
        sum += first[size_t(i) * pairs * PANEL * PANEL];
    sum = warp_join(sum);
    if (thread_in_warp() == 0)
        gram[row * size + column] = gram[column * size + row] = sum;
}

template <class Stored>
static bool multiply(backend_lane *lane, Tiles<Stored> tiles, bitmask mask, double *gram,
                     struct error *err)
{
    int size = tiles.images, pairs = harmonic_index(ceil_div(size, PANEL), 0);
    int partial_count =
        min_int(max_int(blocks_at_once(lane, multiply_panels<Stored>, GRAM_THREADS) / pairs, 1),
                tiles.count);
    Scratch<double> partials(lane), joined(lane);
    if (!partials.take(size_t(partial_count) * pairs * PANEL * PANEL, err) ||
        !joined.take(size * size, err))
        return false;
    /* A band is a multiple of partial_count tiles, so each block adds its tiles in the order
     * that a single launch would. */
    int band_tiles = partial_count * max_int(BAND_WORK / (partial_count * pairs), 1);
    auto multiply_band = [&](int first, int count) {
        multiply_panels<<<dim3(pairs, partial_count), GRAM_THREADS, 0, lane->stream>>>(
            tiles.band(first, count), mask, partials, first > 0);
    };
    if (!lane_bands(lane, tiles.count, band_tiles, err, multiply_band))
        return false;
    join_partials<<<dim3(row_blocks(size), size), ROW_THREADS, 0, lane->stream>>>(
        partials, partial_count, pairs, size, joined);
    return lane_receive(lane, gram, joined, sizeof *gram * size * size, err);
}

bool cuda_images_gram(const workspace *ws, const basis_images *images, const bitmask *mask,
                      double *gram, struct error *err)
{
    bitmask on_device;
    return lane_mask(ws->lane, mask, &on_device, err) && images->visit([&](auto tiles) {
        return multiply(ws->lane, tiles, on_device, gram, err);
    });
}
