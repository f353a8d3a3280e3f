#include "analysis/findings/rules.h"

int64_t found_ns(const struct evidence *evidence, const char *rule)
{
    VEC_EACH (evidence->found, finding)
        if (!strcmp(finding->rule, rule))
            return finding->ns;
    return 0;
}
