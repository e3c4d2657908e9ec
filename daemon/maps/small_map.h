/*
 * A measurement's surface, reduced and rounded until it is good only for pictures. It is stored
 * with a result whose frame keep=auto keeps, and outlasts that frame.
 */
#pragma once

#include "daemon/maps/loader.h"
#include "daemon/maps/paint.h"
#include "optics/metrics/views.h"

enum { SMALL_MAP_SIDE = 256 };

/* As it is stored. Start zeroed; the owner frees `data`. */
struct small_map {
    uint8_t *data;
    size_t size;
};

/*  Replaces what *map held. */
bool small_map_draw(const struct analysis *analysis, struct small_map *map, struct error *err);

/* Leaves picture->file NULL on failure, and when the result has no small map. */
bool small_map_paint(struct loader *loader, long long seq, struct picture_options options,
                     struct picture *picture, struct error *err);
