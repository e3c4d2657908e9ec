/* The colours of a picture, from low values to high. */
#pragma once

#include <stdint.h>

enum palette { PALETTE_SEQUENTIAL, PALETTE_DIVERGING, PALETTE_GREY, PALETTE_COUNT };

/* An odd number, so that a diverging palette has a middle. One more entry is for no data. */
enum { COLOURS = 255, NO_DATA_COLOUR = COLOURS };

extern const char *const palette_names[PALETTE_COUNT];

/* sRGB with alpha. */
void palette_fill(enum palette palette, uint8_t colours[COLOURS + 1][4]);
