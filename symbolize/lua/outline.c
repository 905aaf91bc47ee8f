#include "symbolize/lua/outline.h"

#include "symbolize/lua/parser.h"
#include "symbolize/lua/word_index.h"

void outline_init(struct outline *outline, const char *text, size_t size)
{
    *outline = (struct outline){.text = text, .end = text + size};
    parse_outline(outline);
}

void outline_deinit(struct outline *outline)
{
    word_index_free(outline->words);
    free(outline->functions.items);
}
