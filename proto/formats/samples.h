/* What readers and writers need of arrays of binary numbers. */
#pragma once

#include "optics/map/encoding.h"

struct sample_info {
    const char *name; /* begins with the kind: f, i or u */
    size_t size;
    void (*read)(const uint8_t *data, int count, bool big_endian, double *values);
};

extern const struct sample_info sample_types[SAMPLE_TYPE_COUNT];

/* The value as this type would store it; NaN when it cannot. */
double sample_nearest(enum sample_type type, double value);

/* Turns the picture over from left to right. */
void samples_mirror(const struct samples *samples, uint8_t *data);

/* Writes one big-endian float, or an integer that is in range. Gives its end. */
uint8_t *sample_put_big(uint8_t *out, enum sample_type type, double value);
