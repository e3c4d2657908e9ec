/* Transforms of images, and the PSD's window and rings. */
#include "gpu/image/fft.cuh"
#include "gpu/image/images.cuh"

/* Each of so many threads has an envelope of its own, and takes rows in turn. */
constexpr int MOST_ENVELOPES = 2048;

/* Few rings are cut into slices, until there are about so many warps. */
constexpr int RING_WARPS = 4096;

bool gpu_measure_depths(const workspace *ws, const mask *solid, taper *given, struct error *err)
{
    backend_lane *lane = ws->lane;
    taper taper = *given;
    int threads = min_int(MOST_ENVELOPES, int(round_up(taper.box.height, WARP)));
    size_t room = taper.box.width + 2;
    bitmask mask;
    Scratch<parabola> memory(lane);
    if (!lane_mask(lane, &solid->bits, &mask, err) || !memory.take(threads * room, err))
        return false;
    parabola *envelopes = memory;
    for_pixels(lane, {taper.box.width, 1},
               [=] __device__(int, int x) { depths_down(&mask, &taper, {x, x}); });
    auto take_rows = [=] __device__(int warp, int own) {
        int thread = warp * WARP + own;
        extremes depths = {0, 0};
        for (int y = thread; y < taper.box.height; y += threads)
            depths.high = fmaxf(depths.high, depths_across(&taper, y, envelopes + thread * room));
        return depths;
    };
    extremes depths = {0, 0};
    bool ok = fold_pixels(lane, {WARP, threads / WARP}, &depths, take_rows, err);
    given->deepest = depths.high;
    return ok;
}

bool gpu_transform(const workspace *ws, const patch *given, const taper *window,
                   const double pitch[2], spectrum *spectrum, struct error *err)
{
    backend_lane *lane = ws->lane;
    if (!spectrum_open(ws, window, pitch, spectrum, err))
        return false;
    extent size = spectrum->size;
    patch image = *given, power = spectrum->power;
    taper taper = *window;
    Scratch<float> padded_memory(lane);
    Scratch<float2> wave_memory(lane);
    if (!padded_memory.take(size_t(size.width) * size.height, err) ||
        !wave_memory.take(window_size(power.window), err))
        return false;
    float *padded = padded_memory;
    float2 *waves = wave_memory;
    auto weigh = [=] __device__(int y, int x) {
        int row = taper.box.top + y, column = taper.box.left + x;
        float pixel = x < taper.box.width && y < taper.box.height ? patch_row(&image, row)[column]
                                                                  : NAN,
              weight = 0;
        if (!isnan(pixel))
            taper_weights(&taper, row, {column, column}, &weight);
        padded[y * size.width + x] = weight * zero_if_nan(pixel);
        return double(weight) * weight;
    };
    double squared_weights = 0;
    if (!fold_pixels(lane, size, &squared_weights, weigh, err) ||
        !fft_image(lane, size, padded, waves, err))
        return false;
    float scale = float(pitch[0] * pitch[1] / squared_weights);
    for_pixels(lane, extent_of(&power), [=] __device__(int x, int y) {
        float2 wave = waves[y * power.window.height + x];
        patch_row(&power, x)[y] = (wave.x * wave.x + wave.y * wave.y) * scale;
    });
    return true;
}

bool gpu_sum_rings(const workspace *ws, const spectrum *given, const double *host_edges, int count,
                   ring *rings, struct error *err)
{
    Scratch<double> memory(ws->lane);
    if (!memory.send(host_edges, count + 1, err))
        return false;
    spectrum spectrum = *given;
    const double *edges = memory;
    int slices = ceil_div(RING_WARPS, count);
    auto sum_slice = [=] __device__(int warp, int own) {
        const double *edge = edges + warp / slices;
        ring sum = {0, 0};
        for (int x = warp % slices; x <= spectrum.size.width / 2; x += slices)
            for (int y = count_below(&spectrum, x, edge[0]) + own,
                     end = count_below(&spectrum, x, edge[1]);
                 y < end; y += WARP)
                ring_add(&sum, &spectrum, x, y);
        return sum;
    };
    const ring *parts = fold_rows(ws->lane, {WARP, count * slices}, ring{0, 0}, sum_slice, err);
    for (int i = 0; parts && i < count * slices; i++)
        rings[i / slices] = i % slices ? join(rings[i / slices], parts[i]) : parts[i];
    return parts != nullptr;
}

void gpu_unfold(const workspace *ws, const spectrum *given, const patch *image)
{
    spectrum spectrum = *given;
    patch to = *image;
    for_pixels(ws->lane, extent_of(image), [=] __device__(int row, int column) {
        patch_row(&to, row)[column] = unfolded(&spectrum, row, column);
    });
}

bool gpu_fourier(const workspace *ws, const patch *real, const patch *imaginary, struct error *err)
{
    extent size = extent_of(real);
    Scratch<double2> memory(ws->lane);
    if (!memory.take(window_size(real->window), err))
        return false;
    double2 *lines = memory;
    float *reals = real->pixels, *imaginaries = imaginary->pixels;
    for (int down = 0; down < 2; down++) {
        extent turned = down ? extent{size.height, size.width} : size;
        int apart = down ? 1 : size.width, step = down ? size.width : 1;
        for_pixels(ws->lane, turned, [=] __device__(int line, int k) {
            lines[line * turned.width + k] = {reals[line * apart + k * step],
                                              imaginaries[line * apart + k * step]};
        });
        if (!fft_rows(ws->lane, turned, lines, false, err))
            return false;
        for_pixels(ws->lane, turned, [=] __device__(int line, int k) {
            reals[line * apart + k * step] = float(lines[line * turned.width + k].x);
            imaginaries[line * apart + k * step] = float(lines[line * turned.width + k].y);
        });
    }
    return true;
}
