#include "record/module.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "record/lock.h"
#include "record/lookup.h"
#include "record/recorder.h"

struct search {
    const void *address;
    struct module *module;
};

static void read_build_id(const uint8_t *notes, const ElfW(Phdr) * segment, struct module *module)
{
    size_t pad = segment->p_align == 8 ? 7 : 3;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t content = (at + sizeof *note + note->n_namesz + pad) & ~pad;
        if (content + note->n_descsz > segment->p_memsz)
            return;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 &&
            memcmp(note + 1, "GNU", 4) == 0 && 2 * note->n_descsz < sizeof module->build_id)
            for (size_t i = 0; i < note->n_descsz; i++)
                snprintf(module->build_id + 2 * i, 3, "%02x", notes[content + i]);
        at = (content + note->n_descsz + pad) & ~pad;
    }
}

static int visit(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    const ElfW(Phdr) *segments = object->dlpi_phdr;
    if (!dynamic_holds(object, search->address))
        return 0;

    *search->module = (struct module){
        .bias = object->dlpi_addr, .name = object->dlpi_name, .dynamic = dynamic_of(object)};
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (segments[i].p_type == PT_NOTE)
            read_build_id((const uint8_t *)(object->dlpi_addr + segments[i].p_vaddr), &segments[i],
                          search->module);
    return 1;
}

bool module_find(const void *address, struct module *module)
{
    return dl_iterate_phdr(visit, &(struct search){address, module}) != 0;
}

static void define(const struct module *module, int64_t id)
{
    const char *name = *module->name ? module->name : "/proc/self/exe";
    char *path = realpath(name, NULL);
    struct log_record record = {
        .kind = LOG_MODULE,
        .text = path ? path : module->name,
        .module = {.id = id, .build_id = recorder_string(module->build_id)}};
    struct stat file;
    if (stat(name, &file) == 0) {
        record.module.size = file.st_size;
        record.module.mtime_ns = file.st_mtim.tv_sec * INT64_C(1000000000) + file.st_mtim.tv_nsec;
    }
    recorder_define(&record);
    free(path);
}

int64_t module_id(const struct module *module)
{
    static struct lock lock = LOCK_INITIALIZER;
    static struct lookup ids;
    static int64_t count;

    uint64_t key = hash_text(hash_text(module->bias, module->name), module->build_id);
    lock_take(&lock);
    int64_t id = (int64_t)lookup_find(&ids, key);
    if (!id) {
        id = ++count;
        define(module, id);
        lookup_set(&ids, key, (uintptr_t)id);
    }
    lock_release(&lock);
    return id;
}
