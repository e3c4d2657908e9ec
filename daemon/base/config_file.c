#include "daemon/base/config_file.h"

#include "proto/base/encoding.h"

#include <errno.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

struct parser {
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
    struct parser *parser = context;
    ssize_t length = parser->failed ? -1 : getline(&parser->text, &parser->capacity, parser->file);
    if (length < 0)
        return NULL;
    parser->line++;
    const char *text = parser->text + strspn(parser->text, " \t");
    if (strlen(parser->text) != (size_t)length)
        parser->failed = !error_set(parser->err, ERR_BAD_OPTION, "this is not plain text");
    else if (snprintf(line, size, "%s", strchr("#;", *text) ? "" : text) >= size)
        parser->failed =
            !error_set(parser->err, ERR_BAD_OPTION, "the line is longer than %d bytes", size - 2);
    else if (strcspn(text, "\r\n") + strlen("\r\n") < strlen(text))
        parser->failed =
            !error_set(parser->err, ERR_BAD_OPTION, "lines must end in LF or CRLF, not CR alone");
    return parser->failed ? NULL : line;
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

static bool set_key(struct parser *parser, const char *section, const char *name, const char *value)
{
    struct error *err = parser->err;
    if (*section && !names_equal(section, "flatd"))
        return error_set(err, ERR_BAD_OPTION, "%.60s is under [%s]; the only section is [flatd]",
                         name, section);
    const struct option_def *option = options_find(parser->table, name);
    if (!option)
        return options_refuse_name(&parser->table, 1, name, err);
    char *copy = strdup(value);
    bool ok = copy ? settings_add(&parser->seen, name, value, err) &&
                         option_set(option, bare_value(copy), parser->values, err)
                   : error_no_memory(err);
    free(copy);
    return ok;
}

static int on_key(void *context, const char *section, const char *name, const char *value)
{
    struct parser *parser = context;
    parser->failed = !set_key(parser, section, name, value);
    return !parser->failed;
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
    struct parser parser = {
        .file = fmemopen(text, size, "r"), .table = table, .values = values, .err = err};
    int bad_line = parser.file ? ini_parse_stream(next_line, &parser, on_key, &parser) : 0;
    bool starved = !parser.file || ferror(parser.file);
    if (parser.file)
        fclose(parser.file);
    free(text);
    free(parser.text);
    settings_clear(&parser.seen);
    if (starved)
        return error_no_memory(err);
    if (bad_line != 0 && !(parser.failed && bad_line == parser.line))
        return error_set(err, ERR_BAD_OPTION, "%s:%d: expected key = value", path, bad_line);
    return !parser.failed || error_prefix(err, "%s:%d", path, parser.line);
}
