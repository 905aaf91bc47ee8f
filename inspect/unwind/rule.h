/* How to get from the registers at one instruction to those of its caller. */
#pragma once

#include "inspect/arch/registers.h"
#include "inspect/memory/reader.h"
#include "inspect/memory/target.h"
#include "inspect/unwind/arch/frame.h"

enum unwind_rule_kind {
    UNWIND_NO_MODULE = 1,
    UNWIND_NO_INFO,
    UNWIND_TO_CALLER,
    UNWIND_TO_INTERRUPTED, /* the frame of a signal */
    UNWIND_OUTERMOST,
};

/* Besides an enum register_number, a saved value's base may be one of these. */
enum {
    SAVED_UNDEFINED = REGISTER_COUNT,
    SAVED_BY_CFA
};

struct saved_register {
    uint8_t base;
    bool in_memory; /* at base + offset; otherwise it is that sum */
    int16_t offset;
};

struct unwind_rule {
    uint8_t kind;
    uint8_t cfa_base;
    bool cfa_in_memory;
    bool throws; /* the function ends by returning to where an exception is caught */
    int32_t cfa_offset;
    uint32_t function_offset; /* of the instruction, from the start of its unwind entry */
    /* A bit for each entry of `saved` that is stored relative to the CFA. 0 unless all the
     * others are unchanged. */
    uint16_t plainly_saved;
    /* The table gives the same rule for this many bytes before the instruction, and after its first byte. */
    uint16_t same_before, same_after;
    struct saved_register saved[UNWIND_SAVED_COUNT];
};

/* The unwind table's column for an entry of `saved`. */
static inline uint8_t saved_column(int index)
{
    return index == SAVED_PC ? (uint8_t)REGISTER_RETURN_ADDRESS : saved_numbers[index];
}

/* Whether the function has left its return address in the link register, if the processor has one. */
static inline bool returns_through_register(const struct unwind_rule *rule)
{
    return (int)REGISTER_RETURN_ADDRESS != REGISTER_PC && rule->kind == UNWIND_TO_CALLER &&
           !rule->saved[SAVED_PC].in_memory;
}

/* Reads the unwind tables. Returns false if that needs libunwind during a fork. Async-signal-safe. */
bool unwind_rule_derive(const struct target *target, struct reader *reader, vm_address pc,
                        struct unwind_rule *out);

/* Gives the same rule without the tables, if `pc` is in the row of the rule `known` at `known_pc`. */
bool unwind_rule_extend(struct reader *reader, const struct unwind_rule *known, vm_address known_pc,
                        vm_address pc, struct unwind_rule *out);

/* As unwind_rule_derive, by libunwind alone. */
bool unwind_rule_derive_by_library(const struct loaded_module *module, struct reader *reader, vm_address pc,
                                   struct unwind_rule *out);

/* For UNWIND_TO_CALLER and UNWIND_TO_INTERRUPTED. On failure the registers are as they were. */
bool unwind_rule_apply(const struct unwind_rule *rule, struct reader *reader, struct registers *registers);
