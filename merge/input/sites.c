#include "merge/input/sites.h"

#include <inttypes.h>

#include "base/cxx_name.h"
#include "base/demangle.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/text.h"
#include "merge/input/binary.h"
#include "merge/input/debug_info.h"
#include "timeline/schema.h"

static const char *keep_text(struct sites *sites, const char *text)
{
    int64_t number = intern_add(&sites->texts, text);
    return sites->texts.texts.items[number];
}

int64_t sites_add_module(struct sites *sites, struct module module)
{
    uint64_t hash = hash_text(hash_text(0, module.path), module.build_id);
    if (!*module.build_id)
        hash = hash_mix(hash_mix(hash, (uint64_t)module.size), (uint64_t)module.mtime_ns);
    int64_t count = (int64_t)sites->modules.count;
    module.id = schema_hash(hash);
    int64_t number = *map_at(&sites->module_by_id, (uint64_t)module.id, count);
    if (number == count) {
        module.path = keep_text(sites, module.path);
        module.build_id = keep_text(sites, module.build_id);
        VEC_PUSH(&sites->modules, module);
    }
    return number;
}

static uint64_t site_hash(int64_t module, int64_t address)
{
    return hash_mix(hash_mix(0, (uint64_t)module), (uint64_t)address);
}

int64_t sites_add(struct sites *sites, int64_t module, int64_t address)
{
    int64_t count = (int64_t)sites->all.count;
    int64_t number = *map_at(&sites->site_by_hash, site_hash(module, address), count);
    if (number == count)
        VEC_PUSH(&sites->all, (struct site){.module = module, .address = address});
    return number;
}

/* NULL unless it has more detail than that. */
static const struct resolved_site *recall(const struct sites *sites, int64_t module_id,
                                          int64_t address, int detail)
{
    const int64_t *place = map_find(&sites->remembered_by_hash, site_hash(module_id, address));
    const struct resolved_site *site = place ? &sites->remembered.items[*place] : NULL;
    return site && sites_detail(site->function, site->file) > detail ? site : NULL;
}

void sites_remember(struct sites *sites, int64_t module_id, int64_t address,
                    struct resolved_site site)
{
    if (recall(sites, module_id, address, sites_detail(site.function, site.file) - 1))
        return;
    *map_at(&sites->remembered_by_hash, site_hash(module_id, address), 0) =
        (int64_t)sites->remembered.count;
    VEC_PUSH(&sites->remembered,
             (struct resolved_site){keep_text(sites, site.text), keep_text(sites, site.function),
                                    keep_text(sites, site.file), site.line});
}

/* The caller frees the result. */
static char *readable(const char *name)
{
    char *plain = demangle(name);
    return plain ? plain : memory_copy_text(name);
}

/* `binary` and `debug_info` may be NULL. Returns whether an earlier merge's answer was better. */
static bool describe(const struct sites *sites, const struct site *site,
                     const struct binary *binary, struct debug_info *debug_info,
                     struct parcel *answers)
{
    const struct module *module = &sites->modules.items[site->module];
    uint64_t address = (uint64_t)site->address, call = address - 1; /* that is where it returns */
    struct location at = {.line = -1};
    if (debug_info)
        debug_info_find(debug_info, call, &at);
    if (binary && !at.function)
        at.function = binary_find_function(binary, call, &at.function_address);

    char *function = readable(at.function ? at.function : ""), *text;
    int length = (int)cxx_name_split(function).parameters;
    if (at.function && at.file)
        text = memory_format("%.*s (%s:%d)", length, function, path_base_name(at.file), at.line);
    else if (at.function)
        text = memory_format("%.*s+0x%" PRIx64, length, function, address - at.function_address);
    else
        text = memory_format("%s+0x%" PRIx64, path_base_name(module->path), address);
    struct resolved_site found = {text, function, at.file ? at.file : "", at.line};
    const struct resolved_site *better =
        recall(sites, module->id, site->address, sites_detail(found.function, found.file));
    const struct resolved_site *best = better ? better : &found;
    parcel_put_text(answers, best->text);
    parcel_put_text(answers, best->function);
    parcel_put_text(answers, best->file);
    parcel_put_number(answers, best->line);
    free(function);
    free(text);
    return better != NULL;
}

static void describe_module(const struct sites *sites, const struct module *module,
                            struct parcel *answers, struct notes *notes)
{
    struct binary binary;
    enum binary_state state = binary_open(&binary, module);
    struct debug_info *debug_info = state == BINARY_SAME ? debug_info_open(module->path) : NULL;
    size_t count = 0, recalled = 0;
    VEC_EACH (&sites->all, site) {
        if (site->module != module - sites->modules.items)
            continue;
        parcel_put_number(answers, site - sites->all.items);
        count++;
        recalled +=
            describe(sites, site, state == BINARY_SAME ? &binary : NULL, debug_info, answers);
    }
    if (state != BINARY_SAME && (!recalled || recalled < count))
        notes_add(notes, -1, "%s %s, so %sits call sites are shown as offsets", module->path,
                  state == BINARY_GONE ? "cannot be read here" : "has changed since the run",
                  recalled ? "some of " : "");
    debug_info_close(debug_info);
    binary_close(&binary);
}

static int64_t take_string(struct parcel *answers, struct intern *strings)
{
    char *text = (char *)parcel_take_text(answers);
    text_make_utf8(text);
    return intern_add(strings, text);
}

void sites_resolve(struct sites *sites, struct team team, struct intern *strings,
                   struct notes *notes)
{
    struct parcel answers = {0};
    for (size_t i = 0; team.task == 0 && i < sites->modules.count; i++)
        describe_module(sites, &sites->modules.items[i], &answers, notes);
    team_share(&answers);
    while (parcel_has_more(&answers)) {
        struct site *site = &sites->all.items[parcel_take_number(&answers)];
        site->text = take_string(&answers, strings);
        site->function = take_string(&answers, strings);
        site->file = take_string(&answers, strings);
        site->line = parcel_take_number(&answers);
        site->path = intern_add(strings, sites->modules.items[site->module].path);
    }
    parcel_free(&answers);
}

void sites_free(struct sites *sites)
{
    VEC_FREE(&sites->modules);
    VEC_FREE(&sites->all);
    intern_free(&sites->texts);
    VEC_FREE(&sites->remembered);
    map_free(&sites->remembered_by_hash);
    map_free(&sites->module_by_id);
    map_free(&sites->site_by_hash);
}
