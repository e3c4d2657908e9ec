/* The date and time of measurement that a file gives, read from the ways that programs write it. */
#pragma once

#include "proto/formats/scan.h"

struct date {
    enum {
        DATE_UNKNOWN,
        DATE_DAY,
        DATE_LOCAL,
        DATE_UTC
    } kind;            /* the instrument's clock is local */
    long long seconds; /* since 1970 on that clock */
};

/* Each of these is unknown for a date that no instrument can have written. */

struct date date_from_unix(double seconds);

/* A local time, from the year, month, day, hour, minute and second. */
struct date date_from_fields(const int fields[6]);

/* A local time, or a day, that is all of the text and is laid out as for strptime. */
struct date date_spelt(struct slice text, const char *layout);

/* A day or a time in ISO 8601, with or without its zone. */
struct date date_from_iso(struct slice text);

/*
 * A day, and perhaps its time, in any of the ways in which programs print them. One such as
 * 3/4/2020 is unknown, since the order of its day and month depends on the country.
 */
struct date date_from_text(struct slice text);

/* As date_from_text, for a separate day and time. Gives the day if the time cannot be read. */
struct date date_from_parts(struct slice day, struct slice time);

enum { DATE_TEXT_SIZE = 32 };

/* In ISO 8601. Returns `text`, or NULL if the date is unknown. */
char *date_text(struct date date, char text[DATE_TEXT_SIZE]);
