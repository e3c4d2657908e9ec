/* Whether text that ends in a number, with no line break after it, has lost some of its digits. */
#pragma once

#include "proto/formats/format.h"

enum { MOST_NEIGHBOURS = 256 };

/* The last number of a file, and those of its kind before it, the nearest first. */
struct ending {
    struct slice last, before[MOST_NEIGHBOURS];
    int count;
    char separator, decimal;
};

/* Adds those of a line's cells `from` to `to` that have data. False when it needs no more lines. */
bool ending_add_line(struct ending *ending, struct slice line, int from, int to);

/* Refuses a number that was evidently cut, and doubts one that is not evidently whole. */
bool ending_check(const struct ending *ending, const struct reader *reader, struct error *err);

/* ending_add_line and ending_check, for a file's body whose lines are numbers between blanks. */
bool ending_check_words(struct slice body, const struct reader *reader, struct error *err);

bool ending_refuse(struct slice last, struct error *err);
