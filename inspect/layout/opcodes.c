/* A binary holds no names for its opcodes, but it holds a table of their operands' kinds. The names below are
 * given only where that table agrees with them. */
#include <stdio.h>

#include "inspect/layout/survey.h"

enum {
    ASSEMBLY_BUILTINS = 57,
    NAME_SIZE = 8
};

/* Neighbours whose modes agree in the bits that are compared. */
struct opcode_run {
    const char *names;
    uint8_t mode;
    uint8_t option; /* 0, or the bit that stands for this run in the builds that have it */
};

struct mode_table {
    struct span modes;
    size_t stride;
    uint8_t mask;
};

/* The kind of operand A, in lj_bc_mode. */
enum {
    NONE,
    DESTINATION,
    BASE,
    VARIABLE,
    READ_BASE,
    UPVALUE,
    OPERAND_A_MASK = 7
};

static const struct opcode_run bytecodes[] = {
    {"ISLT ISGE ISLE ISGT ISEQV ISNEV ISEQS ISNES ISEQN ISNEN ISEQP ISNEP", VARIABLE, 0},
    {"ISTC ISFC", DESTINATION, 0},
    {"IST ISF", NONE, 0},
    {"ISTYPE ISNUM", VARIABLE, 0},
    {"MOV NOT UNM LEN ADDVN SUBVN MULVN DIVVN MODVN ADDNV SUBNV MULNV DIVNV MODNV", DESTINATION, 0},
    {"ADDVV SUBVV MULVV DIVVV MODVV POW CAT KSTR KCDATA KSHORT KNUM KPRI", DESTINATION, 0},
    {"KNIL", BASE, 0},
    {"UGET", DESTINATION, 0},
    {"USETV USETS USETN USETP", UPVALUE, 0},
    {"UCLO", READ_BASE, 0},
    {"FNEW TNEW TDUP GGET", DESTINATION, 0},
    {"GSET", VARIABLE, 0},
    {"TGETV TGETS TGETB TGETR", DESTINATION, 0},
    {"TSETV TSETS TSETB", VARIABLE, 0},
    {"TSETM", BASE, 0},
    {"TSETR", VARIABLE, 0},
    {"CALLM CALL CALLMT CALLT ITERC ITERN VARG ISNEXT RETM", BASE, 0},
    {"RET RET0 RET1", READ_BASE, 0},
    {"FORI JFORI FORL IFORL JFORL ITERL IITERL JITERL", BASE, 0},
    {"LOOP ILOOP JLOOP JMP", READ_BASE, 0},
    {0},
};
static const struct opcode_run bit_operators[] = {{"BNOT BAND BOR BXOR BSHL BSHR BSAR", DESTINATION, 0}, {0}};
static const struct opcode_run headers[] = {
    {"FUNCF IFUNCF JFUNCF FUNCV IFUNCV JFUNCV FUNCC FUNCCW", READ_BASE, 0}, {0}};

/* The kind of the first operand and the effect on memory, in lj_ir_mode. Its other bits
 * differ between versions. */
enum {
    REFERENCE,
    LITERAL,
    CONSTANT,
    UNUSED,
    ALLOCATES = 0x20,
    LOADS = 0x40,
    STORES = 0x60,
    IR_MODE_MASK = 0x63,
    IR_OPTIONS = 8
};

