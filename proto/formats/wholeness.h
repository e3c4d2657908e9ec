/*
 * What a file's content says of whether its writer has finished. Most formats state their size, and
 * are refused when they fall short. But half of a table is a table, and a file that was given its
 * full size beforehand has zeros where the rest will go.
 */
#pragma once

#include "proto/formats/format.h"

enum wholeness {
    LOOKS_WHOLE,
    LOOKS_UNSURE, /* as a rectangle that fills its table does */
    LOOKS_CUT,
};

struct appearance {
    enum wholeness wholeness;
    const char *why;     /* unless it looks whole */
    int columns, rows;   /* of a table with a cell for each pixel; else 0 */
    bool last_row_ended; /* in a line break */
};

/*
 * Of one file, or with `is_frame`, of one of a stack's files. The reader need only give memory, and
 * this fails only for lack of that, or when it is cancelled. A file that cannot be read is left for
 * its measurement to refuse.
 */
bool appearance_of(struct reader *reader, struct bytes file, struct input_options options,
                   bool is_frame, struct appearance *seen, struct error *err);

/* The same, in a folder whose longest earlier table of that width had so many rows; 0 for none. */
struct appearance appearance_beside(struct appearance seen, int usual_rows);

/* The file's size without the zero bytes at its end. */
size_t filled_size(struct bytes file);
