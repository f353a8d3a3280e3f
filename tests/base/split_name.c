/* Prints each argument with a | between the parts of a C++ name. */
#include <stdio.h>

#include "base/cxx_name.h"

int main(int count, char **names)
{
    for (int i = 1; i < count; i++) {
        struct cxx_name parts = cxx_name_split(names[i]);
        const size_t cuts[] = {0, parts.qualified, parts.function, parts.template_arguments,
                               parts.parameters};
        for (int part = 0; part < 4; part++)
            printf("%.*s|", (int)(cuts[part + 1] - cuts[part]), names[i] + cuts[part]);
        puts(names[i] + parts.parameters);
    }
    return 0;
}
