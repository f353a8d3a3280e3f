#include "analysis/model/one_sided.h"

#include "analysis/model/epochs.h"
#include "analysis/model/progress.h"
#include "base/hash.h"

/* Post, start, complete and wait. In each window, an origin's nth access to a target pairs with
 * that target's nth exposure to it. */

/* The rank's last call, if the epoch was still open in it; else -1. */
static int64_t last_call_in(const struct run *run, const struct epoch *epoch)
{
    int64_t row = run->ranks[epoch->rank].mpi.end - 1;
    bool is_open = epoch->closed < 0 || epoch->closed == row;
    return is_open && run_point(run, row)->role == ROLE_ONE_SIDED ? row : -1;
}

/* MPI may make the origin wait for the post in any call of the epoch. */
static void link_access(struct link_batch *batch, const struct epoch *access, int64_t post)
{
    const struct run *run = batch->linker->run;
    int64_t row = linker_call_at(run, access->rank, run_get(run, COL_MPI_START, post));
    if (row < access->opened || (access->closed >= 0 && row > access->closed) ||
        run_point(run, row)->role != ROLE_ONE_SIDED ||
        !linker_came_in_time(batch->linker, row, post))
        row = access->closed;
    if (row >= 0 && linker_came_in_time(batch->linker, row, post))
        link_batch_add(batch, row, (struct link){post, WAIT_LATE_POST});
}

/* Either may be NULL. */
static void link_pair(struct link_batch *batch, const struct epoch *exposure,
                      const struct epoch *access)
{
    if (access && exposure)
        link_access(batch, access, exposure->opened);
    else if (access)
        link_to_absent(batch, last_call_in(batch->linker->run, access), WAIT_LATE_POST,
                       access->peer);
    if (!exposure || exposure->closed < 0)
        return;
    if (access && access->closed >= 0)
        link_batch_add(batch, exposure->closed, (struct link){access->closed, WAIT_EARLY_WAIT});
    else
        link_to_absent(batch, exposure->closed, WAIT_EARLY_WAIT, exposure->peer);
}

/* Whether the epoch was over before the other began. */
static bool precedes(const struct linker *linker, const struct epoch *epoch,
                     const struct epoch *other)
{
    return epoch->closed >= 0 && !linker_came_in_time(linker, epoch->closed, other->opened);
}

/* Takes a channel's exposures and then its accesses. Counting fails where the logs hold only part
 * of the run, so there an epoch is passed over if it ended before its partner began. */
static void link_channel(struct link_batch *batch, const struct epoch *exposure,
                         const struct epoch *end)
{
    const struct linker *linker = batch->linker;
    const struct epoch *access = exposure;
    while (access < end && access->kind == EPOCH_EXPOSURE)
        access++;
    for (const struct epoch *first_access = access; exposure < first_access || access < end;) {
        bool has_exposure = exposure < first_access, has_access = access < end;
        if (has_exposure && has_access && linker->run->coverage.ranks) {
            has_access = !precedes(linker, exposure, access);
            has_exposure = !has_access || !precedes(linker, access, exposure);
        }
        link_pair(batch, has_exposure ? exposure++ : NULL, has_access ? access++ : NULL);
    }
}

static int compare_channels(const struct epoch *a, const struct epoch *b)
{
    bool a_exposes = a->kind == EPOCH_EXPOSURE, b_exposes = b->kind == EPOCH_EXPOSURE;
    int by_target = COMPARE(a_exposes ? a->rank : a->peer, b_exposes ? b->rank : b->peer);
    int by_origin = COMPARE(a_exposes ? a->peer : a->rank, b_exposes ? b->peer : b->rank);
    return a->window != b->window ? COMPARE(a->window, b->window)
           : by_target            ? by_target
                                  : by_origin;
}

static int compare_epochs(const void *left, const void *right)
{
    const struct epoch *a = left, *b = right;
    int order = compare_channels(a, b);
    return order                ? order
           : a->kind != b->kind ? COMPARE(a->kind, b->kind)
                                : COMPARE(a->opened, b->opened);
}

/* Uses up the epochs. */
static void link_active_targets(struct link_batch *batch, struct epochs *epochs)
{
    struct epoch *all = epochs->all.items;
    size_t count = 0;
    VEC_EACH (&epochs->all, epoch)
        if (epoch->kind <= EPOCH_ACCESS && epoch->peer >= 0)
            all[count++] = *epoch;
    epochs->all.count = count;
    VEC_SORT(&epochs->all, compare_epochs);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !compare_channels(&all[first], &all[end]))
            end++;
        link_channel(batch, all + first, all + end);
    }
}

/* Locks. A call waited for a lock if another rank gave up a conflicting one while the call lasted,
 * and had been granted that first. */

/* A target of EVERY stands for MPI_Win_lock_all, and ANY lists the exclusive locks of all targets.
 */
enum { EVERY = -1, ANY = -2, RELEASES_LOOKED_AT = 16 };

