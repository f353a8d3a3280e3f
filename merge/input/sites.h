/* Call sites: from a module and an address to "solve (jacobi.c:42)". */
#pragma once

#include "base/map.h"
#include "engine/team.h"
#include "merge/notes.h"

/* A file as it was when the program loaded it. */
struct module {
    const char *path, *build_id;
    int64_t size, mtime_ns;
    int64_t id; /* a hash of what tells it from other files, and from its other builds */
};

struct site {
    int64_t module, address;
    int64_t text, function, file, path; /* strings, once resolved; `path` is the module's */
    int64_t line;
};

/* Texts are empty where unknown. */
struct resolved_site {
    const char *text, *function, *file;
    int64_t line;
};

/* A zeroed one is empty. */
struct sites {
    VEC(struct module) modules;
    VEC(struct site) all;
    VEC(struct resolved_site) remembered;
    struct intern texts; /* that the modules and those point to */
    struct map module_by_id, site_by_hash, remembered_by_hash;
};

/* Each returns a number, the same for the same arguments. */
int64_t sites_add_module(struct sites *sites, struct module module);
int64_t sites_add(struct sites *sites, int64_t module, int64_t address);

/* 2 for a site with its source line, 1 with only its function, 0 for an offset. */
static inline int sites_detail(const char *function, const char *file)
{
    return *file ? 2 : *function != 0;
}

/* What an earlier merge found. It is used if the module now tells less. Copies the texts. */
void sites_remember(struct sites *sites, int64_t module_id, int64_t address,
                    struct resolved_site site);

/* For all tasks together. Task 0 alone looks at the files, since nodes may hold different ones. */
void sites_resolve(struct sites *sites, struct team team, struct intern *strings,
                   struct notes *notes);
void sites_free(struct sites *sites);
