#include "daemon/base/config_file.h"

#include "optics/base/common.h"
#include "proto/base/encoding.h"

#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

struct reading {
    FILE *file;
    char *text; /* getline's */
    size_t capacity;
    int line;
    const struct option_table *table;
    void *values;
    struct settings seen;
    struct error *err;
    bool failed;
};

/*
 * Left to itself, inih would split a long line in two, stop at a NUL, and join an indented line to
 * the key above it.
 */
static char *next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
    ssize_t length =
        reading->failed ? -1 : getline(&reading->text, &reading->capacity, reading->file);
    if (length < 0)
        return NULL;
    reading->line++;
    const char *text = reading->text + strspn(reading->text, " \t");
    if (strlen(reading->text) != (size_t)length)
        reading->failed = !error_set(reading->err, ERR_BAD_OPTION, "this is not plain text");
    else if (snprintf(line, size, "%s", strchr("#;", *text) ? "" : text) >= size)
        reading->failed =
            !error_set(reading->err, ERR_BAD_OPTION, "the line is longer than %d bytes", size - 2);
    else if (strcspn(text, "\r\n") + strlen("\r\n") < strlen(text))
        reading->failed =
            !error_set(reading->err, ERR_BAD_OPTION, "lines must end in LF or CRLF, not CR alone");
    return reading->failed ? NULL : line;
}

/* Takes off quotes, or else a comment that begins with '#'; inih knows only ';'. */
static char *bare_value(char *value)
{
    char *quote = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    if (quote && strchr("#", quote[1 + strspn(quote + 1, " \t")])) {
        *quote = '\0';
        return value + 1;
    }
    for (char *blank = strpbrk(value, " \t"); blank; blank = strpbrk(blank + 1, " \t"))
        if (blank[strspn(blank, " \t")] == '#') {
            *blank = '\0';
            break;
        }
    return value;
}

static bool set_key(struct reading *reading, const char *section, const char *name,
                    const char *value)
{
    struct error *err = reading->err;
    if (*section && !names_equal(section, "flatd"))
        return error_set(err, ERR_BAD_OPTION, "%.60s is under [%s]; the only section is [flatd]",
                         name, section);
    const struct option_def *option = options_find(reading->table, name);
    if (!option)
        return options_refuse_name(&reading->table, 1, name, err);
    char *copy = strdup(value);
    bool ok = copy ? settings_add(&reading->seen, name, value, err) &&
                         option_set(option, bare_value(copy), reading->values, err)
                   : error_no_memory(err);
    free(copy);
    return ok;
}

static int on_key(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    reading->failed = !set_key(reading, section, name, value);
    return !reading->failed;
}

/* The whole file as UTF-8. free() it. */
static char *read_text(const char *path, size_t *size, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file) {
        error_format(err, ERR_SYSTEM_FAILURE, "cannot open %s: %s", path, strerror(errno));
        return NULL;
    }
    char *bytes = malloc(MIB + 1), *text = NULL;
    *size = bytes ? fread(bytes, 1, MIB + 1, file) : 0;
    if (!bytes || ferror(file))
        error_format(err, ERR_SYSTEM_FAILURE, "cannot read %s: %s", path, strerror(errno));
    else if (*size > MIB)
        error_format(err, ERR_BAD_OPTION, "%s is larger than 1 MiB", path);
    else
        text = encoding_decode(bytes, size, err);
    fclose(file);
    free(bytes);
    return text;
}

bool config_file_read(const char *path, const struct option_table *table, void *values,
                      struct error *err)
{
    size_t size;
    char *text = read_text(path, &size, err);
    if (!text)
        return false;
    struct reading reading = {
        .file = fmemopen(text, size, "r"), .table = table, .values = values, .err = err};
    int bad_line = reading.file ? ini_parse_stream(next_line, &reading, on_key, &reading) : 0;
    bool starved = !reading.file || ferror(reading.file);
    if (reading.file)
        fclose(reading.file);
    free(text);
    free(reading.text);
    settings_clear(&reading.seen);
    if (starved)
        return error_no_memory(err);
    if (bad_line != 0 && !(reading.failed && bad_line == reading.line))
        return error_set(err, ERR_BAD_OPTION, "%s:%d: expected key = value", path, bad_line);
    return !reading.failed ||
           error_set(err, err->code, "%s:%d: %s", path, reading.line, err->message);
}
