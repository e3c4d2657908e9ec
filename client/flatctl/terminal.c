#include "client/flatctl/terminal.h"

#include "proto/base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

enum { C1_FIRST_BYTE = 0xC2 };

struct filter {
    FILE *to;
    bool is_terminal;
    bool is_data; /* such as CSV, whose lines may end in a carriage return */
    char held;    /* a byte that may begin a C1 control, until the next one shows; else 0 */
};

static struct filter out, errors;

static void put_escaped(struct filter *filter, char byte)
{
    unsigned char code = byte;
    bool c1 = text_is_c1_control(filter->held, byte);
    if (filter->held && !c1)
        putc(filter->held, filter->to);
    filter->held = code == C1_FIRST_BYTE ? byte : 0;
    if (c1 || (iscntrl(code) && byte != '\n' && byte != '\t' && !(byte == '\r' && filter->is_data)))
        fprintf(filter->to, "\\u%04x", code);
    else if (!filter->held)
        putc(byte, filter->to);
}

static ssize_t write_filtered(void *context, const char *data, size_t size)
{
    struct filter *filter = context;
    if (filter->is_data && !filter->is_terminal)
        fwrite(data, 1, size, filter->to);
    else
        for (size_t i = 0; i < size; i++)
            put_escaped(filter, data[i]);
    return fflush(filter->to) == 0 && !ferror(filter->to) ? (ssize_t)size : 0;
}

static bool interpose(FILE **stream, struct filter *filter)
{
    *filter = (struct filter){*stream, .is_terminal = isatty(fileno(*stream))};
    FILE *filtered = fopencookie(filter, "w", (cookie_io_functions_t){.write = write_filtered});
    if (!filtered)
        return false;
    setvbuf(filter->to, NULL, _IOFBF, 0);
    setvbuf(filtered, NULL, filter->is_terminal || filter == &errors ? _IOLBF : _IOFBF, 0);
    *stream = filtered; /* glibc's manual allows this */
    return true;
}

bool terminal_escape_controls(void)
{
    return interpose(&stdout, &out) && interpose(&stderr, &errors);
}

void terminal_expect_data(void)
{
    fflush(stdout);
    out.is_data = true;
}
