/* What the communicators were used for: the tables `collectives`, `communicators` and `data_moved`.
 * Calls on files are left to files.c. */
#include "analysis/measure/comm_labels.h"
#include "analysis/measure/tally.h"
#include "analysis/measure/traffic.h"
#include "analysis/model/load.h"
#include "engine/pool.h"

/* A collective on a communicator, or a communicator. Means are over the ranks that used it. */
struct use_row {
    const char *name, *communicator, *ranks, *site;
    int64_t size, calls, bytes, mean_bytes, max_bytes, bytes_per_second;
    int64_t ns, wait_ns, mean_ns, mean_wait_ns;
    int64_t site_ns;
};

struct use_rows {
    struct use_row *items;
    size_t count, capacity;
};

enum data_route {
    ROUTE_MESSAGES,
    ROUTE_COLLECTIVES,
    ROUTE_ONE_SIDED,
    ROUTE_NCCL,
    ROUTE_FILES,
    ROUTES
};

struct route_row {
    const char *name;
    int64_t count, bytes;
    double fraction;
    bool is_in_matrix;
};

struct comm_use {
    struct use_rows collectives, communicators;
    VEC(struct route_row) routes;
};

/* Totals go by a label and a string: a collective's name, or a site. `other_ns` is the waiting, and
 * in LARGEST `ns` holds the bytes of the largest call, so that the tally finds their maximum. */
enum use_subject { COLLECTIVES, LARGEST, COMMUNICATORS, SITES, BY_ROUTE, SUBJECTS };

struct use_summing {
    const struct comm_labels *labels;
    struct call_index index;
    struct rank_tally all[SUBJECTS];
};

/* The calls of one point on one communicator since it was last used on another. */
struct use_streak {
    struct call_cost first;
    int64_t label, most_bytes;
    struct total total;
    bool is_open;
};

struct rank_use {
    const struct use_summing *shared;
    struct rank_tally own[SUBJECTS];
    struct use_streak *streaks; /* by point, after one for NCCL */
};

static int64_t use_key(int64_t label, int64_t string)
{
    return (int64_t)((uint64_t)label << 32 | (uint64_t)string);
}

static void add_use(struct rank_tally *tally, int64_t key, const struct total *part)
{
    struct total *sum = tally_at(tally, key);
    sum->count += part->count;
    sum->bytes += part->bytes;
    sum->ns += part->ns;
    sum->other_ns += part->other_ns;
}

/* ROUTES for none. Messages are counted as the matrix counts them. */
static enum data_route route_of(const struct call_cost *cost)
{
    if (cost->is_nccl)
        return ROUTE_NCCL;
    return cost->kind == CALL_COLLECTIVE  ? ROUTE_COLLECTIVES
           : cost->kind == CALL_ONE_SIDED ? ROUTE_ONE_SIDED
           : cost->kind == CALL_FILE      ? ROUTE_FILES
                                          : ROUTES;
}

static void close_streak(struct rank_use *use, struct use_streak *streak)
{
    const struct call_cost *first = &streak->first;
    if (!streak->is_open)
        return;
    streak->is_open = false;
    add_use(&use->own[BY_ROUTE], route_of(first), &streak->total);
    if (first->kind == CALL_COLLECTIVE) {
        add_use(&use->own[COLLECTIVES], use_key(streak->label, first->name), &streak->total);
        struct total *largest = tally_at(&use->own[LARGEST], use_key(streak->label, first->name));
        largest->ns = max64(largest->ns, streak->most_bytes);
    }
    if (first->kind == CALL_FILE || !streak->label)
        return;
    int64_t site = first->is_nccl ? 0 : use->shared->index.run->points.items[first->point].site;
    add_use(&use->own[COMMUNICATORS], use_key(streak->label, 0), &streak->total);
    add_use(&use->own[SITES], use_key(streak->label, site), &streak->total);
}

