#include "analysis/measure/comm_labels.h"

#include "analysis/text/format.h"
#include "base/hash.h"

enum { MOST_NUMBERED = 4 };

struct labelling {
    struct results *results;
    struct comm_labels *labels;
    VEC(struct comm_label) member_lists; /* without names */
    struct map list_places;              /* by first row and size */
};

/* Frees the ranks. */
static struct comm_label describe_members(struct results *results, struct rank_list *ranks,
                                          int64_t size)
{
    struct comm_label label = {.size = size};
    rank_list_tidy(ranks);
    VEC_EACH (ranks, rank)
        label.has_absent |= !results->run->ranks[*rank].recorded;
    label.has_absent |= (int64_t)ranks->count < size;
    label.ranks = results_rank_list(results, ranks->items, ranks->count);
    VEC_FREE(ranks);
    return label;
}

/* Duplicates share their members, so each list is read once. */
static struct comm_label members_of(struct labelling *labelling, int64_t comm)
{
    struct timeline *timeline = labelling->results->run->timeline;
    int64_t first = timeline_value(timeline, COL_COMMS_FIRST, comm),
            size = timeline_value(timeline, COL_COMMS_SIZE, comm);
    size_t place = *map_at(&labelling->list_places, hash_mix(hash_mix(0, first), size),
                           (int64_t)labelling->member_lists.count);
    if (place == labelling->member_lists.count) {
        struct rank_list ranks = {0};
        int64_t end = first < 0 ? 0 : min64(first + size, timeline_rows(timeline, TABLE_MEMBERS));
        for (int64_t row = max64(0, first); row < end; row++)
            if (timeline_value(timeline, COL_MEMBERS_RANK, row) >= 0)
                VEC_PUSH(&ranks, (int)timeline_value(timeline, COL_MEMBERS_RANK, row));
        VEC_PUSH(&labelling->member_lists, describe_members(labelling->results, &ranks, size));
    }
    return labelling->member_lists.items[place];
}

/* The communicators that have the same name and members. */
struct comm_family {
    struct comm_label label;
    int64_t name, count, numbered, place;
};

struct comm_families {
    VEC(struct comm_family) list;
    struct map places, count_by_name;
};

static int64_t join_family(struct labelling *labelling, struct comm_families *families,
                           int64_t comm)
{
    int64_t name = timeline_value(labelling->results->run->timeline, COL_COMMS_NAME, comm);
    struct comm_label label = members_of(labelling, comm);
    if (label.size == 1)
        label = (struct comm_label){.ranks = "", .size = 1};
    size_t place = *map_at(&families->places, hash_text(hash_mix(0, name), label.ranks),
                           (int64_t)families->list.count);
    if (place == families->list.count) {
        VEC_PUSH(&families->list, (struct comm_family){label, name});
        ++*map_at(&families->count_by_name, name, 0);
    }
    families->list.items[place].count++;
    return (int64_t)place;
}

static int64_t next_label(struct labelling *labelling, struct comm_family *family, bool needs_ranks)
{
    struct results *results = labelling->results;
    struct comm_label label = family->label;
    bool is_shared = family->count > MOST_NUMBERED || label.size == 1;
    if (is_shared && family->place)
        return family->place;
    label.name = timeline_string(results->run->timeline, family->name);
    label.name = *label.name ? label.name : "communicator";
    if (needs_ranks && label.size == 1)
        label.name = results_format(results, "%s of one rank", label.name);
    else if (needs_ranks)
        label.name =
            results_format(results, "%s of ranks %s", label.name, format_brief(label.ranks).text);
    if (family->count > 1 && label.size != 1)
        label.name =
            is_shared
                ? results_format(results, "%s (%lld alike)", label.name, (long long)family->count)
                : results_format(results, "%s #%lld", label.name, (long long)++family->numbered);
    family->place = (int64_t)labelling->labels->list.count;
    VEC_PUSH(&labelling->labels->list, label);
    return family->place;
}

static void label_mpi(struct labelling *labelling)
{
    struct comm_labels *labels = labelling->labels;
    struct comm_families families = {0};
    int64_t comms = timeline_rows(labelling->results->run->timeline, TABLE_COMMS);
    VEC_RESERVE(&families.list, 1);
    for (int64_t comm = 0; comm < comms; comm++)
        VEC_PUSH(&labels->by_comm, join_family(labelling, &families, comm));
    VEC_EACH (&labels->by_comm, place) {
        struct comm_family *family = &families.list.items[*place];
        *place =
            next_label(labelling, family, *map_find(&families.count_by_name, family->name) > 1);
    }
    VEC_FREE(&families.list);
    map_free(&families.places);
    map_free(&families.count_by_name);
}

/* NCCL's members are the ranks that were seen to use it. */
static void label_nccl(struct results *results, struct comm_labels *labels)
{
    struct timeline *timeline = results->run->timeline;
    size_t first = labels->list.count;
    VEC(struct rank_list) members = {0};
    for (int64_t row = 0; row < timeline_rows(timeline, TABLE_NCCL); row++) {
        int64_t comm = timeline_value(timeline, COL_NCCL_COMMUNICATOR, row),
                rank = timeline_value(timeline, COL_NCCL_RANK, row);
        if (!comm || rank < 0)
            continue;
        size_t place = *map_at(&labels->by_nccl_comm, comm, (int64_t)labels->list.count);
        if (place - first >= members.count) {
            VEC_PUSH(&members, (struct rank_list){0});
            VEC_PUSH(&labels->list, (struct comm_label){results_format(
                                        results, "NCCL %s", timeline_string(timeline, comm))});
        }
        struct rank_list *ranks = &members.items[place - first];
        if (!ranks->count || ranks->items[ranks->count - 1] != rank)
            VEC_PUSH(ranks, (int)rank);
    }
    VEC_EACH (&members, ranks) {
        struct comm_label *label = &labels->list.items[first + (ranks - members.items)];
        const char *name = label->name;
        *label = describe_members(results, ranks, (int64_t)ranks->count);
        label->name = name;
    }
    VEC_FREE(&members);
}

static void label_comms(struct results *results, void *result)
{
    struct labelling labelling = {results, result};
    VEC_PUSH(&labelling.labels->list, (struct comm_label){"(not known)", "", -1});
    label_mpi(&labelling);
    label_nccl(results, result);
    VEC_FREE(&labelling.member_lists);
    map_free(&labelling.list_places);
}

static void release_labels(void *result)
{
    struct comm_labels *labels = result;
    VEC_FREE(&labels->list);
    VEC_FREE(&labels->by_comm);
    map_free(&labels->by_nccl_comm);
}

const struct measure comm_labels_measure = {
    .compute = label_comms,
    .size = sizeof(struct comm_labels),
    .release = release_labels,
};
