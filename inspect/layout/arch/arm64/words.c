#include "inspect/layout/arch/arm64/words.h"

static uint32_t word_at(const uint8_t *start, size_t index)
{
    return (uint32_t)load_i32(start + index * INSTRUCTION_SIZE);
}

static bool matches_at_start(struct span code, const struct word_pattern *pattern)
{
    for (size_t i = 0; i < MAX_PATTERN_WORDS && pattern[i].bits; i++)
        if (span_size(code) < (i + 1) * INSTRUCTION_SIZE ||
            (word_at(code.start, i) ^ pattern[i].bits) & ~pattern[i].free)
            return false;
    return true;
}

const uint8_t *words_find(struct span code, const struct word_pattern pattern[MAX_PATTERN_WORDS])
{
    for (; span_size(code) >= INSTRUCTION_SIZE; code.start += INSTRUCTION_SIZE)
        if (matches_at_start(code, pattern))
            return code.start;
    return NULL;
}

bool words_unanimous(struct span code, const struct word_pattern pattern[MAX_PATTERN_WORDS], size_t index,
                     int32_t *operand)
{
    bool is_found = false;
    int32_t first = 0;
    for (; (code.start = words_find(code, pattern)); code.start += INSTRUCTION_SIZE) {
        uint32_t word = word_at(code.start, index);
        int32_t value = sum_of(word).is_sum ? sum_of(word).addend : access_of(word).offset;
        if (is_found && value != first)
            return false;
        is_found = true;
        first = value;
    }
    if (is_found)
        *operand = first;
    return is_found;
}