static void add_call(void *context, const struct call_cost *cost)
{
    struct rank_use *use = context;
    struct use_streak *streak = &use->streaks[cost->point + 1];
    int64_t label = comm_label_of(use->shared->labels, cost);
    if (!streak->is_open || label != streak->label || cost->name != streak->first.name) {
        close_streak(use, streak);
        *streak = (struct use_streak){*cost, label, .is_open = true};
    }
    if (cost->starts) {
        streak->total.count++;
        streak->total.bytes += cost->bytes;
        streak->most_bytes = max64(streak->most_bytes, cost->bytes);
    }
    streak->total.ns += cost->ns;
    streak->total.other_ns += cost->wait_ns;
}

static void sum_ranks(void *context, struct rows ranks)
{
    struct use_summing *shared = context;
    const struct run *run = shared->index.run;
    struct rank_use use = {shared,
                           .streaks = memory_zeroed(run->points.count + 1, sizeof *use.streaks)};
    struct call_walk walk = {0};
    for (int64_t rank = ranks.first; rank < ranks.end; rank++) {
        if (!run->ranks[rank].selected)
            continue;
        call_walk_rank(&walk, &shared->index, rank, add_call, &use);
        for (size_t i = 0; i <= run->points.count; i++)
            close_streak(&use, &use.streaks[i]);
        for (int subject = 0; subject < SUBJECTS; subject++)
            tally_add_rank(&shared->all[subject], &use.own[subject], rank);
    }
    call_walk_free(&walk);
    free(use.streaks);
}

/* The tables */

static struct use_row row_of(const struct use_summing *summing, const struct total *total)
{
    const struct comm_label *label = &summing->labels->list.items[total->key >> 32];
    return (struct use_row){
        .name = timeline_string(summing->index.run->timeline, (uint32_t)total->key),
        .communicator = label->name,
        .ranks = label->ranks,
        .site = "",
        .size = label->size,
        .calls = total->count,
        .bytes = total->bytes,
        .mean_bytes = (total->bytes + total->count / 2) / max64(1, total->count),
        .bytes_per_second = call_bytes_per_second(total->bytes, total->ns - total->other_ns),
        .ns = total->ns,
        .wait_ns = total->other_ns,
        .mean_ns = total->ns / total->ranks,
        .mean_wait_ns = total->other_ns / total->ranks,
        .site_ns = -1};
}

static int compare_rows(const void *left, const void *right)
{
    const struct use_row *a = left, *b = right;
    int order = a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->name, b->name);
    order = order ? order : strcmp(a->communicator, b->communicator);
    return order ? order : strcmp(a->ranks, b->ranks);
}

static void list_collectives(struct use_summing *summing, struct use_rows *rows)
{
    VEC_EACH (&summing->all[COLLECTIVES].totals, total) {
        struct use_row row = row_of(summing, total);
        row.max_bytes = tally_at(&summing->all[LARGEST], total->key)->max_ns;
        VEC_PUSH(rows, row);
    }
    VEC_SORT(rows, compare_rows);
}

static void list_communicators(struct use_summing *summing, struct use_rows *rows)
{
    const struct rank_tally *all = &summing->all[COMMUNICATORS];
    VEC_EACH (&all->totals, total)
        VEC_PUSH(rows, row_of(summing, total));
    VEC_EACH (&summing->all[SITES].totals, total) {
        struct use_row *row = &rows->items[*map_find(&all->places, use_key(total->key >> 32, 0))];
        const char *site = timeline_string(summing->index.run->timeline, (uint32_t)total->key);
        if (total->ns > row->site_ns ||
            (total->ns == row->site_ns && strcmp(site, row->site) < 0)) {
            row->site = site;
            row->site_ns = total->ns;
        }
    }
    VEC_SORT(rows, compare_rows);
}

