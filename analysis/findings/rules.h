/* The rules. To add one, write its function and give it a row in findings.c. */
#pragma once

#include "analysis/findings/patterns.h"
#include "analysis/text/format.h"

struct evidence {
    struct results *results;
    struct pattern patterns[PATTERN_COUNT];
};

/* Returns a finding's text, ns and place, or a zeroed one if the rule does not apply. It may look
 * at the findings of the rules above it, which are more specific. */
typedef struct finding rule_function(const struct evidence *evidence);

/* rules_hardware.c */
rule_function rule_crowded_gpu, rule_slow_gpu, rule_slow_node;

/* What in the rank's CPU binding could slow it, as a sentence with a leading space; or "". */
const char *binding_fault(struct results *results, int64_t rank);

/* A sentence on the first ranks that have fewer CPUs between them than one each; or NULL. */
const char *binding_crowd(struct results *results);

/* rules_balance.c */
rule_function rule_straggler, rule_imbalance, rule_serialisation;

/* The rank's largest share of the blame, or of all ranks if it is -1. NULL if there is none. */
const struct share *blame_top(const struct results *results, int64_t rank);

/* "kernel stencil", "range halo", "code before MPI_Send". */
const char *activity_phrase(struct results *results, const struct share *share);

/* rules_patterns.c */
rule_function rule_small_messages, rule_host_staging, rule_halo_no_overlap, rule_pageable_copies,
    rule_needless_sync, rule_launch_bound;

/* The time at stake in the findings of that rule so far. */
int64_t findings_ns(const struct results *results, const char *rule);
