/* The kernel report as text. */
#include <inttypes.h>
#include <string.h>

#include "analysis/kernel/parts.h"
#include "analysis/text/format.h"
#include "base/ranks.h"

enum {
    MOST_LAUNCH_GROUPS = 10,
    MOST_MEASUREMENTS_OF_ONE_KERNEL = 4,
    MOST_STALLS = 6,
    MOST_RANKS_SIDE_BY_SIDE = 4,
    MOST_DIFFERENCES = 12,
};

/* Takes the text over. */
static void print_paragraph(FILE *out, const char *lead, char *text)
{
    terminal_wrap(out, lead, text);
    free(text);
}

/* A space, and the value flush right. Its unit may be any text. */
static void print_value(FILE *out, double value, const char *unit, int width)
{
    struct figure_text figure = kernel_figure_text(value, unit);
    int spare = width - terminal_width(figure.text);
    fprintf(out, " %*s", spare > 0 ? spare : 0, "");
    terminal_fit(out, figure.text, width, false);
}

static void print_cell(FILE *out, const char *lead, const char *text, int width)
{
    fputs(lead, out);
    terminal_fit(out, text, width, true);
}

static void print_advice(FILE *out, const struct advice_list *list)
{
    VEC_EACH (&list->all, advice)
        terminal_wrap(out, "  * ", advice->text);
}

static struct figure_text shape_text(const int64_t sizes[3])
{
    struct figure_text shape = {""};
    int dimensions = sizes[2] > 1 ? 3 : sizes[1] > 1 ? 2 : 1;
    for (int i = 0; i < dimensions; i++)
        snprintf(shape.text + strlen(shape.text), sizeof shape.text - strlen(shape.text),
                 "%s%" PRId64, i ? "x" : "", sizes[i]);
    return shape;
}

static void print_launch_group(FILE *out, const struct launch_group *group)
{
    const struct launch_facts *facts = &group->facts;
    char ranks[64];
    ranks_format(group->ranks.items, group->ranks.count, ranks, sizeof ranks);
    print_cell(out, "  ", format_brief(group->name).text, 21);
    print_cell(out, " ", ranks, 9);
    print_cell(out, " ", shape_text(facts->grid).text, 11);
    print_cell(out, " ", shape_text(facts->block).text, 8);
    if (facts->sm_count)
        fprintf(out, " %4" PRId64 " %8s %7s %9.0f%%  %s", facts->registers,
                kernel_figure_text((double)facts->shared_bytes, "B").text,
                kernel_figure_text(facts->waves, "").text, 100 * facts->occupancy, facts->limiter);
    fputc('\n', out);
}

/* Small helper kernels are often launched badly, and it does not matter. */
static void print_launches(FILE *out, const struct kernel_report *report)
{
    double all_ns = 0;
    VEC_EACH (&report->launches, group)
        all_ns += (double)group->total_ns;
    fprintf(out, "\nKernel launches (the longest of each kernel on each rank)\n");
    fprintf(out, "  %-21s %-9s %-11s %-8s %4s %8s %7s %10s  %s\n", "kernel", "ranks", "grid",
            "block", "regs", "shared", "waves", "occupancy", "limited by");
    for (size_t i = 0; i < report->launches.count && i < MOST_LAUNCH_GROUPS; i++) {
        const struct launch_group *group = &report->launches.items[i];
        print_launch_group(out, group);
        if (!report->measured.count && (double)group->total_ns >= 0.2 * all_ns)
            print_advice(out, &group->advice);
    }
    if (report->launches.count > MOST_LAUNCH_GROUPS)
        fprintf(out, "  and %zu more, which --format json lists\n",
                report->launches.count - MOST_LAUNCH_GROUPS);
}

