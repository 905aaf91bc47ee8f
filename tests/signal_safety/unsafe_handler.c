/* What the signal-safety check must refuse. */
#include <stdlib.h>
#include <string.h>

void *unsafe_handler(const char *text);

void *unsafe_handler(const char *text)
{
    return malloc(strlen(text) + 1);
}
