#include "symbolize/lua/source_facts.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A prototype's record holds only the start of a string, and as a C string. */
uint32_t fact_of_text(enum fact_kind kind, const char *text, size_t size)
{
    return XXH32(text, strnlen(text, size < PROTOTYPE_MAX_CONSTANT_TEXT ? size : PROTOTYPE_MAX_CONSTANT_TEXT),
                 kind);
}

/* Rounded a little, since a compiler's pow() may differ from ours in the last bits. */
uint32_t fact_of_number(enum fact_kind kind, double number)
{
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = (bits + 0x80) >> 8;
    return XXH32(&bits, sizeof bits, kind);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct line_range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static int compare_facts(const void *left, const void *right)
{
    const struct source_fact *a = left, *b = right;
    if (a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

/* Statements that share a line become one. */
static void merge_statements(struct text_facts *text)
{
    struct line_range *ranges = text->statements.items;
    if (!ranges)
        return;
    qsort(ranges, text->statements.count, sizeof *ranges, compare_ranges);
    size_t last = 0;
    for (size_t i = 1; i < text->statements.count; i++) {
        if (ranges[i].first > ranges[last].last)
            ranges[++last] = ranges[i];
        else if (ranges[i].last > ranges[last].last)
            ranges[last].last = ranges[i].last;
    }
    text->statements.count = last + 1;
}

static int compare_line_with_range(const void *line, const void *range)
{
    uint32_t number = *(const uint32_t *)line;
    const struct line_range *lines = range;
    return (number > lines->last) - (number < lines->first);
}

/* Moves each fact to the first line of its statement. */
static void sort_by_statement(fact_list *facts, const struct text_facts *text, bool has_lines)
{
    for (size_t i = 0; i < facts->count; i++) {
        uint32_t *line = &facts->items[i].line;
        const struct line_range *statement =
            text->statements.count ? bsearch(line, text->statements.items, text->statements.count,
                                             sizeof *statement, compare_line_with_range)
                                   : NULL;
        *line = !has_lines ? 0 : statement ? statement->first : *line;
    }
    if (facts->count)
        qsort(facts->items, facts->count, sizeof *facts->items, compare_facts);
}

/* The number of facts that one side has and the other lacks. */
static size_t count_differences(struct text_facts *text, const fact_list *code, bool has_lines)
{
    fact_list found = {0};
    for (size_t i = 0; i < code->count; i++)
        *ARRAY_PUSH(found) = code->items[i];
    merge_statements(text);
    sort_by_statement(&found, text, has_lines);
    sort_by_statement(&text->required, text, has_lines);
    sort_by_statement(&text->allowed, text, has_lines);
    size_t next = 0, met = 0, unexplained = 0;
    for (size_t i = 0; i < found.count; i++) {
        const struct source_fact *fact = &found.items[i];
        while (next < text->required.count && compare_facts(&text->required.items[next], fact) < 0)
            next++;
        bool is_required = next < text->required.count && !compare_facts(&text->required.items[next], fact);
        next += is_required;
        met += is_required;
        unexplained +=
            !is_required && !(text->allowed.count && bsearch(fact, text->allowed.items, text->allowed.count,
                                                             sizeof *fact, compare_facts));
    }
    free(found.items);
    return unexplained + text->required.count - met;
}

bool facts_agree(struct text_facts *text, const fact_list *code, bool has_lines)
{
    return !count_differences(text, code, has_lines);
}

bool facts_are_similar(struct text_facts *text, const fact_list *code)
{
    const size_t facts_for_each_difference = 8;
    return count_differences(text, code, false) * facts_for_each_difference <= code->count;
}

void text_facts_deinit(struct text_facts *text)
{
    free(text->required.items);
    free(text->allowed.items);
    free(text->statements.items);
}
