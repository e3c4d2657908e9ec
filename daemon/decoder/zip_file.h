/* Zip archives, and the formats that are one. */
#pragma once

#include "daemon/decoder/decoder.h"

#include <zip.h>

struct zip_reader {
    const struct decoder_input *upload;
    zip_source_t *source;
    zip_t *zip;
    zip_int64_t count;
};

/* The name of a member, or "" for a folder or for what a Mac adds to an archive. */
const char *zip_member_name(const struct zip_reader *reader, zip_int64_t index);

/* Inflates a member, and checks it against its size and checksum. */
bool zip_member_load(const struct zip_reader *reader, zip_int64_t index, struct bytes *member,
                     struct error *err);

bool npz_read(const struct zip_reader *reader, struct header *header, struct error *err);

/* `description` is the index of its main.xml. */
bool x3p_read(const struct zip_reader *reader, zip_int64_t description, struct header *header,
              struct error *err);
