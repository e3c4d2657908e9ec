/* A form with files in it (RFC 7578), as browsers and curl -F send. */
#pragma once

#include "proto/formats/format.h"
#include "proto/options/settings.h"

struct form {
    struct bytes files[MOST_FRAMES]; /* in their order */
    int count;
};

bool is_multipart(struct slice content_type);

/*
 * Finds the files within the body, and adds the other fields to the options. A body that is not a
 * form after all is itself the file.
 */
bool multipart_open(struct slice content_type, struct bytes body, struct form *form,
                    struct settings *options, struct error *err);
