#include "merge/agree.h"

#include "merge/series.h"

/* Rows */

static void pack_rank(struct rank *rank, struct parcel *parcel)
{
    for (enum table table = 0; table < TABLE_COUNT; table++)
        rank->summary.rows[table] = rank->tables[table].count;
    parcel_put_number(parcel, rank->number);
    parcel_put(parcel, &rank->summary, sizeof rank->summary);
    notes_pack(&rank->notes, parcel);
    notes_free(&rank->notes);
}

static void share_summaries(struct job *job)
{
    struct parcel parcel = {0};
    VEC_EACH (&job->own, rank)
        pack_rank(*rank, &parcel);
    team_share(&parcel);
    while (parcel_has_more(&parcel)) {
        struct rank *rank = job_rank(job, parcel_take_number(&parcel));
        parcel_take(&parcel, &rank->summary, sizeof rank->summary);
        notes_unpack(&job->notes, &parcel);
    }
    parcel_free(&parcel);
}

void agree_on_rows(struct job *job)
{
    share_summaries(job);
    for (int number = 0; number < job->size; number++) {
        struct rank *rank = job->by_number[number];
        for (enum table table = 0; rank && table < TABLE_COUNT; table++) {
            rank->first_row[table] = job->rows[table];
            job->rows[table] += rank->summary.rows[table];
        }
    }
    series_number(job);
}

/* Time */

struct combining_level {
    struct clock_evidence **evidence;
    size_t step;
};

static void combine_pair(void *context, size_t item)
{
    const struct combining_level *level = context;
    struct clock_evidence **kept = &level->evidence[2 * item * level->step];
    struct clock_evidence *other = kept[level->step];
    if (*kept && other)
        clock_evidence_combine(*kept, other);
    else if (other)
        *kept = other;
    kept[level->step] = NULL;
}

static void combine_workers(struct job *job)
{
    size_t threads = (size_t)job->options.threads;
    for (size_t step = 1; step < threads; step *= 2)
        pool_run((threads + step - 1) / (2 * step), combine_pair,
                 &(struct combining_level){job->evidence, step});
}

static void exchange_evidence(struct job *job, struct parcel *outgoing,
                              void (*take)(struct clock_evidence *, struct parcel *))
{
    struct parcel incoming = team_exchange(outgoing);
    if (incoming.count)
        take(job_evidence(job), &incoming);
    parcel_free(&incoming);
}

/* Along a binary tree, so that no task holds more than two at a time. */
static void combine_tasks(struct job *job)
{
    struct team team = job->team;
    struct parcel *outgoing = memory_zeroed((size_t)team.tasks, sizeof *outgoing);
    for (int step = 1; step < team.tasks; step *= 2) {
        struct parcel *out = team.task % (2 * step) == step ? &outgoing[team.task - step] : NULL;
        if (out)
            clock_evidence_pack(job_evidence(job), out);
        exchange_evidence(job, outgoing, clock_evidence_unpack);
        while (team_any(out && clock_evidence_give_detail(job_evidence(job), out)))
            exchange_evidence(job, outgoing, clock_evidence_take_detail);
    }
    free(outgoing);
}

static struct clock_solution *solve(struct job *job)
{
    const char **hosts = memory_zeroed(job->clocks.texts.count, sizeof *hosts);
    VEC_EACH (&job->ranks, rank)
        hosts[rank->clock] = rank->source->facts.host;
    struct clock_solution *solution =
        clock_solve(job_evidence(job), hosts, job->clocks.texts.count, job->ranks.items[0].clock);
    free(hosts);
    return solution;
}

static void add_wall_readings(struct job *job)
{
    VEC_EACH (&job->own, rank)
        if ((*rank)->source)
            VEC_EACH (&(*rank)->source->walls, wall)
                clock_add_wall(job_evidence(job), (*rank)->clock, wall->raw_ns, wall->unix_ns);
}

/* From the evidence so far, which more may join. */
static void share_solution(struct job *job)
{
    clock_solution_free(job->solution);
    combine_workers(job);
    combine_tasks(job);
    struct parcel parcel = {0};
    if (job->team.task == 0) {
        job->solution = solve(job);
        clock_solution_pack(job->solution, &parcel);
    }
    team_share(&parcel);
    if (job->team.task != 0)
        job->solution = clock_solution_unpack(&parcel);
    parcel_free(&parcel);
}

void agree_on_time(struct job *job)
{
    add_wall_readings(job);
    share_solution(job);
    clock_evidence_free(job_evidence(job));
    for (size_t i = 0; job->team.task == 0 && i < job->solution->note_count; i++)
        notes_add(&job->notes, NONE, "%s", job->solution->notes[i]);

    job->origin_ns = INT64_MAX;
    VEC_EACH (&job->ranks, rank) {
        int64_t ns = clock_to_reference(&job->solution->maps[rank->clock], rank->summary.first_ns);
        job->origin_ns = ns < job->origin_ns ? ns : job->origin_ns;
    }
}

/* Gaps */

void agree_on_gaps(struct job *job)
{
    bool has_uncounted = false;
    VEC_EACH (&job->own, rank)
        has_uncounted |= (*rank)->has_uncounted;
    if (!team_any(has_uncounted))
        return;
    struct parcel parcel = {0};
    VEC_EACH (&job->own, rank) {
        parcel_put_number(&parcel, (*rank)->number);
        parcel_put_number(&parcel, (*rank)->has_uncounted);
        parcel_put_number(&parcel, (*rank)->reaches_end);
    }
    team_share(&parcel);
    while (parcel_has_more(&parcel)) {
        struct rank *rank = job_rank(job, parcel_take_number(&parcel));
        rank->has_uncounted = parcel_take_number(&parcel);
        rank->reaches_end = parcel_take_number(&parcel);
    }
    parcel_free(&parcel);
    share_solution(job);
}
