#include "client/flatctl/files.h"

#include "optics/base/hashing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool file_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

uint8_t *file_read_all(FILE *file, size_t *size)
{
    struct stat status;
    size_t capacity =
        fstat(fileno(file), &status) == 0 && status.st_size > 0 ? (size_t)status.st_size + 1 : MIB;
    uint8_t *data = NULL;
    for (*size = 0; !feof(file); capacity *= 2) {
        uint8_t *grown = realloc(data, capacity);
        if (grown) {
            data = grown;
            *size += fread(data + *size, 1, capacity - *size, file);
        }
        if (!grown || ferror(file)) {
            free(data);
            return NULL;
        }
    }
    if (data) /* the last read came up short, so there is room */
        data[*size] = '\0';
    return data;
}

uint8_t *file_load(const char *path, size_t *size)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    uint8_t *data = file ? file_read_all(file, size) : NULL;
    if (!data)
        complain(OUTCOME_REFUSED, "cannot read %s: %s", path, strerror(errno));
    if (file && file != stdin)
        fclose(file);
    return data;
}

char *hash_text(struct bytes bytes, const char *salt, char text[HASH_SIZE])
{
    XXH128_hash_t sum =
        XXH3_128bits_withSeed(bytes.data, bytes.size, XXH3_64bits(salt, strlen(salt)));
    snprintf(text, HASH_SIZE, "%016llx%016llx", (unsigned long long)sum.high64,
             (unsigned long long)sum.low64);
    return text;
}
