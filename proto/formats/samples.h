/* Arrays of binary numbers, in every type and order that formats use. */
#pragma once

#include "optics/map/frame.h"

#include <stdint.h>

enum sample_type {
    SAMPLE_F32,
    SAMPLE_F64,
    SAMPLE_F16,
    SAMPLE_I8,
    SAMPLE_U8,
    SAMPLE_I16,
    SAMPLE_U16,
    SAMPLE_I32,
    SAMPLE_U32,
    SAMPLE_I64,
    SAMPLE_U64,
    SAMPLE_TYPE_COUNT
};

struct sample_info {
    const char *name; /* begins with the kind: f, i or u */
    size_t size;
    void (*read)(const uint8_t *data, int count, bool big_endian, double *values);
};

extern const struct sample_info sample_types[SAMPLE_TYPE_COUNT];

struct samples {
    enum sample_type type;
    int width, height;
    bool big_endian, by_columns;
};

struct sample_rules {
    double markers[2];   /* mean no data: the caller's and the file's, or NaN */
    double no_data_from; /* so do values from here up */
    double level;        /* taken off the rest */
};

static inline bool sample_has_data(double value, const struct sample_rules *rules)
{
    return (value > -FRAME_NO_DATA_FROM) & (value < rules->no_data_from) &
           (value != rules->markers[0]) & (value != rules->markers[1]);
}

size_t samples_size(const struct samples *samples);

/* The value as this type would store it; NaN when it cannot. */
double sample_nearest(enum sample_type type, double value);

/* The data need not be aligned. */
double sample_at(const uint8_t *data, enum sample_type type, bool big_endian);
double samples_at(const struct samples *samples, const uint8_t *data, int row, int column);

/* Writes float32 rows with NaN for no data. Returns whether any value had to be rounded. */
bool samples_convert(const struct samples *samples, const uint8_t *data,
                     const struct sample_rules *rules, float *pixels);

/* Turns the picture over from left to right. */
void samples_mirror(const struct samples *samples, uint8_t *data);

/* Writes one big-endian float, or an integer that is in range. Gives its end. */
uint8_t *sample_put_big(uint8_t *out, enum sample_type type, double value);
