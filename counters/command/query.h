/* What mpiprof metrics was asked. query.c answers with CUPTI's help; query_absent.c takes its place
 * in a build without. Each function returns an exit status. */
#pragma once

#include <stdbool.h>

struct query {
    const char *chip, *set, *metrics;
    const char *word; /* to search for; empty for all */
    bool lists_sampled;
};

int query_answer(const struct query *query);

/* Validates names for this node's first GPU, or for any chip. Silent unless one is wrong. */
int query_check(const char *metrics, bool for_any_chip);

/* Answers from the table alone, and if that is not enough, says what is `missing`. */
int query_answer_from_table(const struct query *query, const char *missing);
