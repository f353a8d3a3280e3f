#include "analysis/findings/rules_transfer.h"

#include "analysis/measure/bursts.h"
#include "analysis/measure/comm_labels.h"
#include "analysis/measure/devices.h"
#include "analysis/measure/phase_table.h"
#include "analysis/model/change.h"
#include "analysis/model/work.h"

/* The subjects of a finding take at least this share of the loop on some rank. */
#define LEAST_SHARE 0.05

/* A finding goes on to the next subject until it has this share of the time of all that fit. */
#define MOST_OF_IT 0.75

#define HALF 0.5

/* From subjects to a finding */

struct transfer_change {
    const struct transfers *transfers;
    const struct run *run;
    double kept[MOST_TRANSFER_SUBJECTS];
    int64_t gaps_ns[MOST_TRANSFER_SUBJECTS];
};

static double change_host(void *context, const struct host_stretch *stretch)
{
    const struct transfer_change *change = context;
    const struct run *run = change->run;
    const uint8_t *subjects = change->transfers->by_call;
    int64_t row = stretch->next_call;
    if (row <= run->ranks[stretch->rank].mpi.first || !change->gaps_ns[subjects[row]] ||
        subjects[row - 1] != subjects[row])
        return 1;
    int64_t gap_ns =
        run_get(run, COL_MPI_START, row) - run_period(run, COL_MPI_START, row - 1).end_ns;
    return gap_ns > change->gaps_ns[subjects[row]] ? 1 : change->kept[subjects[row]];
}

/* No remedy of these touches a stall. */
static double change_call(void *context, int64_t rank, int64_t row, int64_t own_ns)
{
    (void)rank;
    const struct transfer_change *change = context;
    int place = change->transfers->by_call[row];
    return own_ns < change->transfers->subjects.items[place].usual_limit_ns ? change->kept[place]
                                                                            : 1;
}

static double change_work(void *context, int64_t rank, int64_t work)
{
    (void)rank;
    const struct transfer_change *change = context;
    return work_kind(work) == WORK_KERNEL
               ? change->kept[change->transfers->by_kernel[work_row(work)]]
               : 1;
}

static int64_t saving_ns(struct results *results, const struct transfer_fix *fixes, size_t count)
{
    struct transfer_change own = {RESULT(results, transfers), results->run};
    struct change change = {&own, .call = change_call, .work = change_work};
    for (size_t i = 0; i < COUNT_OF(own.kept); i++)
        own.kept[i] = 1;
    for (const struct transfer_fix *fix = fixes; fix < fixes + count; fix++) {
        size_t place = fix->subject - own.transfers->subjects.items;
        own.kept[place] = fix->kept;
        own.gaps_ns[place] = fix->gap_ns;
        change.host = fix->gap_ns ? change_host : change.host;
    }
    return change_saving_ns(results->run, &change);
}

static int compare_subjects(const void *left, const void *right)
{
    const struct transfer_subject *a = ((const struct transfer_fix *)left)->subject,
                                  *b = ((const struct transfer_fix *)right)->subject;
    if (a->max_ns != b->max_ns)
        return COMPARE(b->max_ns, a->max_ns);
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->name, b->name);
}

/* Fills in the fixes' subjects, and returns how many. `*ns` is their time on their busiest ranks.
 */
static size_t choose_subjects(const struct evidence *evidence, transfer_filter *filter,
                              struct transfer_fix *fixes, int64_t *ns)
{
    size_t fitting = 0, chosen = 0;
    int64_t all_ns = 0;
    /* On a shared GPU, NCCL's kernels last through the other ranks' turns. */
    bool judges_nccl = true;
    VEC_EACH (&RESULT(evidence->results, devices)->list, device)
        judges_nccl &= device->rank_count < 2;
    VEC_EACH (&RESULT(evidence->results, transfers)->subjects, subject)
        if (subject->max_ns > 0 && filter(subject) && (judges_nccl || !subject->example.is_nccl)) {
            fixes[fitting++].subject = subject;
            all_ns += subject->max_ns;
        }
    qsort(fixes, fitting, sizeof *fixes, compare_subjects);
    for (*ns = 0;
         chosen < fitting && chosen < MOST_FIXES && (double)*ns < MOST_OF_IT * (double)all_ns;)
        *ns += fixes[chosen++].subject->max_ns;
    return chosen;
}

/* Leaves out a part that the text has already. */
static const char *joined(struct results *results, const char *text, const char *joint,
                          const char *part)
{
    if (strstr(text, part))
        return text;
    return results_format(results, "%s%s%s", text, *text ? joint : "", part);
}

