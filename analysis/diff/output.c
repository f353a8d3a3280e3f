/* A diff's tables, and its text. */
#include <math.h>

#include "analysis/diff/diff.h"
#include "analysis/text/format.h"

static const struct field overview_fields[] = {
    FIELD(diff_overview, "before", NULL, TEXT, before),
    FIELD(diff_overview, "after", NULL, TEXT, after),
    FIELD(diff_overview, "before_ranks", "ranks before", COUNT, before_ranks),
    FIELD(diff_overview, "after_ranks", "after", COUNT, after_ranks),
    FIELD(diff_overview, "before_ns", "time before", TIME, before_ns),
    FIELD(diff_overview, "after_ns", "after", TIME, after_ns),
    FIELD(diff_overview, "change_ns", "change", TIME_CHANGE, change_ns),
    FIELD(diff_overview, "change", "by", CHANGE, change),
    OPTIONAL_FIELD(diff_overview, "scaling", "scaling", FRACTION, scaling),
    FIELD(diff_overview, "before_partial", NULL, FLAG, before_partial),
    FIELD(diff_overview, "after_partial", NULL, FLAG, after_partial),
    {0},
};

static const struct field efficiency_fields[] = {
    FIELD(efficiency_change, "name", " ", TEXT, name),
    FIELD(efficiency_change, "before", "before", FRACTION, before),
    FIELD(efficiency_change, "after", "after", FRACTION, after),
    FIELD(efficiency_change, "change", "points", CHANGE, change),
    {0},
};

static const struct field change_fields[] = {
    FIELD(change, "name", " ", TEXT, name),
    FIELD(change, "before_ns", "before", TIME, before_ns),
    FIELD(change, "after_ns", "after", TIME, after_ns),
    FIELD(change, "change_ns", "change", TIME_CHANGE, change_ns),
    FIELD(change, "change", "by", CHANGE, change),
    OPTIONAL_FIELD(change, "before_count", "count before", COUNT, before_count),
    OPTIONAL_FIELD(change, "after_count", "count after", COUNT, after_count),
    {0},
};

static const struct field memory_fields[] = {
    FIELD(memory_change, "kind", " ", TEXT, kind),
    FIELD(memory_change, "before_bytes", "before", BYTES, before_bytes),
    FIELD(memory_change, "after_bytes", "after", BYTES, after_bytes),
    FIELD(memory_change, "change", "by", CHANGE, change),
    {0},
};

static const struct field condition_fields[] = {
    FIELD(condition_change, "name", " ", TEXT, name),
    FIELD(condition_change, "before", "before", TEXT, before),
    FIELD(condition_change, "after", "after", TEXT, after),
    {0},
};

const struct sheet diff_sheets[] = {
    {"run", "The runs", overview_fields, SHEET_ROW(diff, overview)},
    {"conditions", "Conditions that differ", condition_fields, SHEET_LIST(diff, conditions)},
    {"efficiency", "Efficiency", efficiency_fields, SHEET_LIST(diff, efficiency)},
    {"time", "Mean time of a rank", change_fields, SHEET_LIST(diff, time)},
    {"waits", "Waits", change_fields, SHEET_LIST(diff, waits)},
    {"calls", "MPI calls", change_fields, SHEET_LIST(diff, calls)},
    {"cuda_calls", "CUDA calls", change_fields, SHEET_LIST(diff, cuda_calls)},
    {"kernels", "Kernels", change_fields, SHEET_LIST(diff, kernels)},
    {"copies", "Copies", change_fields, SHEET_LIST(diff, copies)},
    {"ranges", "Ranges", change_fields, SHEET_LIST(diff, ranges)},
    {"memory", "Peak memory of a rank", memory_fields, SHEET_LIST(diff, memory)},
    {0},
};

static void write_run(const char *lead, const char *path, int64_t ranks, int64_t ns, bool partial,
                      FILE *out)
{
    char *text =
        memory_format("%s: %lld rank%s, %s%s", path, (long long)ranks, format_plural(ranks),
                      format_time(ns).text, partial ? " (PARTIAL DATA: see its report)" : "");
    terminal_wrap(out, lead, text);
    free(text);
}

static void write_verdict(const struct diff_overview *overview, FILE *out)
{
    if (isnan(overview->change) || fabs(overview->change) < 0.0005)
        fprintf(out, "\nThe run's time changed by %s.\n", format_time(overview->change_ns).text);
    else
        fprintf(out, "\nThe run takes %s %s time (%s).\n",
                format_percent(fabs(overview->change)).text, overview->change > 0 ? "more" : "less",
                format_time(llabs(overview->change_ns)).text);
    if (isfinite(overview->scaling))
        fprintf(out,
                "Scaling efficiency is %s if the problem is the same, and %s if it grew with the "
                "ranks.\n",
                format_percent(overview->scaling).text,
                format_percent(1 / (1 + overview->change)).text);
}

void diff_write_text(const struct diff *diff, size_t most_rows, FILE *out)
{
    const struct diff_overview *overview = &diff->overview;
    write_run("Before  ", overview->before, overview->before_ranks, overview->before_ns,
              overview->before_partial, out);
    write_run("After   ", overview->after, overview->after_ranks, overview->after_ns,
              overview->after_partial, out);
    write_verdict(overview, out);
    for (const struct sheet *sheet = diff_sheets + 1; sheet->name; sheet++)
        sheet_write_text((struct book){diff_sheets, diff}, sheet,
                         sheet->fields == change_fields ? most_rows : SIZE_MAX, out);
}
