#include "merge/input/programs.h"

#include "base/hash.h"

/* A log's last second may be missing, and hosts' wall clocks differ. */
#define YOUNG_GRACE_NS INT64_C(2000000000)

/* Only logs of one kind and size can belong to one program. */
enum kind { KIND_MPI, KIND_LONELY_MPI, KIND_NO_MPI, KIND_DIED_YOUNG };

struct candidate {
    struct source *source;
    enum kind kind;
    int size, rank;
    int64_t start_ns, end_ns;       /* by the wall clock */
    const struct candidate *leader; /* the log that stands for its program, or NULL */
    int64_t program_bytes;          /* in a leader */
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
};

struct leaders {
    const struct candidate **items;
    size_t count, capacity;
};

static struct candidate candidate_of(struct source *source)
{
    const struct log_facts *facts = &source->facts;
    const struct log_process *process = &facts->process;
    bool has_peers = process->rank >= 0 && process->rank < process->size && process->size > 1 &&
                     process->size <= MAX_RANKS;
    enum kind kind = !facts->has_mpi                       ? KIND_NO_MPI
                     : facts->world.size == 1 && has_peers ? KIND_LONELY_MPI
                                                           : KIND_MPI;
    return (struct candidate){
        .source = source,
        .kind = kind,
        .size = (int)(kind == KIND_MPI ? facts->world.size : process->size),
        .rank = (int)(kind == KIND_MPI ? facts->world.rank : process->rank),
        .start_ns = process->unix_ns,
        .end_ns = process->unix_ns + (facts->line.last.raw_ns - process->raw_ns),
    };
}

static int compare_worlds(const struct candidate *a, const struct candidate *b)
{
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->size, b->size);
}

static int compare_ranks(const struct candidate *a, const struct candidate *b)
{
    return compare_worlds(a, b) ? compare_worlds(a, b) : COMPARE(a->rank, b->rank);
}

static int compare_starts(const struct candidate *a, const struct candidate *b)
{
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->source, b->source);
}

static int compare_candidates(const void *a, const void *b)
{
    return compare_ranks(a, b) ? compare_ranks(a, b) : compare_starts(a, b);
}

/* How many from `first` on are equal to it. */
static size_t count_alike(const struct candidate *first, const struct candidate *end,
                          int (*compare)(const struct candidate *, const struct candidate *))
{
    size_t count = 1;
    while (first + count < end && compare(first, first + count) == 0)
        count++;
    return count;
}

static int64_t overlap_ns(const struct candidate *a, const struct candidate *b)
{
    return (a->end_ns < b->end_ns ? a->end_ns : b->end_ns) -
           (a->start_ns > b->start_ns ? a->start_ns : b->start_ns);
}

static struct candidate *find_contemporary(const struct candidate *log, struct candidate *leaders,
                                           size_t count)
{
    struct candidate *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (overlap_ns(log, &leaders[i]) > (best ? overlap_ns(log, best) : 0))
            best = &leaders[i];
    return best;
}

/* The rank with most logs leads. Another's k-th log goes with its k-th; if it has fewer, only the
 * wall clock can tell which are missing. */
static void group_world(struct candidate *first, struct candidate *end)
{
    struct candidate *leaders = first;
    size_t programs = 0, count;
    for (struct candidate *logs = first; logs < end; logs += count) {
        count = count_alike(logs, end, compare_ranks);
        if (count > programs) {
            programs = count;
            leaders = logs;
        }
    }
    for (struct candidate *logs = first; logs < end; logs += count) {
        count = count_alike(logs, end, compare_ranks);
        for (size_t i = 0; i < count; i++) {
            struct candidate *leader =
                count == programs ? &leaders[i] : find_contemporary(&logs[i], leaders, programs);
            logs[i].leader = leader;
            if (leader)
                leader->program_bytes += logs[i].source->facts.bytes;
        }
    }
}

static int compare_leaders(const void *a, const void *b)
{
    const struct candidate *first = *(struct candidate *const *)a;
    const struct candidate *second = *(struct candidate *const *)b;
    int order = COMPARE(first->kind == KIND_NO_MPI, second->kind == KIND_NO_MPI);
    return order ? order : compare_starts(first, second);
}

/* A rank that ended inside MPI_Init has a log that knows of no MPI, and may be over before the
 * others begin. If it was killed at once, the log does not even have that call. */
static bool may_have_died_young(const struct candidate *log, const struct candidate *leader)
{
    const struct log_facts *facts = &log->source->facts;
    return log->size == leader->size &&
           (facts->calls_init || (!facts->has_end && overlap_ns(log, leader) >= -YOUNG_GRACE_NS));
}

static uint64_t seat_key(const struct candidate *leader, int rank)
{
    return hash_mix(hash_mix(0, (uintptr_t)leader), (uint64_t)rank);
}

/* Of the programs that lack its rank, the nearest in time; or NULL. */
static const struct candidate *find_vacancy(const struct candidate *log,
                                            const struct leaders *leaders, const struct map *seats)
{
    const struct candidate *best = NULL;
    VEC_EACH (leaders, leader)
        if (may_have_died_young(log, *leader) && !map_find(seats, seat_key(*leader, log->rank)) &&
            (!best || overlap_ns(log, *leader) > overlap_ns(log, best)))
            best = *leader;
    return best;
}

static struct leaders list_leaders(const struct candidates *candidates)
{
    struct leaders leaders = {0};
    VEC_EACH (candidates, log)
        if (log->leader == log)
            VEC_PUSH(&leaders, log);
    return leaders;
}

