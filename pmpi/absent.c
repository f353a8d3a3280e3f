#include "pmpi/absent.h"

#include "pmpi/shim.h"
#include "record/dynamic.h"

/* Which functions some library has, as MPI_x and as PMPI_x. */
struct survey {
    bool has[FUNCTION_COUNT][2];
    struct dl_phdr_info core;
};

static const char *name_of(int function, bool profiling)
{
    return shim_functions[function].profiling_name + !profiling;
}

static bool is_absent(const struct survey *found, const char *name)
{
    bool profiling = *name == 'P';
    if (strncmp(name + profiling, "MPI_", 4) != 0)
        return false;
    for (int i = 0; i < FUNCTION_COUNT; i++)
        if (!found->has[i][profiling] && strcmp(name_of(i, profiling), name) == 0)
            return true;
    return false;
}

static int add_file(struct dl_phdr_info *loaded, size_t size, void *data)
{
    (void)size;
    struct survey *found = data;
    struct dynamic dynamic = dynamic_of(loaded);
    if (dynamic_holds(loaded, shim_functions))
        found->core = *loaded;
    else if (dynamic.symbols && dynamic_definition(&dynamic, "MPI_Init"))
        for (int i = 0; i < FUNCTION_COUNT; i++)
            for (int profiling = 0; profiling < 2; profiling++)
                found->has[i][profiling] |= !!dynamic_definition(&dynamic, name_of(i, profiling));
    return 0;
}

/* The loader passes over a symbol whose value is 0. */
static void withdraw_exports(const struct survey *found, const struct dynamic *dynamic)
{
    for (size_t i = 0, count = dynamic_symbol_count(dynamic); i < count; i++)
        if (is_absent(found, dynamic->names + dynamic->symbols[i].st_name))
            dynamic_overwrite(&found->core, &dynamic->symbols[i].st_value, 0);
}

static void null_weak_references(const struct survey *found, const struct dl_phdr_info *loaded,
                                 const struct dynamic *dynamic)
{
    for (size_t i = 0; dynamic->relocations && i < dynamic->relocation_count; i++) {
        const ElfW(Rela) *relocation = &dynamic->relocations[i];
        if (!ARCH_RELOCATES_ADDRESS(ELF64_R_TYPE(relocation->r_info)))
            continue;
        const ElfW(Sym) *symbol = &dynamic->symbols[ELF64_R_SYM(relocation->r_info)];
        uintptr_t *word = (uintptr_t *)(loaded->dlpi_addr + relocation->r_offset);
        if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK && symbol->st_shndx == SHN_UNDEF &&
            is_absent(found, dynamic->names + symbol->st_name) &&
            dynamic_holds(&found->core, (const void *)*word))
            dynamic_overwrite(loaded, word, 0);
    }
}

static int hide_in(struct dl_phdr_info *loaded, size_t size, void *found)
{
    (void)size;
    struct dynamic dynamic = dynamic_of(loaded);
    if (dynamic_holds(loaded, shim_functions))
        withdraw_exports(found, &dynamic);
    else if (dynamic.symbols)
        null_weak_references(found, loaded, &dynamic);
    return 0;
}

void absent_hide(const struct scope *scope)
{
    struct survey found = {0};
    for (int i = 0; i < FUNCTION_COUNT; i++)
        for (int profiling = 0; profiling < 2; profiling++)
            found.has[i][profiling] = scope_find(scope, name_of(i, profiling)) != NULL;
    dl_iterate_phdr(add_file, &found);
    dl_iterate_phdr(hide_in, &found);
}
