/* Logs what each call waited for, and how events tie streams together, from the callbacks of those
 * driver calls. CUPTI has activity records for this, but asking for them slows every launch. */
#pragma once

#include "counters/api.h"

void orderings_start(CUpti_SubscriberHandle subscriber);

void orderings_add_stream(CUcontext context, CUstream stream);

/* Takes the callback of any driver call. Keeps errno. */
void orderings_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
