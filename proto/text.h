/* Text of any length, built with stdio. Unlike open_memstream's, it never comes out cut short. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Must not move while it is open. */
struct text {
    FILE *out;
    char *data;
    size_t size, capacity;
    bool failed;
};

/* False when memory runs out. */
bool text_open(struct text *text);

/* Closes it. The caller frees the text, which is NULL if memory ran out at any point. */
char *text_finish(struct text *text);
