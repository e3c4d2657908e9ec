/*
 * What a file's content says of whether its writer has finished. Most formats state their size, and
 * are refused when they fall short. But half of a table is a table, and a file that was given its
 * full size beforehand has zeros where the rest will go.
 */
#pragma once

#include "proto/base/json.h"
#include "proto/formats/format.h"

enum wholeness {
    LOOKS_WHOLE,
    LOOKS_UNSURE, /* as a rectangle that fills its table does */
    LOOKS_CUT,
};

struct appearance {
    enum wholeness wholeness;
    const char *why;   /* unless it looks whole */
    int columns, rows; /* of a table with a cell for each pixel; else 0 */
};

/* `usual_rows` has the most rows of the folder's earlier tables, as appearance_remember keeps it.
 */
struct appearance appearance_of(struct bytes file, const struct input_options *options,
                                json_t *usual_rows);

/* False when memory runs out. */
bool appearance_remember(json_t *usual_rows, int columns, int rows);

/* The file's size without the zero bytes at its end. */
size_t filled_size(struct bytes file);
