#include "daemon/zmq/imports.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct redirection {
    const char *library, *function;
    uintptr_t replacement;
    int done, failed;
};

/* NULL when it has none of that type. */
static const ElfW(Phdr) * segment_of(const struct dl_phdr_info *library, ElfW(Word) type)
{
    for (int i = 0; i < library->dlpi_phnum; i++)
        if (library->dlpi_phdr[i].p_type == type)
            return &library->dlpi_phdr[i];
    return NULL;
}

static void *memory_at(uintptr_t address)
{
    return (void *)address; // NOLINT(performance-no-int-to-ptr): ELF has addresses as integers
}

/* From the library's dynamic section; 0 when it is not there. */
static uintptr_t value_of(const struct dl_phdr_info *library, int tag)
{
    const ElfW(Phdr) *dynamic = segment_of(library, PT_DYNAMIC);
    const ElfW(Dyn) *entry = dynamic ? memory_at(library->dlpi_addr + dynamic->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The linker has turned these from offsets into addresses, unless the section is read-only. */
static const void *table_of(const struct dl_phdr_info *library, int tag)
{
    uintptr_t value = value_of(library, tag);
    return memory_at(value && value < library->dlpi_addr ? library->dlpi_addr + value : value);
}

/* The linker makes the whole pages of the RELRO segment read-only once it has filled them. */
static bool overwrite(const struct dl_phdr_info *library, uintptr_t entry, uintptr_t value)
{
    const ElfW(Phdr) *relro = segment_of(library, PT_GNU_RELRO);
    uintptr_t size = sysconf(_SC_PAGESIZE), page = entry / size * size,
              start = relro ? library->dlpi_addr + relro->p_vaddr : 0;
    bool read_only = relro && entry >= start && page + size <= start + relro->p_memsz;
    if (read_only && mprotect(memory_at(page), size, PROT_READ | PROT_WRITE) != 0)
        return false;
    *(uintptr_t *)memory_at(entry) = value;
    if (read_only)
        mprotect(memory_at(page), size, PROT_READ);
    return true;
}

/* Goes through one table of relocations, each of which names an entry and its symbol. */
static void redirect_among(const struct dl_phdr_info *library, int table_tag, int size_tag,
                           struct redirection *redirection)
{
    const ElfW(Rela) *relocations = table_of(library, table_tag);
    const ElfW(Sym) *symbols = table_of(library, DT_SYMTAB);
    const char *names = table_of(library, DT_STRTAB);
    size_t count =
        relocations && symbols && names ? value_of(library, size_tag) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        if (strcmp(name, redirection->function) != 0)
            continue;
        if (overwrite(library, library->dlpi_addr + relocations[i].r_offset,
                      redirection->replacement))
            redirection->done++;
        else
            redirection->failed++;
    }
}

static int visit(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct redirection *redirection = context;
    /* The tables are read as a 64-bit system lays them out. */
    if (sizeof(uintptr_t) == sizeof(Elf64_Addr) &&
        strncmp(basename(library->dlpi_name), redirection->library, strlen(redirection->library)) ==
            0) {
        redirect_among(library, DT_JMPREL, DT_PLTRELSZ, redirection);
        redirect_among(library, DT_RELA, DT_RELASZ, redirection);
    }
    return 0;
}

bool imports_redirect(const char *library, const char *function, uintptr_t replacement)
{
    struct redirection redirection = {library, function, .replacement = replacement};
    dl_iterate_phdr(visit, &redirection);
    return redirection.done > 0 && redirection.failed == 0;
}
