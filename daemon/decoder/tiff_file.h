/* libtiff on an upload, for heights and for a camera's frames. One file is open at a time. */
#pragma once

#include "daemon/decoder/decoder.h"

#include <tiffio.h>

/* Counts the pages too, thumbnails apart. NULL on failure. */
TIFF *tiff_open(const struct decoder_input *upload, int *pages, struct error *err);

/* Goes to the page of this number, thumbnails apart. If there are not so many, gives how many. */
int tiff_seek_page(TIFF *tiff, int wanted);

unsigned tiff_short(TIFF *tiff, uint32_t tag, uint16_t otherwise);
uint32_t tiff_long(TIFF *tiff, uint32_t tag, uint32_t otherwise);

bool tiff_check_compression(TIFF *tiff, struct error *err);

/* False if the page's samples are of no type that flatd has. */
bool tiff_sample_type(TIFF *tiff, enum sample_type *type);

/* Whether a warning counts as damage. Some codecs only warn of data that is missing. */
void tiff_heed_warnings(bool heed);
bool tiff_is_damaged(void);