static const struct opcode_run ir_opcodes[] = {
    {"LT GE LE GT ULT UGE ULE UGT EQ NE ABC", REFERENCE, 0},
    {"RETF", STORES | REFERENCE, 0},
    {"NOP", UNUSED, 0},
    {"BASE PVAL", LITERAL, 0},
    {"GCSTEP", STORES | UNUSED, 0},
    {"HIOP", STORES | REFERENCE, 0},
    {"LOOP", STORES | UNUSED, 0},
    {"USE PHI RENAME", STORES | REFERENCE, 0},
    {"PROF", STORES | UNUSED, 0},
    {"KPRI", UNUSED, 0},
    {"KINT KGC KPTR KKPTR KNULL KNUM KINT64", CONSTANT, 0},
    {"KSLOT BNOT BSWAP BAND BOR BXOR BSHL BSHR BSAR BROL BROR ADD SUB MUL DIV MOD POW NEG ABS", REFERENCE, 0},
    {"ATAN2", REFERENCE, 1},
    {"LDEXP MIN MAX FPMATH ADDOV SUBOV MULOV AREF HREFK", REFERENCE, 0},
    {"HREF", LOADS | REFERENCE, 0},
    {"NEWREF", STORES | REFERENCE, 0},
    {"UREFO UREFC", LOADS | REFERENCE, 0},
    {"FREF", REFERENCE, 0},
    {"TMPREF", STORES | REFERENCE, 2},
    {"STRREF", REFERENCE, 0},
    {"LREF", LOADS | UNUSED, 0},
    {"ALOAD HLOAD ULOAD FLOAD XLOAD", LOADS | REFERENCE, 0},
    {"SLOAD", LOADS | LITERAL, 0},
    {"VLOAD", LOADS | REFERENCE, 0},
    {"ALEN", LOADS | REFERENCE, 4},
    {"ASTORE HSTORE USTORE FSTORE XSTORE", STORES | REFERENCE, 0},
    {"SNEW", REFERENCE, 0},
    {"XSNEW", ALLOCATES | REFERENCE, 0},
    {"TNEW", ALLOCATES | LITERAL, 0},
    {"TDUP CNEW", ALLOCATES | REFERENCE, 0},
    {"CNEWI", REFERENCE, 0},
    {"BUFHDR BUFPUT", LOADS | REFERENCE, 0},
    {"BUFSTR", ALLOCATES | REFERENCE, 0},
    {"TBAR OBAR", STORES | REFERENCE, 0},
    {"XBAR", STORES | UNUSED, 0},
    {"CONV TOBIT TOSTR STRTO CALLN", REFERENCE, 0},
    {"CALLA", ALLOCATES | REFERENCE, 0},
    {"CALLL", LOADS | REFERENCE, 0},
    {"CALLS CALLXS", STORES | REFERENCE, 0},
    {"CARG", REFERENCE, 0},
    {0},
};

/* Names the opcodes from `*next` on, and moves it past them. Returns false at a mode that disagrees. */
static bool name_runs(const struct opcode_run *runs, unsigned options, struct mode_table table, size_t *next,
                      char (*names)[NAME_SIZE])
{
    for (const struct opcode_run *run = runs; run->names; run++) {
        if (run->option && !(run->option & options))
            continue;
        for (const char *name = run->names; *name; ++*next) {
            size_t offset = *next * table.stride;
            if (*next == VM_MAX_OPCODES || offset >= span_size(table.modes) ||
                (table.modes.start[offset] & table.mask) != run->mode)
                return false;
            size_t length = strcspn(name, " ");
            memset(names[*next], 0, NAME_SIZE);
            memcpy(names[*next], name, length);
            name += length + (name[length] == ' ');
        }
    }
    return true;
}

/* No opcode has mode 0, and the builtins that follow them all do. */
static size_t count_opcodes(struct span modes)
{
    size_t count = 0;
    while (2 * count + 2 <= span_size(modes) && load_u16(modes.start + 2 * count) != 0)
        count++;
    return count;
}

