/* The options that `report` and `diff` share, and where their output goes. */
#pragma once

#include "analysis/input/proposal.h"
#include "analysis/input/selection.h"
#include "analysis/text/sheet.h"
#include "options/help.h"

enum output_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV, FORMAT_HTML };

struct report_command {
    struct usage usage;   /* without flags and notes */
    struct sheet *sheets; /* only their names count */
    bool compares;        /* two runs, with --fail-above, and no page */
};

struct output_request {
    const struct report_command *command;
    const char *inputs[2];
    struct selection selection;
    struct proposals proposals; /* the caller frees them */
    enum output_format format;
    bool has_format, saves;
    const char *output; /* NULL for stdout */
    const char *table;  /* NULL for all */
    int64_t most_rows;
    double fail_above; /* a fraction; negative if not given */
};

/* Exits after --help, or after saying what is wrong. */
struct output_request request_parse(const struct report_command *command, char **argv);

/* How a command prints the whole of its data, for the formats where that is more than its sheets.
 * Returns 0, or -1 after a message. */
typedef int whole_writer(const struct output_request *request, const struct sheet *sheets,
                         void *data, FILE *out);

/* Writes what was asked for. Returns 0, or -1 after a message. */
int request_write(const struct output_request *request, const struct sheet *sheets,
                  whole_writer *write_whole, void *data);
