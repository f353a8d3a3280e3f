#include "analysis/findings/rules_io.h"

#include <math.h>

#include "analysis/findings/rules_transfer.h"
#include "analysis/measure/bursts.h"
#include "analysis/measure/files.h"

#define HALF 0.5

/* In bytes a ns, for a run that has no large reads or writes to go by: one stream to a parallel
 * file system or a local disk. */
#define USUAL_BANDWIDTH ((1 << 30) / 1e9)

static bool are_reads(const struct transfer_subject *subject)
{
    return subject->kind == TRANSFER_SMALL_READS || subject->kind == TRANSFER_LARGE_READS;
}

/* "6000 small independent writes of 8 B take 12 ms of a rank's time" */
static const char *transfers_phrase(struct results *results, const struct transfer_subject *subject,
                                    const char *size)
{
    return results_format(results, "%s %s%s %s%s of %s take%s %s",
                          format_count(subject->count).text, size,
                          2 * subject->independent > subject->count ? "independent" : "collective",
                          are_reads(subject) ? "read" : "write", format_plural(subject->count),
                          transfer_mean_size(subject).text, subject->count == 1 ? "s" : "",
                          transfer_time_phrase(results, subject));
}

static struct transfer_fix fix_large(struct results *results,
                                     const struct transfer_subject *subject, const char *size)
{
    bool is_lonely = subject->ranks == 1 && results->run->selected_count > 1;
    struct transfer_fix fix = {
        subject, HALF,
        results_format(results, "%s, at %s a second.", transfers_phrase(results, subject, size),
                       format_bytes(call_bytes_per_second(subject->bytes, subject->usual_ns)).text),
        are_reads(subject) ? "half as much is read" : "half as much is written",
        are_reads(subject)
            ? "Keep in memory what is read again, or read only the part that the rank needs."
            : "Write less often, fewer fields or a narrower type. On a parallel file system, "
              "stripe the file over more servers."};
    if (is_lonely)
        fix.remedy = results_format(
            results, "Let every rank %s its own part, with %s. %s",
            are_reads(subject) ? "read" : "write",
            are_reads(subject) ? "MPI_File_read_at_all" : "MPI_File_write_at_all", fix.remedy);
    return fix;
}

static struct transfer_fix fix_small(const struct evidence *evidence,
                                     const struct transfer_subject *subject)
{
    struct results *results = evidence->results;
    const struct files *files = RESULT(evidence->whole, files);
    struct large_io large = are_reads(subject) ? files->large_reads : files->large_writes;
    bool is_known = large.bytes > 0 && large.ns > 0;
    double bandwidth = is_known ? (double)large.bytes / (double)large.ns : USUAL_BANDWIDTH;
    double kept = (double)subject->bytes / bandwidth / (double)subject->ns;
    if (kept > HALF)
        return fix_large(results, subject, "small ");
    const char *word = are_reads(subject) ? "reads" : "writes";
    struct formatted rate = format_bytes((int64_t)fmin(1e9 * bandwidth, 1e18));
    const char *symptom = transfers_phrase(results, subject, "small ");
    const char *assumption =
        is_known ? results_format(
                       results,
                       "the small %s are joined and go at %s a second, as the run's large ones do",
                       word, rate.text)
                 : results_format(results, "the small %s are joined and go at %s a second", word,
                                  rate.text);
    bool drops_library = subject->library_ns > subject->ns / 4;
    if (drops_library) {
        symptom = results_format(results, "%s, and the code between them another %s", symptom,
                                 format_time(subject->library_ns / max64(1, subject->ranks)).text);
        assumption = results_format(results, "%s, without that code", assumption);
    }
    return (struct transfer_fix){
        subject,
        fmin(kept, 1),
        results_format(results, "%s.", symptom),
        assumption,
        are_reads(subject)
            ? "Read one large block and take the values from memory, or describe the pieces with a "
              "file view and read them with MPI_File_read_all."
            : "Collect the values in memory and write them in one call, or describe the pieces "
              "with "
              "a file view and write them with MPI_File_write_all (in HDF5, one collective write "
              "of "
              "the whole selection).",
        drops_library ? IO_LIBRARY_GAP_NS : BARE_GAP_NS};
}

static struct transfer_fix fix_io(const struct evidence *evidence,
                                  const struct transfer_subject *subject)
{
    struct results *results = evidence->results;
    const char *time = transfer_time_phrase(results, subject);
    switch (subject->kind) {
    case TRANSFER_SMALL_READS:
    case TRANSFER_SMALL_WRITES:
        return fix_small(evidence, subject);
    case TRANSFER_OPENINGS:
        return (struct transfer_fix){
            subject, HALF, results_format(results, "Opening and closing take %s.", time),
            "files are opened half as often",
            "Keep a file open and add to it, or put several steps into each file."};
    case TRANSFER_SYNCS:
        return (struct transfer_fix){
            subject, HALF, results_format(results, "MPI_File_sync takes %s.", time),
            "the syncing takes half as long",
            "Sync (in HDF5, flush) only what must survive a crash, and less often."};
    case TRANSFER_ARRANGEMENTS:
        return (struct transfer_fix){
            subject, HALF,
            results_format(results, "Calls such as %s take %s.",
                           transfer_call_phrase(results, subject), time),
            "half as many of those calls are made",
            "Set a file's view and size once, and give each read or write its offset."};
    default:
        return fix_large(results, subject, "");
    }
}

static bool is_io(const struct transfer_subject *subject)
{
    return subject->kind >= TRANSFER_SMALL_READS;
}

/* The end of a path tells most. */
static const char *short_path(struct results *results, const char *path)
{
    enum { MOST_BYTES = 60 };
    size_t length = strlen(path);
    if (length <= MOST_BYTES)
        return path;
    const char *end = path + length - MOST_BYTES;
    while ((*end & 0xc0) == 0x80) /* inside a character */
        end++;
    return results_format(results, "...%s", end);
}

static const char *series_phrase(struct results *results, const struct file_row *series)
{
    if (series->files <= 1)
        return series->files ? short_path(results, series->name)
                             : "files whose names were not recorded";
    return results_format(results, "%s and %s more like it", short_path(results, series->first),
                          format_count(series->files - 1).text);
}

static const char *files_sentence(struct results *results)
{
    const struct file_rows *list = &RESULT(results, files)->series;
    int64_t ns = 0;
    VEC_EACH (list, series)
        ns += series->ns;
    const struct file_row *top = list->items;
    if (list->count == 1)
        return results_format(results, "Time goes to MPI-IO on %s.", series_phrase(results, top));
    if (4 * top->ns >= 3 * ns)
        return results_format(results, "Time goes to MPI-IO, mostly on %s.",
                              series_phrase(results, top));
    return results_format(results, "Time goes to MPI-IO, most on %s, and next on %s.",
                          series_phrase(results, top), series_phrase(results, top + 1));
}

struct report_finding rule_io_bound(const struct evidence *evidence)
{
    struct report_finding finding = transfer_finding(evidence, is_io, fix_io);
    if (finding.text)
        finding.text = results_format(evidence->results, "%s %s", files_sentence(evidence->results),
                                      finding.text);
    return finding;
}

int64_t io_imbalance_ns(const struct evidence *evidence, int64_t rank)
{
    int64_t ns = 0;
    VEC_EACH (&RESULT(evidence->results, transfers)->subjects, subject)
        if (subject->library_ns && subject->max_rank == rank)
            ns += subject->max_library_ns -
                  subject->library_ns / evidence->results->run->selected_count;
    return ns;
}
