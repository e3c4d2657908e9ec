/* The transform goes along the rows, then down a cache line's worth of columns at a time. */
#include "optics/pixels/fft.h"
#include "optics/pixels/share.h"

enum { COLUMNS_AT_ONCE = 8, LANES = 8 };

/* A frequency this close to an edge counts as on it, whichever way it was rounded. */
#define ON_EDGE 1e-9

/* cos^2(pi t / 2) within -1 and 1, and 0 beyond, to 1e-7. A library's cosine does not vectorise. */
static inline float hann(float t)
{
    float u = t * t, inside = 1 - u;
    inside = (inside + fabsf(inside)) / 2;
    float cosine =
        inside *
        (1 + u * (-0.23370055F + u * (0.019968957F + u * (-8.9452294e-4F +
                                                          u * (2.4737339e-5F - u * 4.6470e-7F)))));
    return cosine * cosine;
}

VECTORISED void taper_weights(const struct taper *taper, int row, struct span span, float *weights)
{
    const struct window box = taper->box;
    const struct circle *circle = &taper->circle;
    int count = span_length(span);
    if (taper->shape == TAPER_OUTLINE) {
        const float *depths = patch_row(&taper->depths, row - box.top) + (span.first - box.left);
        for (int i = 0; i < count; i++)
            weights[i] = hann(1 - depths[i]);
    } else if (taper->shape == TAPER_RECTANGLE) {
        float down = hann((float)(2 * (row - box.top) + 1 - box.height) / (float)box.height);
        for (int i = 0; i < count; i++)
            weights[i] = down * hann((float)(2 * (span.first + i - box.left) + 1 - box.width) /
                                     (float)box.width);
    } else {
        /* A disc is a ring that runs from one rim to the opposite one. */
        double inner = taper->shape == TAPER_RING ? taper->inner_radius : -circle->radius,
               per_pixel = 2 / (circle->radius - inner);
        float x0 = (float)(span.first - circle->cx),
              y = (float)((row - circle->cy) * circle->aspect), scale = (float)per_pixel,
              middle = (float)((circle->radius + inner) / 2);
        for (int i = 0; i < count; i++) {
            float x = x0 + (float)i;
            weights[i] = hann((sqrtf(x * x + y * y) - middle) * scale);
        }
    }
}

struct transform {
    const struct patch *image;
    const struct taper *taper;
    const struct spectrum *spectrum;
    struct fft *across, *down;
    fftwf_complex *rows;
    size_t stride, line; /* between those rows, and between the columns in scratch */
    double squared_weights[MOST_BANDS];
    float scale;
};

/* Multiplies the weights by the pixels. Returns the sum of the squares of those that met data. */
VECTORISED static double weigh(float *restrict weights, const float *pixels, int count)
{
    double sums[LANES] = {0}, total = 0;
    int whole = count / LANES * LANES;
    for (int first = 0; first < whole; first += LANES)
        for (int i = 0; i < LANES; i++) {
            float weight = zero_if_nan(weights[first + i] + 0 * pixels[first + i]);
            sums[i] += (double)weight * weight;
        }
    for (int i = whole; i < count; i++)
        total += isnan(pixels[i]) ? 0 : (double)weights[i] * weights[i];
    for (int i = 0; i < LANES; i++)
        total += sums[i];
    for (int i = 0; i < count; i++)
        weights[i] *= zero_if_nan(pixels[i]);
    return total;
}

static void transform_rows(void *context, int band, void *scratch)
{
    struct transform *job = context;
    struct window box = job->taper->box;
    float *line = scratch;
    fill_with(line + box.width, job->across->length - box.width, 0);
    for (int y = band * BAND_ROWS; y < min_int((band + 1) * BAND_ROWS, box.height); y++) {
        taper_weights(job->taper, box.top + y, (struct span){box.left, box.left + box.width - 1},
                      line);
        job->squared_weights[band] +=
            weigh(line, patch_row(job->image, box.top + y) + box.left, box.width);
        fftwf_execute_dft_r2c(job->across->single, line, job->rows + y * job->stride);
    }
}

static void transform_columns(void *context, int piece, void *scratch)
{
    const struct transform *job = context;
    const struct patch *power = &job->spectrum->power;
    fftwf_complex *columns = scratch, *waves = columns + COLUMNS_AT_ONCE * job->line;
    int first = piece * COLUMNS_AT_ONCE, rows = job->taper->box.height, length = job->down->length;
    int count = min_int(COLUMNS_AT_ONCE, power->window.height - first);
    for (int y = 0; y < rows; y++) {
        fftwf_complex *from = job->rows + y * job->stride + first;
        __builtin_prefetch(job->rows + min_int(y + 16, rows - 1) * job->stride + first);
        for (int i = 0; i < count; i++)
            __builtin_memcpy(columns[i * job->line + y], from[i], sizeof *from);
    }
    for (int i = 0; i < count; i++) {
        fill_with((float *)(columns + i * job->line + rows), 2 * (length - rows), 0);
        fftwf_execute_dft(job->down->single, columns + i * job->line, waves);
        float *to = patch_row(power, first + i), scale = job->scale;
        for (int k = 0; k < length; k++)
            to[k] = (waves[k][0] * waves[k][0] + waves[k][1] * waves[k][1]) * scale;
    }
}

