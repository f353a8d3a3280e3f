/* The measure of a timeline table that needs none of its own: how many rows have each name, and the
 * sum of one column. It covers the selected ranks' whole logs, or the time that was chosen. */
#pragma once

#include "analysis/measure/results.h"
#include "analysis/model/load.h"

struct sum_row {
    const char *name;
    int64_t count, sum;
    int64_t max, max_rank; /* the largest sum of one rank */
};

struct sums {
    VEC(struct sum_row) rows;
};

/* The table is made rank by rank. */
void sums_measure(struct results *results, enum column name, enum column value, struct sums *sums);

/* Defines `key`_measure, for the report's table `key`. `kind` is BYTES, TIME or COUNT. */
/* clang-format off */
#define SUMS_MEASURE(key, title, name_column, value_column, kind)                                  \
    static void measure_##key(struct results *results, void *sums)                                 \
    {                                                                                              \
        sums_measure(results, name_column, value_column, sums);                                    \
    }                                                                                              \
    static const struct field key##_fields[] = {                                                   \
        FIELD(sum_row, "name", "name", TEXT, name), FIELD(sum_row, "count", "count", COUNT, count),\
        FIELD(sum_row, "sum", "in all", kind, sum), FIELD(sum_row, "max", "max", kind, max),       \
        FIELD(sum_row, "max_rank", "on rank", NUMBER, max_rank), {0}};                             \
    static const struct sheet key##_sheets[] = {                                                   \
        {#key, title, key##_fields, SHEET_LIST(sums, rows), SHEET_BRIEF}, {0}};                    \
    static const struct measure key##_measure = {measure_##key, sizeof(struct sums), RUN_EVENTS,   \
                                                 .sheets = key##_sheets};
/* clang-format on */
