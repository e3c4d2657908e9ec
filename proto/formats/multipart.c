#include "proto/formats/multipart.h"

#include <stdio.h>

enum { LONGEST_BOUNDARY = 200, LONGEST_PREAMBLE = 1024, LONGEST_HEAD = 8192, LONGEST_FIELD = 1024 };

struct part {
    struct slice name, content;
    bool is_file;
};

bool is_multipart(struct slice content_type)
{
    return take_prefix(&content_type, "multipart/form-data");
}

/* A parameter of a header such as: form-data; name="a;b". Its `at` is NULL if it is not there. */
static struct slice parameter(struct slice header, const char *names)
{
    struct slice name, value;
    for (take_until(&header, ";", &value); take_prefix(&header, ";");
         take_until(&header, ";", &name)) {
        take_until(&header, "=;", &name);
        take_prefix(&header, "=");
        take_until(&header, take_prefix(&header, "\"") ? "\"" : ";", &value);
        if (slice_among(slice_trim(name, BLANKS), names))
            return slice_trim(value, BLANKS);
    }
    return (struct slice){0};
}

static const char *find(struct slice text, size_t within, const char *wanted)
{
    return memmem(text.at, slice_size(text) < within ? slice_size(text) : within, wanted,
                  strlen(wanted));
}

/* From just after a delimiter to just after the next. */
static bool take_part(struct slice *rest, const char *delimiter, struct part *part)
{
    const char *head_end = find(*rest, LONGEST_HEAD, "\r\n\r\n");
    if (!head_end)
        return false;
    *part = (struct part){.name = slice_of("")};
    for (struct slice head = {rest->at, head_end}, line; take_line(&head, &line);)
        if (take_prefix(&line, "Content-Disposition:")) {
            struct slice name = parameter(line, "name");
            part->name = name.at ? name : part->name;
            part->is_file = parameter(line, "filename filename*").at != NULL;
        }
    rest->at = head_end + strlen("\r\n\r\n");
    const char *end = find(*rest, SIZE_MAX, delimiter);
    part->content = (struct slice){rest->at, end};
    rest->at = end ? end + strlen(delimiter) : rest->end;
    return end != NULL;
}

static bool add_field(const struct part *part, struct settings *options, struct error *err)
{
    char name[LONGEST_FIELD], value[LONGEST_FIELD];
    if (slice_has(part->content, '\0') || slice_has(part->name, '\0'))
        return error_set(err, ERR_BAD_OPTION, "the field %.*s holds a NUL byte", QUOTE(part->name));
    snprintf(name, sizeof name, "%.*s", (int)slice_size(part->name), part->name.at);
    snprintf(value, sizeof value, "%.*s", (int)slice_size(part->content), part->content.at);
    return settings_add(options, name, value, err);
}

bool multipart_open(struct slice content_type, struct bytes body, struct form *form,
                    struct settings *options, struct error *err)
{
    struct slice boundary = parameter(content_type, "boundary"), rest = bytes_text(body);
    char delimiter[LONGEST_BOUNDARY + sizeof "\r\n--"];
    *form = (struct form){.files = {body}, .count = 1};
    if (boundary.at == boundary.end || slice_size(boundary) > LONGEST_BOUNDARY)
        return true;
    snprintf(delimiter, sizeof delimiter, "\r\n--%.*s", (int)slice_size(boundary), boundary.at);
    const char *opening = delimiter + strlen("\r\n"),
               *first = find(rest, LONGEST_PREAMBLE, opening);
    if (!first)
        return true;
    form->count = 0;
    for (rest.at = first + strlen(opening); !take_prefix(&rest, "--");) {
        struct part part;
        if (!take_part(&rest, delimiter, &part))
            return error_set(err, ERR_BAD_REQUEST,
                             "the form is truncated: it lacks its closing boundary");
        /* Some clients give the file no name, but no option is so long. */
        if (part.is_file || slice_size(part.content) >= LONGEST_FIELD ||
            slice_among(part.name, "file frame")) {
            if (form->count < MOST_FRAMES)
                form->files[form->count] =
                    (struct bytes){(const uint8_t *)part.content.at, slice_size(part.content)};
            form->count++;
        } else if (!add_field(&part, options, err)) {
            return false;
        }
    }
    return (form->count > 0 && form->count <= MOST_FRAMES) ||
           error_set(err, ERR_BAD_REQUEST,
                     "the form holds %d files; send one, with curl as -F file=@FILE, or a stack of "
                     "%d to %d",
                     form->count, LEAST_FRAMES, MOST_FRAMES);
}
