/* Shows where a hung rank is. CUPTI records a call only once it returns, so callbacks note which
 * blocking call each thread is in, and a thread of ours logs those that last a second. Launches get
 * no callback. */
#pragma once

#include "counters/api.h"

void stuck_start(CUpti_SubscriberHandle subscriber);

/* No more callbacks will come, so calls that are in progress cannot be seen to end. */
void stuck_stop(void);

/* Takes the callback of any driver or runtime call. Keeps errno. */
void stuck_on_call(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                   const CUpti_CallbackData *call);
