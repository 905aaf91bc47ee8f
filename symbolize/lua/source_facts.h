/* Checks that a text is the source of a function's bytecode.
 *
 * ljprof has no compiler to run, and each LuaJIT's differs a little. So both sides are reduced to facts that
 * every one of them keeps: which names, strings, numbers, operators, calls and loops a function has, how
 * often, and in which statement. Two statements that swap places then differ, as do two numbers. What the
 * bytecode does not keep cannot be checked: comments, `==` against `~=`, and a table constructor's constant
 * fields.
 *
 * Captures hold these facts, so the kinds and the hashes never change. */
#pragma once

#include "base/allocate.h"
#include "symbolize/lua/prototype.h"

enum fact_kind {
    FACT_TEXT, /* a string, a field, a global or an upvalue */
    FACT_NUMBER,
    FACT_BOOLEAN,
    FACT_OPERATION, /* an enum operation */
    FACT_DECLARED,  /* a local variable; all count as on the function's first line */
    FACT_READ,      /* these three are about a local variable too */
    FACT_WRITTEN,
    FACT_LEFT_OPERAND /* of an operator whose operands cannot swap */
};

enum operation {
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_DIVIDE,
    OPERATION_MODULO,
    OPERATION_POWER,
    OPERATION_LESS,
    OPERATION_LESS_EQUAL,
    OPERATION_EQUAL,
    OPERATION_CONCAT,
    OPERATION_BITS,
    OPERATION_NEGATE,
    OPERATION_LENGTH,
    OPERATION_CALL,
    OPERATION_NUMERIC_FOR,
    OPERATION_GENERIC_FOR,
    OPERATION_TABLE
};

uint32_t fact_of_text(enum fact_kind kind, const char *text, size_t size);
uint32_t fact_of_number(enum fact_kind kind, double number);

struct source_fact {
    uint32_t line; /* 0 in stripped bytecode */
    uint32_t hash;
};

typedef ARRAY(struct source_fact) fact_list;

/* The caller frees the items. Empty for a prototype in the short form. */
fact_list facts_of_prototype(const struct prototype *prototype);

struct line_range {
    uint32_t first, last;
};

/* What the text of one function says, without the functions inside it. Empty when zeroed. */
struct text_facts {
    fact_list required; /* the bytecode has each of these, as often as it is listed */
    fact_list allowed;  /* it may have any number of these too */
    /* An instruction may have any line of its statement. Those on one line are left out. */
    ARRAY(struct line_range) statements;
};

/* Changes the order and the lines of `text`. Without `has_lines`, the function counts as one statement. */
bool facts_agree(struct text_facts *text, const fact_list *code, bool has_lines);

/* Whether nearly all facts are on both sides, wherever they are:
 * the text is the function after a small edit. */
bool facts_are_similar(struct text_facts *text, const fact_list *code);

void text_facts_deinit(struct text_facts *text);
