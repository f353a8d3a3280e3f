#include "analysis/input/selection.h"

#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/ranks.h"
#include "base/text.h"
#include "base/units.h"

const char *const phase_names[PHASE_KINDS] = {"all", "setup", "loop", "teardown"};

static int parse_time(const char *option, const char *value, int64_t *ns)
{
    if (units_parse_time(value, ns) && *ns <= TIMELINE_MAX_NS)
        return 0;
    return fail(0, "%s '%s' is not a time; write it like 1.5s or 200ms", option, value);
}

/* "A", "A-B" or "A-". */
static bool parse_numbers(char *text, struct range_choice *instances)
{
    char *dash = strchr(text, '-');
    if (dash)
        *dash = 0;
    int64_t first, last = INT64_MAX;
    if (!units_parse_count(text, &first) ||
        (dash && dash[1] && !units_parse_count(dash + 1, &last)))
        return false;
    instances->first = first;
    instances->last = dash ? last : first;
    return true;
}

/* People write "set-up" and "tear_down" too. */
static int take_phase(const char *value, enum phase_kind *phase)
{
    char *word = memory_copy_text(value), *end = word;
    for (const char *at = value; *at; at++)
        if (!strchr("-_ ", *at))
            *end++ = *at;
    for (*phase = PHASE_ALL; *phase < PHASE_KINDS; ++*phase)
        if (text_is_word(word, end - word, phase_names[*phase]))
            break;
    free(word);
    return *phase < PHASE_KINDS
               ? 0
               : fail(0, "--phase '%s' is no phase; give setup, loop or teardown", value);
}

static int take_iterations(const char *value, struct range_choice *iterations)
{
    char *text = memory_copy_text(value);
    bool is_valid = parse_numbers(text, iterations) && iterations->first <= iterations->last;
    free(text);
    return is_valid
               ? 0
               : fail(0, "--iterations '%s' names no iterations; write it like 13, 100-199 or 5-",
                      value);
}

int selection_take(const struct flag *flag, const char *value, void *field)
{
    struct selection *selection = field;
    int status = 0;
    if (strcmp(flag->name, "ranks") == 0) {
        selection->ranks = value;
        status = ranks_check(value, "--ranks");
    } else if (strcmp(flag->name, "from") == 0) {
        selection->has_from = true;
        status = parse_time("--from", value, &selection->from_ns);
    } else if (strcmp(flag->name, "to") == 0) {
        selection->has_to = true;
        status = parse_time("--to", value, &selection->to_ns);
    } else if (strcmp(flag->name, "phase") == 0) {
        status = take_phase(value, &selection->phase);
    } else if (strcmp(flag->name, "iterations") == 0) {
        selection->has_iterations = true;
        status = take_iterations(value, &selection->iterations);
    } else {
        selection->range = value;
    }
    if (!status && selection->has_iterations && selection->phase && selection->phase != PHASE_LOOP)
        return fail(0, "--iterations lie in the loop; leave out --phase %s",
                    phase_names[selection->phase]);
    if (!status && selection->has_from && selection->has_to &&
        selection->from_ns >= selection->to_ns)
        return fail(0, "--from must come before --to");
    return status;
}

bool *selection_listed_ranks(const char *list, const char *option, struct timeline *timeline)
{
    int64_t count = timeline_rows(timeline, TABLE_RANKS), chosen = 0;
    bool *ranks = memory_zeroed(count + 1, sizeof *ranks);
    struct map hosts = {0};
    for (int rank = 0; rank < count; rank++) {
        int64_t host = timeline_value(timeline, COL_RANKS_HOST, rank);
        bool first_on_node = *map_at(&hosts, host, rank) == rank;
        ranks[rank] = timeline_value(timeline, COL_RANKS_RECORDED, rank) &&
                      (!list || ranks_contain(list, rank, first_on_node));
        chosen += ranks[rank];
    }
    map_free(&hosts);
    if (chosen)
        return ranks;
    if (list)
        message_print("%s%s names no recorded rank; the job had ranks 0 to %lld", option, list,
                      (long long)count - 1);
    else
        message_print("%s holds no recorded rank", timeline_name(timeline));
    free(ranks);
    return NULL;
}

