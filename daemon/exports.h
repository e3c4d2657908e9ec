/* Answering with a map, or with terms, in the format that the request names. */
#pragma once

#include "daemon/request.h"

struct drawn_map {
    struct buffer *npy;
    const char *name; /* for the file, of characters that need no escaping */
    struct grid grid;
    double wavelength_nm;
};

/* Takes the buffer. With none, it only fails, and leaves *err as it is. */
bool respond_with_map(struct request *request, struct drawn_map map, struct error *err);

/* The object is a result's `fit` or a calibration's flat. */
bool respond_with_terms(struct request *request, json_t *terms, const char *name,
                        struct error *err);
