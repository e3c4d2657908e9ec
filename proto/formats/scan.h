/* Reading text that has no NUL at its end, and may be as large as a frame. */
#pragma once

#include "optics/base/common.h"

#include <stdbool.h>
#include <string.h>

#define BLANKS " \t\r\n\f\x1A" /* the last ends a file from DOS */
#define HARD_SPACE "\u00A0"

struct slice {
    const char *at, *end;
};

/* The arguments for "%.*s" that quote the start of one in a message. */
#define QUOTE(slice) (int)(slice_size(slice) < 40 ? slice_size(slice) : 40), (slice).at

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, text + strlen(text)};
}

static inline size_t slice_size(struct slice text)
{
    return (size_t)(text.end - text.at);
}

static inline bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1A';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | ' ') >= 'a' && (c | ' ') <= 'z';
}

static inline bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static inline bool slice_has(struct slice text, char c)
{
    return memchr(text.at, c, slice_size(text)) != NULL;
}

struct slice slice_trim(struct slice text, const char *set);

/* As slice_trim, and takes off no-break spaces too. */
struct slice slice_strip(struct slice text, const char *set);

/* Whether it is one of the words, which have spaces between them. Letter case is ignored. */
bool slice_among(struct slice text, const char *words);

/* The line that `at` is in, counted from 1. */
size_t line_number(struct slice whole, const char *at);

/* Each of these takes something off the front of *rest, and is false when it is not there. */

/* A line ends in LF, CR LF or CR. */
bool take_line(struct slice *rest, struct slice *line);
bool take_word(struct slice *rest, struct slice *word);

/* A word that hard spaces end too, for formats whose numbers have no groups of digits. */
bool take_field(struct slice *rest, struct slice *field);
bool take_fields(struct slice *rest, const char *words); /* all of these, in any letter case */

bool take_until(struct slice *rest, const char *set, struct slice *before);
bool take_prefix(struct slice *rest, const char *prefix); /* in any letter case */

/* A decimal number, rounded as strtod would. `mark` is its decimal mark. */
bool take_number(struct slice *rest, char mark, double *value);

/* Takes a line off the back of *rest. */
bool take_last_line(struct slice *rest, struct slice *line);

/* Whether all of the text is one number. */
static inline bool slice_number(struct slice text, char mark, double *value)
{
    return take_number(&text, mark, value) && text.at == text.end;
}

/* As many fields as are numbers, up to `most`. NaN and the infinities count. Gives how many. */
size_t take_numbers(struct slice *rest, size_t most, double *values);

/* Whether it is one of the ways of writing that a pixel has no data. */
bool means_no_data(struct slice text);
