/* Compilers name an offloaded loop after its function and line, which moves with every edit:
 * "solve_42_gpu" for OpenACC, "nvkernel_solve_F1L42_2" and "__omp_offloading_10_2a_solve_l42" for
 * OpenMP. Such kernels are paired in the order of their lines. */
#include <regex.h>

#include "analysis/diff/diff.h"
#include "base/hash.h"

/* The stem is group 1 with group 3, and the line is group 2. */
static const char *const patterns[] = {
    "^(.+)_([0-9]+)(_gpu.*)$",
    "^(nvkernel_.+)_F[0-9]+L([0-9]+)_[0-9]+(.*)$",
    "^__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l([0-9]+)(.*)$",
};

struct pairing_entry {
    uint64_t stem;
    int side; /* 0 before, 1 after */
    int64_t line, index;
    bool paired;
};

struct pairing_entries {
    struct pairing_entry *items;
    size_t count, capacity;
};

static uint64_t hash_group(uint64_t hash, const char *text, regmatch_t group)
{
    for (regoff_t at = group.rm_so; at < group.rm_eo; at++)
        hash = hash_mix(hash, (unsigned char)text[at]);
    return hash;
}

static void add_entries(const struct summary_list *summaries, int side, const regex_t *compiled,
                        size_t pattern_count, struct pairing_entries *entries)
{
    VEC_EACH (summaries, summary) {
        struct pairing_entry entry = {hash_text(hash_text(0, summary->name), summary->detail), side,
                                      0, summary - summaries->items};
        regmatch_t groups[4];
        for (size_t i = 0; i < pattern_count; i++)
            if (!regexec(&compiled[i], summary->name, COUNT_OF(groups), groups, 0)) {
                entry.stem =
                    hash_group(hash_group(i, summary->name, groups[1]), summary->name, groups[3]);
                entry.line = strtoll(summary->name + groups[2].rm_so, NULL, 10);
            }
        VEC_PUSH(entries, entry);
    }
}

static int compare_entries(const void *left, const void *right)
{
    const struct pairing_entry *a = left, *b = right;
    if (a->stem != b->stem)
        return COMPARE(a->stem, b->stem);
    return a->side != b->side ? COMPARE(a->side, b->side) : COMPARE(a->line, b->line);
}

/* Pairs those that are still free: all in order, or only those on the same line. */
static void pair_up(struct pairing_entry *before, struct pairing_entry *after,
                    const struct pairing_entry *end, bool same_line, int64_t *partners)
{
    for (const struct pairing_entry *middle = after; before < middle && after < end;) {
        if (before->paired || (same_line && before->line < after->line)) {
            before++;
        } else if (after->paired || (same_line && after->line < before->line)) {
            after++;
        } else {
            partners[after->index] = before->index;
            before->paired = after->paired = true;
        }
    }
}

/* With as many loops as before, one may have moved onto another's old line, so order decides. */
static void pair_stem(struct pairing_entry *first, const struct pairing_entry *end,
                      int64_t *partners)
{
    struct pairing_entry *middle = first;
    while (middle < end && middle->side == 0)
        middle++;
    if (middle - first != end - middle)
        pair_up(first, middle, end, true, partners);
    pair_up(first, middle, end, false, partners);
}

int64_t *pairing_find(const struct summary_list *before, const struct summary_list *after,
                      bool by_lines)
{
    regex_t compiled[COUNT_OF(patterns)] = {0};
    size_t count = 0;
    while (by_lines && count < COUNT_OF(patterns) &&
           !regcomp(&compiled[count], patterns[count], REG_EXTENDED))
        count++;
    struct pairing_entries entries = {0};
    add_entries(before, 0, compiled, count, &entries);
    add_entries(after, 1, compiled, count, &entries);
    while (count)
        regfree(&compiled[--count]);

    int64_t *partners = memory_zeroed(after->count + 1, sizeof *partners);
    memset(partners, -1, after->count * sizeof *partners);
    VEC_SORT(&entries, compare_entries);
    for (size_t first = 0, end = 0; first < entries.count; first = end) {
        while (end < entries.count && entries.items[end].stem == entries.items[first].stem)
            end++;
        pair_stem(entries.items + first, entries.items + end, partners);
    }
    VEC_FREE(&entries);
    return partners;
}
