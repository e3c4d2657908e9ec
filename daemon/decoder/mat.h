/* MATLAB's .mat. Arrays within structs and cells count like any other, under MATLAB's names. */
#pragma once

#include "daemon/decoder/arrays.h"

#include <matio.h>
#include <stdio.h>

/* A file of version 5 to 7. */
struct mat_file {
    mat_t *mat;
    struct bytes plain; /* what the library reads: the file with nothing in it compressed */
    FILE *stream;
    bool big_endian;
};

bool mat_open(const struct decoder_input *upload, struct mat_file *file, struct error *err);

/* Adds the arrays of a file of version 7.3. */
bool mat73_list(struct arrays *arrays, struct error *err);
