/*
 * Reading HDF5, for Zygo's, 4D's and MATLAB's files. Nothing here follows a link out of the file.
 */
#pragma once

#include "daemon/decoder/decoder.h"

#include <hdf5.h>

enum { H5_TEXT_SIZE = 256, H5_LONG_TEXT_SIZE = 1 << 20 };

/* Negative if it is not there. */
hid_t h5_open(hid_t parent, const char *path);

/* Opens the child of a group that the option `image` picks among those that hold `inner`. */
bool h5_choose(const struct decoder_input *upload, hid_t group, const char *inner, hid_t *child,
               struct error *err);

/*
 * An attribute, or with `member` one member of it. NaN, or empty, if it is missing or unsuitable.
 */
double h5_number(hid_t object, const char *name, const char *member);
double h5_list_item(hid_t object, const char *name, const char *member, size_t index);
struct slice h5_text(hid_t object, const char *name, const char *member, char text[H5_TEXT_SIZE]);

/* A long text attribute, which is empty rather than cut short. It lasts until the next call. */
struct slice h5_long_text(hid_t object, const char *name);

/* A column of text from a table. NULL if it is not one. */
char **h5_column(hid_t table, const char *member, size_t *count);

bool h5_heights(const struct decoder_input *upload, hid_t dataset, struct header *header,
                struct error *err);

/* The readers of each maker's layout. Each is given a file that was recognised as its own. */
bool zygo_datx_read(const struct decoder_input *upload, hid_t file, struct header *header,
                    struct error *err);
bool foursight_read(const struct decoder_input *upload, hid_t file, struct header *header,
                    struct error *err);
bool fourd_read(const struct decoder_input *upload, hid_t file, struct header *header,
                struct error *err);

/* Sets to NaN the heights that a 4Sight measurement's analysis mask leaves out. */
bool foursight_apply_mask(const struct decoder_input *upload, hid_t measurement,
                          struct header *header, struct error *err);
