#include "proto/formats/list_lines.h"

#include "proto/options/option.h"

#include <string.h>

char *list_next_line(char **text, int *number)
{
    while (**text) {
        char *line = *text + strspn(*text, " \t;,"), *end = line + strcspn(line, "\r\n");
        *text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        ++*number;
        if (*line && *line != '#')
            return line;
    }
    return NULL;
}

static void cut_end(char *text, const char *blanks)
{
    for (size_t length = strlen(text); length > 0 && strchr(blanks, text[length - 1]);)
        text[--length] = '\0';
}

static char *unquoted(char *text)
{
    cut_end(text, " \t\"");
    return text + strspn(text, " \t\"");
}

bool list_split(char *line, char **fields, int count)
{
    const char *separators = strchr(line, ';') ? ";" : ", \t";
    if (strchr(line, '\t') && !strchr(line, ';'))
        separators = " \t"; /* here too, a comma is a decimal one */
    for (int i = count - 1; i > 0; i--) {
        char *cut = NULL;
        cut_end(line, " \t;,");
        for (char *c = line; *c; c++)
            cut = strchr(separators, *c) ? c : cut;
        if (!cut)
            return false;
        *cut = '\0';
        fields[i] = unquoted(cut + 1);
    }
    cut_end(line, " \t;,");
    fields[0] = unquoted(line);
    return *fields[0];
}

bool list_number(char *field, double *value)
{
    static const char minus[] = "\u2212";
    char *comma = strchr(field, ',');
    if (comma)
        *comma = '.';
    if (strncmp(field, minus, strlen(minus)) == 0)
        *(char *)memmove(field, field + strlen(minus) - 1, strlen(field) - strlen(minus) + 2) = '-';
    return parse_number(field, value);
}
