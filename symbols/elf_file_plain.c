/* For a machine without libdw: a 64-bit ELF file's build id and symbol table, read with libc alone.
 * Trusts no number in the file. */
#include <fcntl.h>
#include <unistd.h>

#include "symbols/elf_file.h"

struct plain_file {
    struct elf_file common;
    int fd;
    uint64_t size;
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    Elf64_Sym *symbols;
    char *names;
    size_t names_size;
};

/* That part of the file and a 0, for the caller to free; or NULL. */
static void *read_part(const struct plain_file *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size || size > file->size - offset)
        return NULL;
    char *bytes = memory_zeroed(size + 1, 1);
    if (pread(file->fd, bytes, size, (off_t)offset) == (ssize_t)size)
        return bytes;
    free(bytes);
    return NULL;
}

static void read_build_id(struct plain_file *file)
{
    size_t count = file->header.e_phnum;
    Elf64_Phdr *segments = read_part(file, file->header.e_phoff, count * sizeof *segments);
    for (const Elf64_Phdr *it = segments; segments && it < segments + count; it++) {
        uint8_t *notes = it->p_type == PT_NOTE ? read_part(file, it->p_offset, it->p_filesz) : NULL;
        if (notes)
            build_id_read(notes, it, file->common.build_id);
        free(notes);
    }
    free(segments);
}

/* The full table if the file has one, else the dynamic one. */
static void read_symbols(struct plain_file *file)
{
    size_t count = file->header.e_shnum;
    const Elf64_Shdr *table = NULL;
    file->sections = read_part(file, file->header.e_shoff, count * sizeof *file->sections);
    for (const Elf64_Shdr *it = file->sections; it && it < file->sections + count; it++)
        if (it->sh_type == SHT_SYMTAB || (it->sh_type == SHT_DYNSYM && !table))
            table = it;
    if (!table || table->sh_link >= count)
        return;
    const Elf64_Shdr *names = &file->sections[table->sh_link];
    file->symbols = read_part(file, table->sh_offset, table->sh_size);
    file->names = read_part(file, names->sh_offset, names->sh_size);
    file->common.symbol_count = file->symbols ? table->sh_size / sizeof *file->symbols : 0;
    file->names_size = file->names ? names->sh_size : 0;
}

struct elf_file *elf_file_open(const char *path)
{
    struct plain_file *file = memory_zeroed(1, sizeof *file);
    Elf64_Ehdr *header = &file->header;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->fd < 0 || pread(file->fd, header, sizeof *header, 0) != sizeof *header ||
        memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64) {
        elf_file_close(&file->common);
        return NULL;
    }
    file->size = (uint64_t)lseek(file->fd, 0, SEEK_END);
    read_build_id(file);
    read_symbols(file);
    return &file->common;
}

void elf_file_close(struct elf_file *common)
{
    struct plain_file *file = (struct plain_file *)common;
    if (file->fd >= 0)
        close(file->fd);
    free(file->sections);
    free(file->symbols);
    free(file->names);
    free(file);
}

bool elf_file_symbol(struct elf_file *common, size_t index, struct elf_symbol *symbol)
{
    struct plain_file *file = (struct plain_file *)common;
    const Elf64_Sym *entry = &file->symbols[index];
    if (entry->st_shndx == SHN_UNDEF || entry->st_name >= file->names_size)
        return false;
    *symbol = (struct elf_symbol){*entry, file->names + entry->st_name};
    if (file->header.e_machine == EM_CUDA && entry->st_shndx < file->header.e_shnum)
        symbol->entry.st_value += file->sections[entry->st_shndx].sh_offset;
    return true;
}

void elf_file_find_lines(struct elf_file *common, struct sweep *sweep)
{
    (void)common, (void)sweep;
}
