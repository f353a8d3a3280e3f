#include "merge/earlier.h"

#include "base/hash.h"
#include "merge/output/columns.h"

/* By so much, two merges of the same log may differ on its end. */
enum { END_SLACK_NS = 1000000 };

enum change { CHANGE_NONE, CHANGE_MORE, CHANGE_LESS, CHANGE_UNKNOWN, CHANGE_OTHER_LOG };

const char *earlier_launch(struct timeline *timeline)
{
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_CONDITIONS); row++)
        if (strcmp(timeline_text(timeline, COL_CONDITIONS_NAME, row), "launch") == 0)
            return timeline_text(timeline, COL_CONDITIONS_VALUE, row);
    return "";
}

/* Logs */

/* How many more calls and kernels the rank has now. A log that grows never loses one. */
static int64_t events_gained(struct timeline *timeline, const struct rank *rank)
{
    static const enum table tables[] = {TABLE_MPI, TABLE_KERNELS};
    int64_t gained = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct rows rows = timeline_rank_rows(timeline, tables[i], rank->number);
        gained += rank->summary.rows[tables[i]] - (rows.end - rows.first);
    }
    return gained;
}

/* For a timeline without /ranks/log_id. Only a merge shows whether an unfinished log has grown. */
static enum change guess_change(struct timeline *timeline, const struct job *job,
                                const struct rank *rank, bool is_merged)
{
    const struct log_facts *facts = &rank->source->facts;
    int64_t row = rank->number;
    if (timeline_value(timeline, COL_RANKS_PID, row) != facts->process.pid ||
        strcmp(timeline_text(timeline, COL_RANKS_HOST, row), facts->host) != 0)
        return CHANGE_OTHER_LOG;
    if (timeline_value(timeline, COL_RANKS_COMPLETE, row))
        return facts->has_end ? CHANGE_NONE : CHANGE_LESS;
    if (!is_merged && !facts->has_end)
        return CHANGE_UNKNOWN;
    if (facts->has_end || events_gained(timeline, rank) > 0)
        return CHANGE_MORE;
    int64_t gained_ns = columns_time(job, rank, rank->summary.last_ns) -
                        timeline_value(timeline, COL_RANKS_END, row);
    return gained_ns > END_SLACK_NS ? CHANGE_MORE : CHANGE_NONE;
}

static enum change find_change(struct timeline *timeline, const struct rank *rank)
{
    const struct log_facts *facts = &rank->source->facts;
    if (timeline_value(timeline, COL_RANKS_LOG_ID, rank->number) != facts->id)
        return CHANGE_OTHER_LOG;
    int64_t gained = facts->bytes - timeline_value(timeline, COL_RANKS_LOG_BYTES, rank->number);
    if (gained)
        return gained > 0 ? CHANGE_MORE : CHANGE_LESS;
    bool is_same = timeline_value(timeline, COL_RANKS_LOG_DIGEST, rank->number) == facts->digest;
    return is_same ? CHANGE_NONE : CHANGE_MORE;
}

static enum change compare_rank(struct timeline *timeline, const struct job *job, int number,
                                bool is_merged)
{
    const struct rank *rank = job->by_number[number];
    bool has_log = rank && rank->source;
    bool had_log = timeline_value(timeline, COL_RANKS_RECORDED, number);
    if (!has_log || !had_log)
        return has_log ? CHANGE_MORE : had_log ? CHANGE_LESS : CHANGE_NONE;
    enum change change = timeline_value(timeline, COL_RANKS_LOG_ID, number) == NONE
                             ? guess_change(timeline, job, rank, is_merged)
                             : find_change(timeline, rank);
    bool is_damaged = is_merged && change != CHANGE_OTHER_LOG && events_gained(timeline, rank) < 0;
    return is_damaged ? CHANGE_LESS : change;
}

/* Call sites */

static enum code_detail read_detail(struct timeline *timeline, int64_t site)
{
    return *timeline_text(timeline, COL_SITES_FILE, site)       ? DETAIL_LINE
           : *timeline_text(timeline, COL_SITES_FUNCTION, site) ? DETAIL_FUNCTION
                                                                : DETAIL_ADDRESS;
}

/* A module of which the timeline knows more than the job, or NULL. That takes a timeline without
 * /locations. */
static const char *find_better_known_module(struct timeline *timeline, const struct job *job)
{
    const struct sites *sites = &job->catalog.sites;
    struct map details = {0};
    VEC_EACH (&sites->all, site) {
        const char *path = symbols_text(&sites->symbols, sites_module_of(sites, site)->path);
        int64_t *best = map_at(&details, hash_text(0, path), DETAIL_ADDRESS);
        int64_t detail = symbols_detail(&sites->symbols, site->frame);
        *best = detail > *best ? detail : *best;
    }
    const char *found = NULL;
    for (int64_t row = 0; !found && row < timeline_rows(timeline, TABLE_SITES); row++) {
        const char *module = timeline_text(timeline, COL_SITES_MODULE, row);
        const int64_t *best = map_find(&details, hash_text(0, module));
        found = best && *best < read_detail(timeline, row) ? module : NULL;
    }
    map_free(&details);
    return found;
}

/* The whole */

static char *describe_surplus(struct timeline *timeline, const struct job *job, const int *ranks,
                              size_t count, bool is_merged)
{
    if (count) {
        char *names = notes_name_ranks(ranks, count);
        char *text = memory_format("more of %s than the logs here", names);
        free(names);
        return text;
    }
    const char *module = is_merged ? find_better_known_module(timeline, job) : NULL;
    return module ? memory_format("the call sites of %s, which has changed or is gone", module)
                  : NULL;
}

struct earlier earlier_compare(struct timeline *timeline, const struct job *job, bool is_merged)
{
    const char *launch = job->ranks.items[0].source->facts.launch;
    struct earlier earlier = {timeline_rows(timeline, TABLE_RANKS) == job->size &&
                              strncmp(earlier_launch(timeline), launch, LAUNCH_BYTES - 1) == 0};
    VEC(int) lesser = {0};
    for (int number = 0; earlier.is_same_run && number < job->size; number++) {
        enum change change = compare_rank(timeline, job, number, is_merged);
        earlier.is_same_run = change != CHANGE_OTHER_LOG;
        earlier.lacks_some |= change == CHANGE_MORE;
        earlier.is_unsure |= change == CHANGE_UNKNOWN;
        if (change == CHANGE_LESS)
            VEC_PUSH(&lesser, number);
    }
    if (earlier.is_same_run)
        earlier.surplus = describe_surplus(timeline, job, lesser.items, lesser.count, is_merged);
    VEC_FREE(&lesser);
    return earlier;
}
