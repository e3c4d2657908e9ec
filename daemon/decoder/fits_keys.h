/* What a FITS image's keywords say of its heights and of how it lies. */
#pragma once

#include "daemon/decoder/decoder.h"

#include <fitsio.h>

/* Of the present header unit. NaN if the keyword is there, and is no number. */
double fits_number(fitsfile *file, const char *key, double otherwise);

struct date fits_date(fitsfile *file);

/* Leaves it to the caller to mirror the samples, if header->axes says so. */
bool fits_describe(fitsfile *file, const struct input_options *options, struct header *header,
                   struct error *err);

/* One file is open at a time. NULL on failure. */
fitsfile *fits_open_upload(const struct decoder_input *upload, struct error *err);

/* Goes to the image of this number. If there are not so many, gives how many there are. */
int fits_seek_image(fitsfile *file, int wanted);
