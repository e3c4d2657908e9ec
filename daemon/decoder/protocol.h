/*
 * The messages between flatd and flatd-decoder, on the decoder's standard input and output: a task
 * and the file go one way; an answer, and perhaps the samples, come back. Then the decoder exits.
 */
#pragma once

#include "proto/formats/format.h"

/* An upgrade may replace the decoder under a running daemon. */
#define DECODER_STAMP ("flatd " FLATD_VERSION)
enum { STAMP_SIZE = 32, DECODER_MISMATCH = 64 /* its exit status then */ };

struct decoder_task {
    char stamp[STAMP_SIZE];
    size_t answer_size, file_size;
    size_t memory; /* that it may take beside the file */
    int seconds;
    struct input_options options;
};

#define SAMPLES_FOLLOW SIZE_MAX

struct decoder_answer {
    int ok;
    struct error error;
    char format[FORMAT_NAME_SIZE];
    struct header header; /* its pointers mean nothing, save that a unit's name is or is not NULL */
    size_t offset;        /* of the samples in the file, or SAMPLES_FOLLOW */
};
