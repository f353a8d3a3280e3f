/* Applies the rules, and ranks what they find by the time at stake. */
#include "analysis/findings/findings.h"

#include "analysis/measure/blame.h"
#include "analysis/measure/devices.h"
#include "analysis/measure/efficiency.h"
#include "analysis/measure/overview.h"
#include "analysis/measure/rank_times.h"
#include "analysis/measure/stuck.h"
#include "analysis/measure/summaries.h"

/* Of the run's time. Less is not worth a user's attention. */
#define LEAST_FRACTION 0.03

static const struct finding_rule {
    const char *name;
    rule_function *apply;
    bool compares_clocks;
    const char *remedy;
} rules[] = {
    {"crowded_gpu", rule_crowded_gpu, false,
     "Give each rank its own GPU: srun --gpus-per-task=1, or cudaSetDevice(the rank on its node)."},
    {"slow_gpu", rule_slow_gpu, false,
     "Run without that node (sbatch --exclude) to confirm it, and tell the site."},
    {"slow_node", rule_slow_node, false,
     "Give each rank cores of its own (srun --cpus-per-task, --cpu-bind=cores). If they have them, "
     "run without that node (sbatch --exclude) to confirm it."},
    {"straggler", rule_straggler, false,
     "Move some of that work to the other ranks, or speed it up there."},
    {"imbalance", rule_imbalance, false,
     "Divide the work by its cost. The \"max\" columns below show which parts differ."},
    {"small_messages", rule_small_messages, false,
     "Pack what goes to the same rank into one message, or use a collective."},
    {"serialisation", rule_serialisation, true,
     "Send earlier and receive later, split a chain's work into smaller pieces, or balance each "
     "step rather than the total."},
    {"host_staging", rule_host_staging, false,
     "Pass the device pointers to a CUDA-aware MPI. Without one, copy asynchronously from pinned "
     "memory while a kernel runs."},
    {"halo_no_overlap", rule_halo_no_overlap, false,
     "Post MPI_Irecv and MPI_Isend, compute the interior, then wait and compute the boundary."},
    {"pageable_copies", rule_pageable_copies, false,
     "Allocate those buffers with cudaMallocHost, or pin them once with cudaHostRegister."},
    {"needless_sync", rule_needless_sync, false,
     "Remove the call: a stream keeps its kernels in order. Between streams, use events."},
    {"launch_bound", rule_launch_bound, false,
     "Fuse these kernels, give each more work, or launch them as a CUDA graph."},
};

static void apply_rule(const struct finding_rule *rule, const struct evidence *evidence,
                       struct finding_list *found)
{
    struct results *results = evidence->results;
    const struct overview *overview = RESULT(results, overview);
    int64_t time_ns = overview->time_ns, error_ns = overview->clock_error_ns;
    struct report_finding finding = rule->apply(evidence);
    finding.ns = min64(finding.ns, time_ns);
    finding.fraction = (double)finding.ns / (double)time_ns;
    if (!finding.text || finding.fraction < LEAST_FRACTION)
        return;
    finding.rule = rule->name;
    finding.remedy = rule->remedy;
    finding.uncertain = error_ns < 0 ? rule->compares_clocks : finding.ns <= error_ns;
    if (finding.uncertain)
        finding.text = results_format(
            results, "%s This is uncertain: the clocks' error may be as large.", finding.text);
    VEC_PUSH(found, finding);
}

static int compare_findings(const void *left, const void *right)
{
    const struct report_finding *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : strcmp(a->rule, b->rule);
}

static void draw_findings(struct results *results, void *result)
{
    struct findings *findings = result;
    if (RESULT(results, overview)->time_ns <= 0 || RESULT(results, stuck)->spoils_run)
        return;
    struct evidence evidence = {results, &findings->list};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        apply_rule(&rules[i], &evidence, &findings->list);
    VEC_SORT(&findings->list, compare_findings);
}

static const struct field finding_fields[] = {
    FIELD(report_finding, "rule", "rule", TEXT, rule),
    FIELD(report_finding, "text", NULL, TEXT, text),
    FIELD(report_finding, "ns", "at stake", TIME, ns),
    FIELD(report_finding, "fraction", "of the run", FRACTION, fraction),
    FIELD(report_finding, "remedy", NULL, TEXT, remedy),
    FIELD(report_finding, "uncertain", "uncertain", FLAG, uncertain),
    PLACE_FIELDS(report_finding),
    {0},
};

static const struct sheet sheets[] = {
    {"findings", "Findings", finding_fields, SHEET_LIST(findings, list), SHEET_UNLISTED},
    {0},
};

const struct measure findings_measure = {
    .compute = draw_findings,
    .size = sizeof(struct findings),
    .needs = {&overview_measure, &conditions_measure, &rank_times_measure, &summaries_measure,
              &gpu_health_measure, &blame_measure, &efficiencies_measure, &stuck_measure,
              &patterns_measure},
    .sheets = sheets,
};
