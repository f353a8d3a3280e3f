#include "counters/choice.h"

#include <stdio.h>
#include <string.h>

bool choice_is_available(void)
{
    return catalog_is_available() && cuptiPmSamplingEnable;
}

static void leave_out(struct choice *choice, enum counter counter)
{
    size_t length = strlen(choice->left_out);
    snprintf(choice->left_out + length, sizeof choice->left_out - length, "%s%s",
             length ? ", " : "", sampled_counters[counter].name);
}

/* CUPTI cannot take a metric back, and gives each batch of them passes of its own. So every attempt
 * is a new plan. */
static bool fits(struct plan *plan, const struct plan_request *request, const char **names,
                 size_t count)
{
    bool is_one_pass =
        plan_make_for_sampling(plan, request, names, count) == CUPTI_SUCCESS && plan->passes == 1;
    plan_free(plan);
    return is_one_pass;
}

CUptiResult choice_make(struct choice *choice, const char *chip, const uint8_t *availability)
{
    const struct plan_request request = {chip, availability};
    const char *names[SAMPLED_COUNT];
    size_t count = 0;
    choice->left_out[0] = '\0';
    for (enum counter counter = 0; counter < SAMPLED_COUNT; counter++) {
        bool is_taken = false;
        for (size_t i = 0; i < 2 && !is_taken; i++) {
            names[count] = sampled_counters[counter].metrics[i];
            is_taken = names[count] && fits(&choice->plan, &request, names, count + 1);
        }
        if (is_taken)
            choice->counters[count++] = counter;
        else
            leave_out(choice, counter);
    }
    if (!count)
        return CUPTI_ERROR_NOT_SUPPORTED;
    CUptiResult result = plan_make_for_sampling(&choice->plan, &request, names, count);
    if (result != CUPTI_SUCCESS)
        plan_free(&choice->plan);
    return result;
}
