#include "cli/options/choices.h"

#include <string.h>

int choice_index(const char *choices, const char *value, size_t size)
{
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == size && strncmp(choices, value, size) == 0)
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

unsigned choice_bits(const char *choices, const char *values)
{
    for (unsigned bits = 0;;) {
        size_t length = strcspn(values, ",");
        int index = choice_index(choices, values, length);
        if (index < 0)
            return 0;
        bits |= 1U << index;
        if (!values[length])
            return bits;
        values += length + 1;
    }
}
