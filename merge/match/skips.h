/* Messages of which one end fell outside its rank's windows, or into a gap. The nth send of a
 * channel is its nth receive, and the rows for skipped ones say which numbers each side lacks. Once
 * the ends that have no partner are set aside, the others pair in order as they always do. */
#pragma once

#include "merge/job.h"
#include "merge/rows.h"

struct skips_channel;

/* A zeroed one knows of no skips. */
struct skips {
    const struct job *job;
    struct rank *rank;
    bool has_refused; /* to count a channel back from its end */
    struct map places;
    VEC(struct skips_channel) channels;
};

/* Reads the rank's receives and its sorted inbox, if any rank concerned had windows or gaps. */
void skips_find(struct skips *skips, const struct job *job, struct rank *rank);

/* Each send and receive must be shown once, in the order of pairing. These return whether it was
 * recorded and its partner was not skipped. */
bool skips_pass_send(struct skips *skips, int64_t src, const struct send_row *send);
bool skips_pass_receive(struct skips *skips, const struct receive_row *receive);

void skips_free(struct skips *skips);
