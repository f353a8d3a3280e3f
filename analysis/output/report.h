/* The results as a report. */
#pragma once

#include "analysis/results.h"
#include "analysis/text/sheet.h"

/* Every table of struct results. JSON and CSV hold them all. */
extern const struct sheet report_sheets[];

/* One whole object, the same as --format json gives. `key` as in json.h. */
void report_write_json(const struct results *results, struct json *json, const char *key);

/* At most `most_rows` of each table. */
void report_write_text(const struct results *results, size_t most_rows, FILE *out);

/* Whether a file with this beginning is a text report. */
bool report_text_begins(const char *head);
