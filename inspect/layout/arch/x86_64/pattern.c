#include "inspect/layout/arch/x86_64/pattern.h"

static uint8_t word_byte(const char *word)
{
    int high = word[0] <= '9' ? word[0] - '0' : word[0] - 'A' + 10;
    int low = word[1] <= '9' ? word[1] - '0' : word[1] - 'A' + 10;
    return (uint8_t)(high << 4 | low);
}

static bool matches_at_start(struct span code, const char *pattern, int32_t *operand)
{
    for (const char *word = pattern;; word += 3) {
        size_t size = word[0] == '*' || (word[0] == '#' && word[1] == '4') ? 4 : 1;
        if (span_size(code) < size)
            return false;
        if (word[0] == '#')
            *operand = size == 4 ? load_i32(code.start) : (*code.start ^ 0x80) - 0x80;
        else if (word[0] != '.' && word[0] != '*' && *code.start != word_byte(word))
            return false;
        code.start += size;
        if (word[2] == '\0')
            return true;
    }
}

bool pattern_next(struct span *code, const char *pattern, int32_t *operand)
{
    for (;;) {
        const uint8_t *found = memchr(code->start, word_byte(pattern), span_size(*code));
        if (!found)
            return false;
        code->start = found + 1;
        int32_t value = 0;
        if (matches_at_start((struct span){found, code->end}, pattern, &value)) {
            *operand = value;
            return true;
        }
    }
}

bool pattern_unanimous(struct span code, const char *pattern, int32_t *operand)
{
    int32_t first;
    int32_t other;
    if (!pattern_next(&code, pattern, &first))
        return false;
    while (pattern_next(&code, pattern, &other))
        if (other != first)
            return false;
    *operand = first;
    return true;
}