static bool accept_bytecode_modes(const uint8_t *found, struct span segment, void *context)
{
    struct vm_description *description = context;
    struct mode_table table = {{found, segment.end}, 2, OPERAND_A_MASK};
    size_t count = count_opcodes(table.modes);
    size_t next = 0;
    if (count > VM_MAX_OPCODES || !name_runs(bytecodes, 0, table, &next, description->opcode_names) ||
        count < next + VM_HEADER_OPCODES)
        return false;
    /* Additions go before the function headers. Those that are not known get a number for a name. */
    size_t first_header = count - VM_HEADER_OPCODES;
    size_t after_known = next;
    if (name_runs(bit_operators, 0, table, &after_known, description->opcode_names))
        next = after_known;
    for (; next < first_header; next++)
        (void)snprintf(description->opcode_names[next], NAME_SIZE, "OP%u", (uint8_t)next);
    description->layout.opcode.first_header = (int32_t)first_header;
    return name_runs(headers, 0, table, &next, description->opcode_names) && next == count;
}

/* lj_bc_ofs: the opcodes' handlers lie in order from offset 0, and those of the builtins after them. */
static bool accept_handlers(const uint8_t *found, struct span segment, void *context)
{
    struct vm_layout *layout = context;
    size_t opcodes = (size_t)layout->opcode.first_header + VM_HEADER_OPCODES;
    if (span_size((struct span){found, segment.end}) < 2 * (size_t)layout->handler_count ||
        (uintptr_t)found % 2 != 0 || load_u16(found + 2) == 0)
        return false;
    uint16_t floor = 0;
    for (size_t i = 0; i < layout->handler_count; i++) {
        uint16_t offset = load_u16(found + 2 * i);
        if (offset < floor || offset >= layout->interpreter_size)
            return false;
        if (i < opcodes)
            floor = offset;
    }
    if (floor < layout->interpreter_size / 4)
        return false;
    memcpy(layout->handlers, found, 2 * (size_t)layout->handler_count);
    return true;
}

bool read_handlers(struct survey *survey)
{
    static const uint16_t first_handler = 0;
    struct vm_layout *layout = &survey->description->layout;
    int32_t count = survey->landmarks.dispatch_table_size / (int32_t)sizeof(void *);
    if (count <= layout->opcode.first_header || count > VM_MAX_HANDLERS)
        count = layout->opcode.first_header + VM_HEADER_OPCODES + ASSEMBLY_BUILTINS;
    layout->handler_count = (uint32_t)count;
    struct image_query query = {&first_handler, sizeof first_handler, accept_handlers, layout};
    if (survey->constants && image_search_near(survey->module, survey->constants, SAME_FILE_REACH, &query))
        return true;
    survey->constants = image_search(survey->module, &query);
    return survey->constants != NULL;
}

bool read_opcode_names(struct survey *survey)
{
    static const uint16_t comparisons[] = {0x3183, 0x3183, 0x3983, 0x3983, 0x2183, 0x2183};
    struct image_query query = {comparisons, sizeof comparisons, accept_bytecode_modes, survey->description};
    survey->constants = image_search(survey->module, &query);
    if (survey->constants)
        return true;
    memset(survey->description->opcode_names, 0, sizeof survey->description->opcode_names);
    survey->description->layout.opcode.first_header = LAYOUT_ABSENT;
    return false;
}

static bool accept_ir_modes(const uint8_t *found, struct span segment, void *context)
{
    struct vm_description *description = context;
    struct mode_table table = {{found, segment.end}, 1, IR_MODE_MASK};
    for (unsigned options = 0; options < IR_OPTIONS; options++) {
        size_t next = 0;
        if (name_runs(ir_opcodes, options, table, &next, description->ir_opcode_names))
            return true;
        memset(description->ir_opcode_names, 0, sizeof description->ir_opcode_names);
    }
    return false;
}

void read_ir_opcodes(struct survey *survey)
{
    static const uint8_t comparisons[] = {0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 0x90, 0x90};
    struct image_query query = {comparisons, sizeof comparisons, accept_ir_modes, survey->description};
    if (!image_search_near(survey->module, survey->constants, SAME_LIBRARY_REACH, &query) &&
        !image_search(survey->module, &query))
        survey_doubt(survey, VM_FEATURE_SNAPSHOTS, "the IR's opcodes");
}
