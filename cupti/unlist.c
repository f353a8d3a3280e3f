#include "cupti/unlist.h"

#include <dlfcn.h>
#include <string.h>

#include "record/dynamic.h"

enum { MOST_NAMES = 64 };

/* How glibc's link_map goes on. */
struct whole_link_map {
    struct link_map public;
    struct whole_link_map *itself;
    Lmid_t namespace;
    struct known_name {
        char *text;
        struct known_name *next;
    } * names;
};

/* The files of one dlopen follow it in the loader's list, each after one that needs it. */
struct walk {
    struct whole_link_map *file; /* the next to come, from the opened one on */
    const char *needed[MOST_NAMES];
    size_t needed_count;
};

static bool is_needed(const struct walk *walk, const char *name)
{
    for (size_t i = 0; i < walk->needed_count; i++)
        if (strcmp(walk->needed[i], name) == 0)
            return true;
    return false;
}

/* "libgcc_s.so.1" becomes "ibgcc_s.so.1" in the one place, and "-ibgcc_s.so.1" in the other. */
static void unlist(const struct dl_phdr_info *loaded, struct whole_link_map *file,
                   ElfW(Dyn) * soname, const char *name)
{
    if (file->itself != file || file->namespace != LM_ID_BASE || !file->names ||
        strcmp(file->names->text, name) != 0)
        return;
    file->names->text[0] = '-';
    dynamic_overwrite(loaded, &soname->d_un.d_val, soname->d_un.d_val + 1);
}

static int visit(struct dl_phdr_info *loaded, size_t size, void *data)
{
    (void)size;
    struct walk *walk = data;
    struct dynamic dynamic = dynamic_of(loaded);
    if (dynamic.entries != walk->file->public.l_ld)
        return 0;
    if (walk->needed_count) {
        ElfW(Dyn) *soname = dynamic_next_entry(&dynamic, NULL, DT_SONAME);
        const char *name = soname ? dynamic.names + soname->d_un.d_val : "";
        if (!is_needed(walk, name))
            return 1; /* another thread's, loaded since */
        unlist(loaded, walk->file, soname, name);
    }
    for (ElfW(Dyn) *entry = NULL; (entry = dynamic_next_entry(&dynamic, entry, DT_NEEDED));)
        if (walk->needed_count < MOST_NAMES)
            walk->needed[walk->needed_count++] = dynamic.names + entry->d_un.d_val;
    walk->file = (struct whole_link_map *)walk->file->public.l_next;
    return !walk->file;
}

void unlist_dependencies(void *handle)
{
    struct walk walk = {0};
    if (dlinfo(handle, RTLD_DI_LINKMAP, &walk.file) == 0)
        dl_iterate_phdr(visit, &walk);
}