struct report_finding transfer_finding(const struct evidence *evidence, transfer_filter *filter,
                                       transfer_fixer *fixer)
{
    struct results *results = evidence->results;
    struct transfer_fix fixes[MOST_TRANSFER_SUBJECTS];
    int64_t ns, loop_ns = results->run->window.end_ns - results->run->window.start_ns;
    size_t count = choose_subjects(evidence, filter, fixes, &ns);
    if (!count || ns < evidence->least_ns || (double)ns < LEAST_SHARE * (double)loop_ns)
        return (struct report_finding){0};
    const char *symptoms = "", *assumptions = "", *remedies = "";
    for (size_t i = 0; i < count; i++) {
        fixes[i] = fixer(evidence, fixes[i].subject);
        symptoms = joined(results, symptoms, " ", fixes[i].symptom);
        assumptions = joined(results, assumptions, ", and that ", fixes[i].assumption);
        remedies = joined(results, remedies, " ", fixes[i].remedy);
    }
    const struct transfer_subject *first = fixes[0].subject;
    int64_t saved_ns = saving_ns(results, fixes, count);
    return (struct report_finding){
        .text = results_format(results, "%s The saving assumes that %s.", symptoms, assumptions),
        .remedy = remedies,
        .ns = saved_ns,
        .covered_ns = min64(ns, 2 * saved_ns),
        .place = results_place(results, first->max_rank, first->example.period)};
}

/* Words */

const char *transfer_time_phrase(struct results *results, const struct transfer_subject *subject)
{
    int64_t ranks = max64(1, subject->ranks), mean_ns = subject->usual_ns / ranks;
    if (ranks == 1 && results->run->selected_count > 1)
        return results_format(results, "%s on rank %lld", format_time(mean_ns).text,
                              (long long)subject->max_rank);
    if (!subject->library_ns && 2 * subject->max_ns > 3 * mean_ns)
        return results_format(results, "%s on rank %lld, the most of any rank",
                              format_time(subject->max_ns).text, (long long)subject->max_rank);
    return results_format(results, "%s of a rank's time", format_time(mean_ns).text);
}

int64_t transfer_count(const struct transfer_subject *subject)
{
    return max64(1, subject->count / max64(1, subject->ranks));
}

static const char *name_of(const struct results *results, int64_t string)
{
    return timeline_string(results->run->timeline, string);
}

const char *transfer_call_phrase(struct results *results, const struct transfer_subject *subject)
{
    const struct call_cost *example = &subject->example;
    const char *site =
        example->is_nccl ? "" : name_of(results, results->run->points.items[example->point].site);
    return results_format(results, "%s%s%s", format_brief(name_of(results, example->name)).text,
                          *site ? " in " : "", site);
}

struct formatted transfer_mean_size(const struct transfer_subject *subject)
{
    return format_bytes((subject->bytes + subject->count / 2) / max64(1, subject->count));
}

static struct formatted mean_time(const struct transfer_subject *subject)
{
    return format_time(subject->usual_ns / max64(1, subject->count));
}

static struct formatted rate(const struct transfer_subject *subject)
{
    return format_bytes(call_bytes_per_second(subject->bytes, subject->usual_ns));
}

/* Packing */

static bool comes_in_bursts(const struct transfer_subject *subject)
{
    return 2 * subject->packable.saved_ns > subject->ns;
}

struct packing {
    int64_t length; /* how many transfers become one; 0 if that cannot be told */
    double kept;
};

/* A long burst that does not recur may be the loop itself, whose steps need each other's results.
 * Then each iteration still sends its own. */
static struct packing packing_of(const struct evidence *evidence,
                                 const struct transfer_subject *subject)
{
    const struct packable *bursts = &subject->packable;
    int64_t packets = bursts->packets;
    if (3 * bursts->certain < bursts->count)
        packets =
            max64(packets, RESULT(evidence->whole, phase_table)->loop.iterations * subject->ranks);
    if (!comes_in_bursts(subject) || bursts->count < LEAST_PACKED * packets)
        return (struct packing){0, HALF};
    double saved =
        ratio_of((double)bursts->saved_ns, (double)subject->ns) *
        ratio_of((double)(bursts->count - packets), (double)(bursts->count - bursts->packets));
    return (struct packing){(bursts->count + packets / 2) / packets, 1 - saved};
}

/* Collectives */

enum collective_shape { REDUCTION, TRANSPOSITION, GATHERING, SPREADING, NEIGHBORS };