/* Two figures a line, but NVIDIA's names need a whole one. */
static void print_section(FILE *out, const struct measured_kernel *kernel, enum section_id id)
{
    const struct section *section = &kernel->sections[id];
    size_t count = section->figures.count;
    if (!count)
        return;
    if (id == SECTION_STALLS && count > MOST_STALLS)
        count = MOST_STALLS;
    fprintf(out, "  %s", section->title);
    if (id == SECTION_LAUNCH)
        fprintf(out, " <<<%s, %s>>>", shape_text(kernel->facts.grid).text,
                shape_text(kernel->facts.block).text);
    if (id == SECTION_OCCUPANCY && kernel->facts.sm_count)
        fprintf(out, " (limited by %s)", kernel->facts.limiter);
    for (size_t i = 0; i < count; i++) {
        bool is_wide = id == SECTION_OTHER;
        if (is_wide || i % 2 == 0)
            fputc('\n', out);
        const struct figure *figure = &section->figures.items[i];
        print_cell(out, "    ", figure->label, is_wide ? 75 : 30);
        print_value(out, figure->value, figure->unit, is_wide ? 20 : 13);
    }
    fputc('\n', out);
}

static void print_measured(FILE *out, const struct measured_kernel *kernel)
{
    fputc('\n', out);
    print_paragraph(out, "",
                    memory_format("Measured on rank %d (%s): %.300s", kernel->rank, kernel->device,
                                  kernel->name));
    print_paragraph(out, "  ",
                    memory_format("%" PRId64 " of %" PRId64 " passes in %s mode: %s.",
                                  kernel->passes, kernel->passes_needed, kernel->mode,
                                  kernel->reason));
    if (kernel->passes < kernel->passes_needed)
        fprintf(out, "  Incomplete: the other metrics need %" PRId64 " more launches.\n",
                kernel->passes_needed - kernel->passes);
    if (*kernel->caveats)
        print_paragraph(out, "  ", memory_format("Take care: %s.", kernel->caveats));
    fprintf(out, "  %s\n", KERNEL_REPORT_CONDITIONS);
    print_advice(out, &kernel->advice);
    for (enum section_id id = 0; id < SECTION_COUNT; id++)
        print_section(out, kernel, id);
}

static void print_measurements(FILE *out, const struct kernel_report *report)
{
    size_t of_this_kernel = 0, left_out = 0;
    VEC_EACH (&report->measured, kernel) {
        bool is_same =
            kernel > report->measured.items && strcmp(kernel->name, kernel[-1].name) == 0;
        of_this_kernel = is_same ? of_this_kernel + 1 : 1;
        if (of_this_kernel <= MOST_MEASUREMENTS_OF_ONE_KERNEL)
            print_measured(out, kernel);
        else
            left_out++;
    }
    if (left_out)
        fprintf(out,
                "\n%zu quicker measurements of these kernels are left out; see them with "
                "--ranks or --format json.\n",
                left_out);
}

/* Of many ranks, the slowest and the quickest are shown. */
static bool is_shown(const struct comparison *comparison, size_t member)
{
    return member < MOST_RANKS_SIDE_BY_SIDE / 2 ||
           member + MOST_RANKS_SIDE_BY_SIDE / 2 >= comparison->members.count;
}

static void print_difference(FILE *out, const struct comparison *comparison,
                             const struct difference *difference)
{
    print_cell(out, "  ", difference->label, 32);
    fprintf(out, "%6.0f%%", 100 * difference->spread);
    for (size_t i = 0; i < comparison->members.count; i++)
        if (is_shown(comparison, i))
            print_value(out, difference->values[i], difference->unit, 13);
    fputc('\n', out);
}

static void print_comparison(FILE *out, const struct comparison *comparison)
{
    fputc('\n', out);
    print_paragraph(out, "",
                    memory_format("Side by side on %zu ranks, slowest first: %.300s",
                                  comparison->members.count, comparison->name));
    if (!comparison->differences.count) {
        fputs("  No figure differs by 5% or more.\n", out);
        return;
    }
    fprintf(out, "  %32s%7s", "", "apart");
    for (size_t i = 0; i < comparison->members.count; i++) {
        char heading[24];
        snprintf(heading, sizeof heading, "rank %d", comparison->members.items[i]->rank);
        if (is_shown(comparison, i))
            fprintf(out, " %13s", heading);
    }
    fputc('\n', out);
    for (size_t i = 0; i < comparison->differences.count && i < MOST_DIFFERENCES; i++)
        print_difference(out, comparison, &comparison->differences.items[i]);
}

void kernel_report_print(const struct kernel_report *report, FILE *out)
{
    if (report->launches.count)
        print_launches(out, report);
    VEC_EACH (&report->comparisons, comparison)
        print_comparison(out, comparison);
    print_measurements(out, report);
}