/* Once the logs with MPI are grouped, and the others are not. Those that show MPI_Init go first. */
static void adopt_young(struct candidates *candidates)
{
    struct leaders leaders = list_leaders(candidates);
    struct map seats = {0};
    VEC_EACH (candidates, log)
        if (log->leader)
            map_at(&seats, seat_key(log->leader, log->rank), 0);
    for (int calls_init = 1; calls_init >= 0; calls_init--) {
        VEC_EACH (candidates, log) {
            if (log->kind != KIND_NO_MPI || log->source->facts.calls_init != calls_init)
                continue;
            log->leader = find_vacancy(log, &leaders, &seats);
            if (!log->leader)
                continue;
            log->kind = KIND_DIED_YOUNG;
            map_at(&seats, seat_key(log->leader, log->rank), 0);
        }
    }
    map_free(&seats);
    VEC_FREE(&leaders);
}

/* Sorts the logs of this kind and the later ones, and groups those of this kind. */
static void group_kind(struct candidates *candidates, enum kind kind)
{
    struct candidate *first = candidates->items, *end = first + candidates->count;
    while (first < end && first->kind < kind)
        first++;
    if (first < end)
        qsort(first, (size_t)(end - first), sizeof *first, compare_candidates);
    for (size_t count; first < end && first->kind == kind; first += count) {
        count = count_alike(first, end, compare_worlds);
        group_world(first, first + count);
    }
}

/* Programs are numbered in the order of their starts, those with MPI first. */
static const struct candidate *pick_leader(struct job *job, const struct candidates *candidates)
{
    struct leaders leaders = list_leaders(candidates);
    VEC_SORT(&leaders, compare_leaders);
    size_t best = 0, count = leaders.count;
    for (size_t i = 1; i < count; i++)
        if (leaders.items[i]->program_bytes >= leaders.items[best]->program_bytes &&
            (leaders.items[i]->kind != KIND_NO_MPI || leaders.items[0]->kind == KIND_NO_MPI))
            best = i;
    best = job->options.program ? (size_t)job->options.program - 1 : best;
    const struct candidate *leader = best < count ? leaders.items[best] : NULL;
    VEC_FREE(&leaders);
    if (!leader && job->team.task == 0)
        message_print("there is no program %zu; the launch ran %zu", best + 1, count);
    if (leader && count > 1)
        notes_add(&job->notes, NONE,
                  "merged program %zu of the %zu that the launch ran; "
                  "--program N would choose another",
                  best + 1, count);
    return leader;
}

static void take_program(struct job *job, const struct candidates *candidates,
                         const struct candidate *leader)
{
    job->size = leader->size;
    job->has_lonely_worlds = leader->kind == KIND_LONELY_MPI;
    struct source **sources = memory_zeroed((size_t)job->size, sizeof *sources);
    const struct candidate *example = NULL;
    VEC_EACH (candidates, log) {
        if (log->leader == leader && !sources[log->rank])
            sources[log->rank] = log->source;
        else if (!example)
            example = log;
    }
    for (int rank = 0; rank < job->size; rank++)
        if (sources[rank])
            VEC_PUSH(&job->ranks, (struct rank){.number = rank, .source = sources[rank]});
    free(sources);
    if (example)
        notes_add(&job->notes, NONE,
                  "left out the logs of the launch's other processes (%zu), "
                  "such as %s",
                  candidates->count - job->ranks.count, example->source->facts.name);
}

static uint64_t process_key(const struct candidate *log, int64_t pid)
{
    return hash_mix(hash_mix(hash_text(0, log->source->facts.host), (uint64_t)pid),
                    (uint64_t)log->rank);
}

/* A worker's children, such as a DataLoader's, have its rank. */
static void drop_workers_children(struct job *job, struct candidates *candidates)
{
    struct map processes = {0};
    VEC_EACH (candidates, log)
        map_at(&processes, process_key(log, log->source->facts.process.pid), 0);
    size_t kept = 0;
    for (int pass = 0; pass < 2 && !kept; pass++) { /* damaged logs could all be children */
        VEC_EACH (candidates, log) {
            const struct log_facts *facts = &log->source->facts;
            if (pass || !facts->is_worker || facts->has_mpi ||
                !(map_find(&processes, process_key(log, facts->ancestors.parent)) ||
                  map_find(&processes, process_key(log, facts->ancestors.grandparent))))
                candidates->items[kept++] = *log;
        }
    }
    if (kept < candidates->count)
        notes_add(&job->notes, NONE,
                  "left out the logs of the workers' children (%zu), such as data loaders",
                  candidates->count - kept);
    candidates->count = kept;
    map_free(&processes);
}

int programs_choose(struct job *job, const char *launch)
{
    struct candidates candidates = {0};
    VEC_EACH (&job->sources, source)
        if (source->facts.is_usable && !source->facts.world.spawned &&
            strcmp(source->facts.launch, launch) == 0)
            VEC_PUSH(&candidates, candidate_of(source));
    drop_workers_children(job, &candidates);
    group_kind(&candidates, KIND_MPI);
    group_kind(&candidates, KIND_LONELY_MPI);
    adopt_young(&candidates);
    group_kind(&candidates, KIND_NO_MPI);
    const struct candidate *leader = pick_leader(job, &candidates);
    if (leader)
        take_program(job, &candidates, leader);
    VEC_FREE(&candidates);
    return leader ? 0 : -1;
}