static const struct {
    const char *for_latency, *for_bandwidth;
} collective_remedies[] = {
    [REDUCTION] = {"Reduce several values in one call, test for convergence less often, or choose "
                   "a solver with fewer reductions, such as a pipelined one.",
                   "Reduce in a narrower type, and only to the ranks that need each part "
                   "(MPI_Reduce_scatter); or compute during an MPI_Iallreduce."},
    [TRANSPOSITION] =
        {"Exchange several fields in one call, or divide the ranks into smaller "
         "groups (pencils, pools) that exchange within themselves.",
         "Exchange less: use a narrower type or real-to-complex transforms, and leave "
         "the data transposed between steps. Or divide the work so that fewer ranks "
         "share each array."},
    [GATHERING] =
        {"Gather several values or steps in one call.",
         "Leave the data spread over the ranks, and fetch only the parts that each needs."},
    [SPREADING] =
        {"Put the values into one buffer and send that, or let each rank compute them.",
         "Send only what has changed, to the ranks that need it, or keep one copy on each "
         "node (MPI_Win_allocate_shared)."},
    [NEIGHBORS] = {"Exchange several fields in one call, or a wider halo less often.",
                   "Send a thinner halo or a narrower type, or compute the interior during the "
                   "call's non-blocking form."},
};

static enum collective_shape shape_of(const struct run *run, const struct call_cost *call)
{
    enum log_role role = run->points.items[call->point].role;
    switch (timeline_name_facts(run->timeline, call->name).action) {
    case ACTION_ALLTOALL:
    case ACTION_ALLTOALLV:
    case ACTION_ALLTOALLW:
        return role == ROLE_NEIGHBOR ? NEIGHBORS : TRANSPOSITION;
    case ACTION_ALLGATHER:
    case ACTION_ALLGATHERV:
    case ACTION_GATHER:
    case ACTION_GATHERV:
        return role == ROLE_NEIGHBOR ? NEIGHBORS : GATHERING;
    default:
        return role == ROLE_ONE_TO_ALL ? SPREADING : REDUCTION;
    }
}

static const char *collective_remedy(const struct run *run, const struct transfer_subject *subject)
{
    bool is_small = subject->kind == TRANSFER_SMALL_COLLECTIVES;
    if (subject->example.is_nccl)
        return is_small ? "Put more into each call (larger buckets), or group the calls between "
                          "ncclGroupStart and ncclGroupEnd."
                        : "Send a narrower type (bfloat16), communicate less often, or run NCCL on "
                          "a stream of its own beside other kernels. NCCL_DEBUG=INFO shows "
                          "whether it uses the fastest links.";
    enum collective_shape shape = shape_of(run, &subject->example);
    return is_small ? collective_remedies[shape].for_latency
                    : collective_remedies[shape].for_bandwidth;
}

static const char *collective_opening(struct results *results,
                                      const struct transfer_subject *subject)
{
    const struct comm_labels *labels = RESULT(results, comm_labels);
    const struct call_cost *example = &subject->example;
    int64_t label = comm_label_of(labels, example);
    const char *site =
        example->is_nccl ? "" : name_of(results, results->run->points.items[example->point].site);
    const char *typical =
        label ? results_format(results, " A typical call is on %s%s%s.",
                               labels->list.items[label].name, *site ? ", in " : "", site)
              : "";
    return results_format(results, "%s takes %s, apart from waiting.%s",
                          format_brief(name_of(results, subject->name)).text,
                          transfer_time_phrase(results, subject), typical);
}

static struct transfer_fix fix_collective(const struct evidence *evidence,
                                          const struct transfer_subject *subject)
{
    struct results *results = evidence->results;
    if (subject->kind == TRANSFER_CREATIONS)
        return (struct transfer_fix){
            subject, 0,
            results_format(results,
                           "Making and freeing communicators or windows takes %s, apart from "
                           "waiting. A typical call is %s.",
                           transfer_time_phrase(results, subject),
                           transfer_call_phrase(results, subject)),
            "each is made only once, outside the loop",
            "Make the communicator or window before the loop, and keep it."};
    const char *opening = collective_opening(results, subject);
    struct formatted calls = format_count(transfer_count(subject));
    struct transfer_fix fix = {subject, 0,
                               results_format(results, "%s A rank calls it %s times, for %s each.",
                                              opening, calls.text, mean_time(subject).text)};
    if (subject->kind == TRANSFER_BARRIERS) {
        fix.assumption = "the barriers are removed";
        fix.remedy =
            "Remove the barrier: messages and other collectives keep their order without it.";
        return fix;
    }
    fix.kept = HALF;
    fix.remedy = collective_remedy(results->run, subject);
    if (subject->kind == TRANSFER_LARGE_COLLECTIVES) {
        fix.symptom = results_format(
            results, "%s Bandwidth limits it: a rank makes %s calls of %s, at %s a second.",
            opening, calls.text, transfer_mean_size(subject).text, rate(subject).text);
        fix.assumption = "half as much data is moved";
        return fix;
    }
    fix.symptom = results_format(
        results, "%s Latency limits it: a rank makes %s calls of %s, for %s each.", opening,
        calls.text, transfer_mean_size(subject).text, mean_time(subject).text);
    struct packing packing = packing_of(evidence, subject);
    fix.kept = packing.kept;
    fix.gap_ns = packing.length ? BARE_GAP_NS : 0;
    fix.assumption =
        !packing.length
            ? "half as many calls are made"
            : results_format(results,
                             "the calls that follow each other closely, %s at a time, become one",
                             format_count(packing.length).text);
    return fix;
}

