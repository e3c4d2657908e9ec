/* Answering with a map, a curve or terms, in the format that the request names. */
#pragma once

#include "daemon/api/pictures.h"
#include "daemon/maps/render.h"
#include "proto/measurement/curve.h"

/* Refuses a file that would pass a map off as something else. */
bool exports_check(const struct map_options *options, struct error *err);

/* Takes the buffer. With none, it only fails, and leaves *err as it is. */
bool respond_with_map(struct request *request, struct drawn_map map, struct error *err);

/*
 * respond_with_map in two steps, for a PNG. exports_paint takes over the map's buffer, and
 * respond_with_picture the picture's file.
 */
bool exports_paint(const struct request *request, struct drawn_map drawn, struct picture *picture,
                   struct error *err);
void respond_with_picture(struct request *request, const struct picture *picture);

/* The object is a result's `fit` or a calibration's flat. */
bool respond_with_terms(struct request *request, json_t *terms, const char *name,
                        struct error *err);

bool respond_with_curve(struct request *request, const struct curve *curve, enum map_view view,
                        const char *name, struct error *err);
