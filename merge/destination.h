/* Guards the file whose place the timeline is to take. Only a timeline is replaced, and never by
 * one that knows less of its run. For task 0. docs/merge.md has the cases. */
#pragma once

#include "merge/job.h"

/* Each returns MERGE_WANTED if the timeline may go there, and else has said why where need be. */

/* Once the logs are chosen. Also takes over the call sites that earlier merges resolved. */
enum merge_result destination_prepare(struct job *job);

/* Just before the timeline is put in place. */
enum merge_result destination_confirm(const struct job *job);

/* Only whether the output is one that no merge may replace. */
enum merge_result destination_check(const struct merge_options *options);

/* Says that the timeline cannot be written, and what to do. */
enum merge_result destination_fail(const struct job *job, int errnum);