/* A lock is listed under each key by which a conflicting one would look for it. */
struct lock_release {
    int64_t key, ns; /* the entry of its unlock; INT64_MAX if there is none */
    const struct epoch *lock;
};

struct lock_releases {
    struct lock_release *items;
    size_t count, capacity;
};

static int64_t lock_key(int64_t window, int64_t target, bool only_exclusive)
{
    return (int64_t)hash_mix(hash_mix(only_exclusive, window), target);
}

static int compare_releases(const void *left, const void *right)
{
    const struct lock_release *a = left, *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key)
           : a->ns != b->ns ? COMPARE(a->ns, b->ns)
                            : COMPARE(b->lock->opened, a->lock->opened);
}

static struct lock_releases list_releases(const struct run *run, const struct epochs *epochs)
{
    struct lock_releases releases = {0};
    VEC_EACH (&epochs->all, lock) {
        int64_t ns = lock->closed < 0 ? INT64_MAX : run_get(run, COL_MPI_START, lock->closed);
        const int64_t keys[] = {lock_key(lock->window, lock->peer, false),
                                lock_key(lock->window, lock->peer, true),
                                lock_key(lock->window, ANY, true)};
        size_t count = lock->kind == EPOCH_EXCLUSIVE_LOCK ? 3 : lock->kind == EPOCH_SHARED_LOCK;
        for (size_t i = 0; i < count; i++)
            VEC_PUSH(&releases, (struct lock_release){keys[i], ns, lock});
    }
    VEC_SORT(&releases, compare_releases);
    return releases;
}

/* If neither was surely granted sooner, an unlock that the call's end follows closely is still
 * taken for its cause: that unlock may only have been slow to return. */
static bool came_first(const struct run *run, const struct lock_release *release,
                       const struct epoch *own, int64_t row)
{
    struct period call = run_period(run, COL_MPI_START, row);
    return release->lock->held_ns < own->held_ns ||
           (row != own->closed && call.end_ns - release->ns < release->ns - call.start_ns);
}

/* Of the locks that were never given up: one whose rank was not itself still asking for it. */
static void link_to_holder(struct link_batch *batch, const struct lock_release *first,
                           const struct lock_release *end, int64_t row)
{
    const struct linker *linker = batch->linker;
    while (end-- > first && end->ns == INT64_MAX) {
        int64_t last = last_call_in(linker->run, end->lock);
        if (last < 0 || !map_find(&linker->pending_rows, last)) {
            link_to_absent(batch, row, WAIT_FOR_LOCK, end->lock->rank);
            return;
        }
    }
}

static void link_to_release(struct link_batch *batch, const struct lock_releases *releases,
                            int64_t key, const struct epoch *own, int64_t row)
{
    const struct linker *linker = batch->linker;
    const struct lock_release *first = releases->items + VEC_FIRST_FROM(releases, key, key);
    const struct lock_release *end = releases->items + VEC_FIRST_AFTER(releases, key, key);
    struct period call = run_period(linker->run, COL_MPI_START, row);
    if (map_find(&linker->pending_rows, row))
        link_to_holder(batch, first, end, row);
    size_t place = FIRST_AFTER(first, end - first, ns, call.end_ns + MOST_CLOCK_ERROR_NS);
    size_t inside = FIRST_AFTER(first, place, ns, call.end_ns);
    place = min64((int64_t)place, (int64_t)inside + RELEASES_LOOKED_AT / 2);
    for (int looks = 0; place-- && first[place].ns > call.start_ns && looks < RELEASES_LOOKED_AT;
         looks++) {
        const struct epoch *other = first[place].lock;
        if (other->rank != own->rank && linker_came_in_time(linker, row, other->closed) &&
            came_first(linker->run, &first[place], own, row)) {
            link_batch_add(batch, row, (struct link){other->closed, WAIT_FOR_LOCK});
            return;
        }
    }
}

static void link_locks(struct link_batch *batch, const struct epochs *epochs)
{
    struct lock_releases releases = list_releases(batch->linker->run, epochs);
    VEC_EACH (&epochs->locking_calls, call) {
        const struct epoch *own = &epochs->all.items[call->epoch];
        bool is_exclusive = own->kind == EPOCH_EXCLUSIVE_LOCK;
        int64_t target = own->peer >= 0 ? own->peer : call->target >= 0 ? call->target : ANY;
        if (!releases.count)
            break;
        link_to_release(batch, &releases, lock_key(own->window, target, !is_exclusive), own,
                        call->row);
        if (is_exclusive)
            link_to_release(batch, &releases, lock_key(own->window, EVERY, false), own, call->row);
    }
    VEC_FREE(&releases);
}

void one_sided_link(struct link_batch *batch)
{
    struct epochs epochs = epochs_read(batch->linker);
    link_locks(batch, &epochs);
    link_active_targets(batch, &epochs);
    epochs_free(&epochs);
}
