/* Fourier transforms through cuFFT, which is loaded on first use. Each lane keeps its plans warm.
 */
#pragma once

#include "gpu/device/lane.cuh"

/* Queues a two-dimensional transform, into rows of width / 2 + 1. It may overwrite `image`. */
bool fft_image(backend_lane *lane, extent size, float *image, float2 *waves, struct error *err);

/* Queues a transform of each row, in place, and with no scaling. */
bool fft_rows(backend_lane *lane, extent size, double2 *rows, bool back, struct error *err);
