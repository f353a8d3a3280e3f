/* The rules on the time that collectives and messages themselves take, and what they share with the
 * rule on files. The loop's results must have transfers_measure. */
#pragma once

#include "analysis/findings/rules.h"
#include "analysis/measure/transfers.h"

rule_function rule_collective_bound, rule_packable_messages, rule_message_bound;

enum { MOST_FIXES = 3 };

/* Between two calls, no more than this is the loop around them and the recording of them. */
enum { BARE_GAP_NS = 250 };

/* A remedy for one subject. */
struct transfer_fix {
    const struct transfer_subject *subject;
    double kept;            /* of its time */
    const char *symptom;    /* sentences */
    const char *assumption; /* ends "The saving assumes that" */
    const char *remedy;
    int64_t gap_ns; /* a gap up to this long between two of its calls shrinks with them */
};

typedef bool transfer_filter(const struct transfer_subject *subject);
typedef struct transfer_fix transfer_fixer(const struct evidence *evidence,
                                           const struct transfer_subject *subject);

/* A finding on the largest of the subjects that the filter lets through, as many as hold most of
 * their time. Its saving is simulated with all their fixes. */
struct report_finding transfer_finding(const struct evidence *evidence, transfer_filter *filter,
                                       transfer_fixer *fixer);

/* "1.25 s of a rank's time", or "1.25 s on rank 3" if that has far more than the others. */
const char *transfer_time_phrase(struct results *results, const struct transfer_subject *subject);

/* The subject's count for one of its ranks. */
int64_t transfer_count(const struct transfer_subject *subject);

/* "MPI_Send in solve (main.c:12)" */
const char *transfer_call_phrase(struct results *results, const struct transfer_subject *subject);

struct formatted transfer_mean_size(const struct transfer_subject *subject);
