/*
 * What the format readers of flatd-decoder share. That process reads one file and exits, so only
 * what would add up over a stack's frames is ever closed or freed.
 */
#pragma once

#include "daemon/decoder/protocol.h"

struct decoder_input {
    struct bytes file; /* followed by UPLOAD_SLACK zeros */
    const struct input_options *options;
    size_t memory;
};

enum { UPLOAD_SLACK = 4096 };

/*
 * From here on it can open nothing and start nothing. Gives the memory mapped so far; 0 on failure.
 */
size_t sandbox_enter(void);
bool sandbox_limit(size_t memory, int seconds);

/* Zeroed memory, within the limit. NULL on failure. */
void *upload_take(const struct decoder_input *upload, size_t size, struct error *err);

/* upload_take for the header's samples, which it also sets as header->data. */
void *upload_take_samples(const struct decoder_input *upload, struct header *header,
                          struct error *err);

/* Turns the header's picture over from left to right. */
bool upload_mirror(const struct decoder_input *upload, struct header *header, struct error *err);

/* Swaps the header's rows and columns, without moving a sample. */
static inline void header_transpose(struct header *header)
{
    struct samples was = header->samples;
    header->samples =
        (struct samples){was.type, was.height, was.width, was.big_endian, !was.by_columns};
}

/* Whether the limit allows what a library is about to take. */
bool upload_check_size(const struct decoder_input *upload, double size, struct error *err);

/* For a failure in a library, which may be the memory limit's doing. Returns false. */
bool upload_refuse(const struct decoder_input *upload, const char *what, struct error *err);

/* The number that the text holds; `otherwise` if it is blank; NaN for anything else. */
static inline double slice_number_or(struct slice text, double otherwise)
{
    double value;
    text = slice_trim(text, BLANKS);
    return text.at == text.end ? otherwise : slice_number(text, '.', &value) ? value : NAN;
}

/* What can be done before the file has come. */
void hdf5_prepare(void);
void fits_prepare(void);

bool hdf5_read(const struct decoder_input *upload, struct header *header, struct error *err);
bool fits_read(const struct decoder_input *upload, struct header *header, struct error *err);
bool mat_read(const struct decoder_input *upload, struct header *header, struct error *err);
bool tiff_read(const struct decoder_input *upload, struct header *header, struct error *err);
bool zip_file_read(const struct decoder_input *upload, struct header *header, struct error *err);