bool *selection_ranks(const struct selection *selection, struct timeline *timeline)
{
    return selection_listed_ranks(selection->ranks, "--ranks ", timeline);
}

/* A name may itself hold a colon, so the whole text is tried first. */
static struct range_choice parse_range(struct timeline *timeline, const char *text)
{
    struct range_choice instances = {timeline_find_string(timeline, text), 0, INT64_MAX};
    char *name = memory_copy_text(text), *colon = strrchr(name, ':');
    if (instances.name < 0 && colon && parse_numbers(colon + 1, &instances)) {
        *colon = 0;
        instances.name = timeline_find_string(timeline, name);
    }
    free(name);
    return instances;
}

struct range_choice selection_range(const struct selection *selection, struct timeline *timeline)
{
    return selection->range ? parse_range(timeline, selection->range) : (struct range_choice){-1};
}

/* Widens the period to hold the rank's instances, and returns how many the rank has in all. */
static int64_t cover_instances(struct timeline *timeline, int64_t rank,
                               struct range_choice instances, struct period *period)
{
    struct rows rows = timeline_rank_rows(timeline, TABLE_RANGES, rank);
    int64_t seen = 0;
    for (int64_t row = rows.first; row < rows.end; row++) {
        if (timeline_value(timeline, COL_RANGES_NAME, row) != instances.name)
            continue;
        if (seen >= instances.first && seen <= instances.last) {
            int64_t start_ns = timeline_value(timeline, COL_RANGES_START, row);
            int64_t end_ns = start_ns + timeline_value(timeline, COL_RANGES_DURATION, row);
            period->start_ns = min64(period->start_ns, start_ns);
            period->end_ns = max64(period->end_ns, end_ns);
        }
        seen++;
    }
    return seen;
}

static int refuse_name(struct timeline *timeline, const char *wanted)
{
    enum { LOOKED_AT = 10000 };
    const char *nearest = NULL;
    for (int64_t row = 0; row < min64(timeline_rows(timeline, TABLE_RANGES), LOOKED_AT); row++) {
        const char *name = timeline_text(timeline, COL_RANGES_NAME, row);
        if (!nearest || text_distance(name, wanted) < text_distance(nearest, wanted))
            nearest = name;
    }
    if (!nearest && timeline_rows(timeline, TABLE_TOTALS))
        return fail(0, "--range: this run kept only totals, which cannot follow a range; record "
                       "that part alone with --nvtx-capture");
    if (!nearest)
        return fail(0, "--range: this run has no ranges; use --from and --to");
    return fail(0, "--range: these ranks have no range '%s'; the nearest name is '%s'", wanted,
                nearest);
}

static int range_period(const char *text, struct timeline *timeline, const bool *ranks,
                        struct period *period)
{
    struct range_choice instances = parse_range(timeline, text);
    int64_t most = 0;
    *period = (struct period){INT64_MAX, INT64_MIN};
    for (int64_t rank = 0; rank < timeline_rows(timeline, TABLE_RANKS); rank++)
        if (ranks[rank])
            most = max64(most, cover_instances(timeline, rank, instances, period));
    if (!most)
        return refuse_name(timeline, text);
    if (period->start_ns > period->end_ns)
        return fail(0, "--range %s selects nothing; its instances are 0-%lld", text,
                    (long long)most - 1);
    return 0;
}

int selection_period(const struct selection *selection, struct timeline *timeline,
                     const bool *ranks, struct period *period)
{
    *period = (struct period){-TIMELINE_MAX_NS, TIMELINE_MAX_NS};
    if (selection->range && range_period(selection->range, timeline, ranks, period) < 0)
        return -1;
    if (selection->from_window)
        return 0;
    if (selection->has_from)
        period->start_ns = max64(period->start_ns, selection->from_ns);
    if (selection->has_to)
        period->end_ns = min64(period->end_ns, selection->to_ns);
    if (period->start_ns > period->end_ns)
        return fail(0, "--range %s lies outside --from and --to", selection->range);
    return 0;
}