static bool is_collective(const struct transfer_subject *subject)
{
    return subject->kind >= TRANSFER_SMALL_COLLECTIVES && subject->kind <= TRANSFER_CREATIONS;
}

struct report_finding rule_collective_bound(const struct evidence *evidence)
{
    return transfer_finding(evidence, is_collective, fix_collective);
}

/* Messages and one-sided transfers */

static const char *transfers_word(const struct transfer_subject *subject)
{
    return subject->example.is_nccl                  ? "NCCL exchanges"
           : subject->example.kind == CALL_ONE_SIDED ? "one-sided transfers"
                                                     : "messages";
}

static const char *messages_symptom(struct results *results, const struct transfer_subject *subject)
{
    return results_format(
        results, "%s %s of %s on average take %s, apart from waiting. A typical call is %s.",
        format_count(subject->count).text, transfers_word(subject),
        transfer_mean_size(subject).text, transfer_time_phrase(results, subject),
        transfer_call_phrase(results, subject));
}

static bool are_packable_messages(const struct transfer_subject *subject)
{
    return (subject->kind == TRANSFER_SMALL_MESSAGES ||
            subject->kind == TRANSFER_SMALL_ONE_SIDED) &&
           comes_in_bursts(subject);
}

static struct transfer_fix fix_by_packing(const struct evidence *evidence,
                                          const struct transfer_subject *subject)
{
    struct results *results = evidence->results;
    struct packing packing = packing_of(evidence, subject);
    return (struct transfer_fix){
        subject,
        packing.kept,
        messages_symptom(results, subject),
        !packing.length
            ? "every two are packed into one"
            : results_format(
                  results,
                  "those which follow each other closely between the same two ranks, %s at a "
                  "time, are packed into one",
                  format_count(packing.length).text),
        subject->example.is_nccl
            ? "Group the sends and receives between ncclGroupStart and ncclGroupEnd."
        : subject->kind == TRANSFER_SMALL_ONE_SIDED
            ? "Move what goes to the same rank in one call, from one buffer or with a derived "
              "datatype, and synchronise once."
            : "Pack what goes to the same rank into one message, or use a collective.",
        BARE_GAP_NS};
}

struct report_finding rule_packable_messages(const struct evidence *evidence)
{
    return transfer_finding(evidence, are_packable_messages, fix_by_packing);
}

static bool are_other_messages(const struct transfer_subject *subject)
{
    return subject->kind >= TRANSFER_SMALL_MESSAGES && subject->kind <= TRANSFER_OTHER_CALLS &&
           !are_packable_messages(subject);
}

/* Calls that move nothing. */
static struct transfer_fix fix_idle_calls(struct results *results,
                                          const struct transfer_subject *subject)
{
    return (struct transfer_fix){
        subject, HALF,
        results_format(results, "Calls that move no data, such as %s, take %s.",
                       transfer_call_phrase(results, subject),
                       transfer_time_phrase(results, subject)),
        "half as many of those calls are made",
        subject->kind == TRANSFER_POLLS ? "Poll less often, or wait with a call that blocks."
        : subject->kind == TRANSFER_SMALL_ONE_SIDED
            ? "Synchronise the window only where data has been moved."
            : "Make that call less often, or outside the loop."};
}

static struct transfer_fix fix_messages(const struct evidence *evidence,
                                        const struct transfer_subject *subject)
{
    struct results *results = evidence->results;
    if (subject->kind >= TRANSFER_POLLS || !subject->count)
        return fix_idle_calls(results, subject);
    const char *symptom = messages_symptom(results, subject);
    if (subject->kind == TRANSFER_SMALL_MESSAGES || subject->kind == TRANSFER_SMALL_ONE_SIDED)
        return (struct transfer_fix){
            subject, HALF, results_format(results, "%s Latency limits them.", symptom),
            "half as many are sent",
            "Exchange more at a time and less often, or give each rank more work by using fewer."};
    return (struct transfer_fix){
        subject, HALF, results_format(results, "%s Bandwidth limits them.", symptom),
        "half as much data is moved",
        "Send only what the other rank needs, in a narrower type and from contiguous memory. Put "
        "the ranks that exchange most on one node, or compute during the transfer."};
}

/* Hiding an exchange behind the computing saves more than halving it, where that is possible. */
struct report_finding rule_message_bound(const struct evidence *evidence)
{
    struct report_finding finding = transfer_finding(evidence, are_other_messages, fix_messages);
    return found_ns(evidence, "halo_no_overlap") >= finding.ns ? (struct report_finding){0}
                                                               : finding;
}
