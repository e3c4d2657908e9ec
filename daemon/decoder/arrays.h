/* Finding the map, and its coordinates, among the named arrays of a .mat or .npz file. */
#pragma once

#include "daemon/decoder/decoder.h"

enum { ARRAY_NAME_SIZE = 256, MOST_ARRAYS = 1000 };

struct array {
    char name[ARRAY_NAME_SIZE];
    const char *flaw; /* why it cannot be heights, such as "complex"; or NULL */
    struct samples samples;
    const uint8_t *data; /* if it has no flaw */
};

struct arrays {
    const struct decoder_input *upload;
    struct array all[MOST_ARRAYS];
    int count;
    char others[MESSAGE_SIZE / 2]; /* the names of what is too small to matter, or is not numbers */
    /* a name among `others`, such as "units", that may give the heights' unit */
    char unit_note[ARRAY_NAME_SIZE];
};

/* The flaw of an array of booleans. There is none if the file is sent as a mask. */
const char *arrays_flaw_of_logical(const struct arrays *arrays);

/*
 * Adds an array, whose samples have their type and order but no sides. If its values are wanted,
 * *added is the entry in which to put their address; if not, it is NULL.
 */
bool arrays_add(struct arrays *arrays, const char *name, struct array array, int axes,
                const size_t *shape, struct array **added, struct error *err);
void arrays_pass_over(struct arrays *arrays, const char *name);

bool arrays_choose(const struct arrays *arrays, struct header *header, struct error *err);

/* Names a part of a struct or cell. Since a name is only so long, parts lie only so deep. */
PRINTF_LIKE(3)
bool array_name(char name[ARRAY_NAME_SIZE], struct error *err, const char *format, ...);

/* The unit that a name such as "z_nm" ends in. */
struct unit_info array_unit(const struct array *array);

/* coordinates.c */

/* Whether it is the x or the y of a pair. */
bool is_coordinate(const struct arrays *arrays, const struct array *array);

/* Whether a matrix of a frame's size is coordinates, by its name and its even steps. */
bool is_grid(const struct array *array);

/* Turns the header's map by the coordinates that fit it, and gives it what they say of its pixels.
 */
bool coordinates_apply(const struct arrays *arrays, struct header *header, struct error *err);
