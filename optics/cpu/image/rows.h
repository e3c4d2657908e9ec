/* The CPU's operations on images, and how they share an image's work between threads. */
#pragma once

#include "optics/backend/formulas.h"
#include "optics/base/parallel.h"

#define DECLARE(name) IMAGE_OP_TYPE(name) cpu_##name;
IMAGE_OPS(DECLARE)
#undef DECLARE

enum { BAND_ROWS = 32, MOST_BANDS = FRAME_MAX_SIDE / BAND_ROWS };

/* As parallel_for_pieces, on as many threads as the image deserves. */
bool parallel_image(const struct workspace *ws, const struct patch *image,
                    struct parallel_loop loop, struct error *err);

void parallel_rows(const struct workspace *ws, struct window window,
                   void (*work)(const void *context, int row), const void *context);

/* Writes a row of the mask from a byte of 0 or 1 for each pixel. The bytes have room for any row.
 */
void pack_flags(uint8_t flags[FRAME_MAX_SIDE], const struct bitmask *mask, int row);
