/* A result's readings in few bytes. The store keeps them, so that a statistic parses no JSON. */
#pragma once

#include "proto/statistics/readings.h"

/* So many fit in an entry of an SQLite index, beside labels of a usual length. */
enum { MOST_PACKED_BYTES = 880 };

struct packed_readings {
    size_t size;
    uint8_t data[MOST_PACKED_BYTES];
};

/*
 * Takes the figures that have limits, the bands, the single values and then the coefficients, for
 * as long as there is room. Of a result with parts=each it takes nothing.
 */
void readings_pack(json_t *result, struct packed_readings *packed);

/* False if these bytes do not tell, so that the result itself must be read. */
bool readings_find(const uint8_t *data, size_t size, struct named_figure figure,
                   struct reading *reading);