static void list_routes(const struct results *results, struct rank_tally *tally,
                        struct comm_use *use)
{
    static const char *const names[ROUTES] = {"point-to-point", "collectives", "one-sided", "NCCL",
                                              "files"};
    VEC_EACH (&RESULT(results, traffic)->scopes, scope)
        add_use(tally, ROUTE_MESSAGES,
                &(struct total){.count = scope->messages, .bytes = scope->bytes});
    double bytes = 0;
    for (int route = 0; route < ROUTES; route++)
        bytes += (double)tally_at(tally, route)->bytes;
    for (int route = 0; route < ROUTES; route++) {
        const struct total *total = tally_at(tally, route);
        if (total->bytes || (route == ROUTE_MESSAGES && total->count))
            VEC_PUSH(&use->routes, (struct route_row){names[route], total->count, total->bytes,
                                                      ratio_of((double)total->bytes, bytes),
                                                      route == ROUTE_MESSAGES});
    }
}

static void measure_comm_use(struct results *results, void *result)
{
    struct comm_use *use = result;
    struct use_summing summing = {RESULT(results, comm_labels), call_index_make(results->run)};
    pool_for(results->run->rank_count, 1, sum_ranks, &summing);
    list_collectives(&summing, &use->collectives);
    list_communicators(&summing, &use->communicators);
    list_routes(results, &summing.all[BY_ROUTE], use);
    for (int subject = 0; subject < SUBJECTS; subject++)
        tally_free(&summing.all[subject]);
    call_index_free(&summing.index);
}

// clang-format off
#define USE_TIME_FIELDS                                     \
    FIELD(use_row, "ns", NULL, TIME, ns),                   \
    FIELD(use_row, "wait_ns", NULL, TIME, wait_ns),         \
    FIELD(use_row, "mean_ns", "mean", TIME, mean_ns),       \
    FIELD(use_row, "mean_wait_ns", "mean wait", TIME, mean_wait_ns)
// clang-format on

static const struct field collective_fields[] = {
    FIELD(use_row, "name", "call", TEXT, name),
    FIELD(use_row, "communicator", "communicator", TEXT, communicator),
    FIELD(use_row, "size", NULL, NUMBER, size),
    FIELD(use_row, "calls", "calls", COUNT, calls),
    FIELD(use_row, "bytes", NULL, BYTES, bytes),
    FIELD(use_row, "mean_bytes", "per call", BYTES, mean_bytes),
    FIELD(use_row, "max_bytes", "largest", BYTES, max_bytes),
    USE_TIME_FIELDS,
    FIELD(use_row, "bytes_per_second", "per second", BYTES, bytes_per_second),
    {0},
};

static const struct field communicator_fields[] = {
    FIELD(use_row, "name", "name", TEXT, communicator),
    FIELD(use_row, "size", "size", NUMBER, size),
    FIELD(use_row, "ranks", NULL, TEXT, ranks),
    FIELD(use_row, "calls", "calls", COUNT, calls),
    FIELD(use_row, "bytes", "bytes", BYTES, bytes),
    USE_TIME_FIELDS,
    OPTIONAL_FIELD(use_row, "site", "longest at", TEXT, site),
    {0},
};

static const struct field route_fields[] = {
    FIELD(route_row, "name", " ", TEXT, name),
    FIELD(route_row, "count", "count", COUNT, count),
    FIELD(route_row, "bytes", "bytes", BYTES, bytes),
    FIELD(route_row, "fraction", "share", FRACTION, fraction),
    FIELD(route_row, "in_matrix", "in the matrix", FLAG, is_in_matrix),
    {0},
};

static const struct sheet sheets[] = {
    {"collectives", "Collectives (time of a member, and its bytes a second when not waiting)",
     collective_fields, SHEET_LIST(comm_use, collectives)},
    {"communicators", "Communicators (time of a member)", communicator_fields,
     SHEET_LIST(comm_use, communicators), SHEET_BRIEF},
    {"data_moved", "Data moved", route_fields, SHEET_LIST(comm_use, routes), SHEET_WHOLE},
    {0},
};

const struct measure comm_use_measure = {
    .compute = measure_comm_use,
    .size = sizeof(struct comm_use),
    .stages = RUN_WAITS,
    .needs = {&comm_labels_measure, &traffic_measure},
    .sheets = sheets,
    .uses_own_cursors = true,
};
