/* The rules. To add one, write its function and give it a row in findings.c. */
#pragma once

#include "analysis/measure/tally.h"
#include "analysis/text/format.h"

struct report_finding {
    const char *rule, *text, *remedy;
    int64_t ns; /* by how much fixing it might shorten the run */
    double fraction;
    bool uncertain; /* no larger than the clock error */
    struct timeline_place place;
};

struct finding_list {
    struct report_finding *items;
    size_t count, capacity;
};

struct evidence {
    struct results *results;          /* what findings_measure needs */
    const struct finding_list *found; /* by the rules so far */
};

/* Returns a finding's text, ns and place, or a zeroed one if the rule does not apply. It may look
 * at the findings of the rules above it, which are more specific. */
typedef struct report_finding rule_function(const struct evidence *evidence);

/* rules_ranks.c */
rule_function rule_crowded_gpu, rule_slow_gpu, rule_slow_node, rule_straggler, rule_imbalance,
    rule_serialisation;

/* A sentence on the first ranks that have fewer CPUs between them than one each; or NULL. */
const char *binding_crowd(struct results *results);

/* The rank's largest share of the blame, or of all ranks if it is -1. NULL if there is none. */
const struct share *blame_top(const struct results *results, int64_t rank);

/* "kernel stencil", "range halo", "code before MPI_Send". */
const char *activity_phrase(struct results *results, const struct share *share);

/* rules_patterns.c, with the measure that they need */
extern const struct measure patterns_measure;
rule_function rule_small_messages, rule_host_staging, rule_halo_no_overlap, rule_pageable_copies,
    rule_needless_sync, rule_launch_bound;