static bool transform(const struct workshop *shop, struct transform *job, double pixel_area,
                      struct error *err)
{
    int bands = pieces_of(job->taper->box.height, BAND_ROWS);
    if (!share_out(shop, job->image,
                   (struct shares){transform_rows, job, bands, sizeof(float) * job->across->length},
                   err))
        return false;
    double squared_weights = 0;
    for (int band = 0; band < bands; band++)
        squared_weights += job->squared_weights[band];
    job->scale = (float)(pixel_area / squared_weights);
    return share_out(shop, job->image,
                     (struct shares){transform_columns, job,
                                     pieces_of(job->spectrum->power.window.height, COLUMNS_AT_ONCE),
                                     sizeof(fftwf_complex) * (COLUMNS_AT_ONCE + 1) * job->line},
                     err);
}

bool pixels_spectrum(const struct workshop *shop, const struct patch *image,
                     const struct taper *taper, const double pitch[2], struct spectrum *spectrum,
                     struct error *err)
{
    struct extent size = {fft_fast_length(taper->box.width), fft_fast_length(taper->box.height)};
    *spectrum = (struct spectrum){
        size, .step = {1 / (size.width * pitch[0]), 1 / (size.height * pitch[1])}};
    int half = size.width / 2 + 1;
    /* Strides of an odd number of cache lines, so that a column spreads over the whole cache. */
    struct transform job = {image, taper, spectrum, .stride = round_up(half, 8) | 8,
                            .line = round_up(size.height, 8) | 8};
    bool ok = (job.across = fft_get(shop->cache, FFT_REAL, size.width, err)) &&
              (job.down = fft_get(shop->cache, FFT_COMPLEX, size.height, err)) &&
              image_borrow(shop, size.height, half, &spectrum->power, err) &&
              (job.rows = shop->borrow(shop->lender,
                                       sizeof *job.rows * job.stride * taper->box.height, err)) &&
              transform(shop, &job, pitch[0] * pitch[1], err);
    shop->give_back(shop->lender, job.rows);
    fft_release(shop->cache, job.across);
    fft_release(shop->cache, job.down);
    return ok;
}

/* How many frequencies along y, from 0 up, lie below an edge at this one along x. */
static int count_below(const struct spectrum *spectrum, double along_x, double edge)
{
    edge *= 1 - ON_EDGE;
    int all = spectrum->size.height / 2 + 1;
    double reach = edge > along_x ? sqrt(edge * edge - along_x * along_x) / spectrum->step[1] : 0;
    return reach < all ? (int)reach + (reach > (int)reach) : all;
}

void pixels_sum_rings(const struct spectrum *spectrum, const double *edges, int rings, double *sums,
                      double *counts)
{
    struct extent size = spectrum->size;
    for (int ring = 0; ring < rings; ring++)
        sums[ring] = counts[ring] = 0;
    for (int x = 0; x <= size.width / 2; x++) {
        const float *power = patch_row(&spectrum->power, x);
        double along_x = x * spectrum->step[0], copies = x == 0 || 2 * x == size.width ? 1 : 2;
        for (int ring = 0, y = count_below(spectrum, along_x, edges[0]); ring < rings; ring++) {
            double sum = 0;
            int count = 0;
            for (int end = count_below(spectrum, along_x, edges[ring + 1]); y < end; y++) {
                bool has_twin = y > 0 && 2 * y != size.height;
                sum += (double)power[y] + (has_twin ? power[size.height - y] : 0);
                count += 1 + has_twin;
            }
            sums[ring] += copies * sum;
            counts[ring] += copies * count;
        }
    }
}

void pixels_unfold(const struct spectrum *spectrum, const struct patch *to)
{
    struct extent size = spectrum->size;
    for (int top = 0; top < size.height; top += BAND_ROWS)
        for (int column = 0; column < size.width; column++) {
            int x = column - size.width / 2, sign = x < 0 ? -1 : 1;
            const float *power = patch_row(&spectrum->power, sign * x);
            for (int row = top; row < min_int(top + BAND_ROWS, size.height); row++) {
                int y = sign * (row - size.height / 2);
                patch_row(to, row)[column] = power[y < 0 ? y + size.height : y];
            }
        }
}
