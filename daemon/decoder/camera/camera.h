/* A camera's frames. Each format's reader hands its pictures, one by one, to frames_add. */
#pragma once

#include "daemon/decoder/decoder.h"

enum { COLOURS = 3, PALETTE_SIZE = 256 };

/* Counts as a file lays them out. It is borrowed only for the call that takes it. */
struct shot {
    struct samples samples;
    const uint8_t *data;                          /* the first row's first count, or its red */
    ptrdiff_t column_step, row_step, colour_step; /* in bytes; the last is 0 for grey */
    unsigned orientation;                         /* as TIFF and EXIF number it, or 0 */
    bool bottom_up;                               /* as in a header: the caller may overrule it */
    bool white_is_zero;
    const uint8_t (*palette)[COLOURS]; /* or NULL */
    int palette_size;
};

struct frames {
    const struct decoder_input *upload; /* with the file that is being read */
    struct header *header;
    struct shot first;        /* its pointers mean nothing */
    uint8_t *counts[COLOURS]; /* grey is in the first; a colour that is not wanted is NULL */
};

bool frames_add(struct frames *frames, const struct shot *shot, struct error *err);

/* Gives the header the counts of one colour. */
void frames_finish(const struct frames *frames);

/* Memory within the limit, for the caller to free. NULL on failure. */
void *frames_scratch(const struct frames *frames, double size, struct error *err);

/* The orientation in EXIF data, from its TIFF header on; 0 if it gives none. */
unsigned exif_orientation(struct bytes exif);

bool bmp_frames(struct frames *frames, struct error *err);
bool fits_frames(struct frames *frames, struct error *err);
bool jpeg_frames(struct frames *frames, struct error *err);
bool npy_frames(struct frames *frames, struct error *err);
bool png_frames(struct frames *frames, struct error *err);
bool tiff_frames(struct frames *frames, struct error *err);

/* Whether camera_read takes this file. */
bool camera_reads(struct bytes file);
bool camera_read(const struct decoder_input *upload, struct header *header, struct error *err);
