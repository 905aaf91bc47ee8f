/* Derives an unwind rule by having libunwind step once with symbolic register values. The expressions that it
 * computes are the rule.
 *
 * It is used only through its remote interface: the local one faults on JIT code, takes the loader's lock,
 * and validates addresses by writing to a descriptor that the host may have reused. */
#include "inspect/unwind/rule.h"

#include "inspect/elf/unwind_index.h"
#include "inspect/unwind/corrections.h"
#include "inspect/unwind/entry_points.h"
#include "inspect/unwind/plain_rule.h"

/* A term is a symbol plus an offset, encoded as a word that is not a valid address. The first symbols are the
 * registers; each later one is the value loaded from some term. */
#define TERM_TAG (UINT64_C(0xa5a5) << 48)
#define TERM_ZERO UINT64_C(0x80000000)
enum {
    MAX_LOADS = 48
};

/* No process maps its first page. */
enum {
    MADE_ROW_ADDRESS = 8
};

struct query {
    struct reader *reader;
    vm_address pc;
    struct loaded_module module;
    vm_address function_start;
    struct unwind_index_row made_row; /* libunwind finds it at MADE_ROW_ADDRESS */
    unsigned load_count;
    uint64_t loads[MAX_LOADS];
};

static uint64_t term(unsigned symbol)
{
    return TERM_TAG | (uint64_t)symbol << 32 | TERM_ZERO;
}

static bool is_term(uint64_t word)
{
    return word >> 40 == TERM_TAG >> 40;
}

static unsigned symbol_of(uint64_t word)
{
    return word >> 32 & 0xff;
}

static int64_t offset_of(uint64_t word)
{
    return (int64_t)(word & UINT32_MAX) - (int64_t)TERM_ZERO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    struct query *query = argument;
    (void)space;
    if (write)
        return -UNW_EINVAL;
    if (address == MADE_ROW_ADDRESS && query->module.made_index) {
        memcpy(value, &query->made_row, sizeof *value);
        return 0;
    }
    if (!is_term(address))
        return reader_copy(query->reader, address, value, sizeof *value) ? 0 : -UNW_EINVAL;
    if (query->load_count == MAX_LOADS)
        return -UNW_EINVAL;
    *value = term(REGISTER_COUNT + query->load_count);
    query->loads[query->load_count++] = address;
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                           void *argument)
{
    const struct query *query = argument;
    (void)space;
    if (write || number < 0 || number >= REGISTER_COUNT)
        return -UNW_EINVAL;
    *value = number == REGISTER_PC ? query->pc : term((unsigned)number);
    return 0;
}

/* Gives libunwind a table of the one row that can hold the PC. */
static void describe_made_index(struct query *query, vm_address pc, unw_dyn_remote_table_info_t *out)
{
    const struct made_unwind_index *index = query->module.made_index;
    size_t low = 0, high = index->count;
    while (low + 1 < high) {
        size_t middle = (low + high) / 2;
        *(member(index->base, index->rows[middle].function) <= pc ? &low : &high) = middle;
    }
    query->made_row = index->rows[low];
    *out =
        (unw_dyn_remote_table_info_t){.segbase = index->base, .table_data = MADE_ROW_ADDRESS, .table_len = 1};
}

static bool describe_index(struct query *query, unw_dyn_remote_table_info_t *out)
{
    vm_address header = query->module.eh_frame_header;
    uint8_t bytes[UNWIND_INDEX_HEADER_SIZE] = {0};
    bool is_read = reader_copy(query->reader, header, bytes, sizeof bytes);
    *out = (unw_dyn_remote_table_info_t){
        .segbase = header, .table_data = header + sizeof bytes, .table_len = unwind_index_count(bytes)};
    return is_read && out->table_len;
}

/* Never answers -UNW_ENOINFO: libunwind would then guess from the frame pointer. */
static int find_procedure(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *out, int need_unwind_info,
                          void *argument)
{
    struct query *query = argument;
    unw_dyn_info_t table = {
        .start_ip = query->module.start, .end_ip = query->module.end, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    if (query->module.made_index)
        describe_made_index(query, pc, &table.u.rti);
    else if (!describe_index(query, &table.u.rti))
        return -UNW_EINVAL;
    if (unwind_entry_points.search_table(space, pc, &table, out, need_unwind_info, argument) < 0)
        return -UNW_EINVAL;
    query->function_start = out->start_ip;
    return 0;
}

static void release_procedure(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind fixes the type */
static int find_dynamic_list(unw_addr_space_t space, unw_word_t *list, void *argument)
{
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

struct unwind_entry_points unwind_entry_points;

unw_accessors_t unwind_accessors = {.find_proc_info = find_procedure,
                                    .put_unwind_info = release_procedure,
                                    .get_dyn_info_list_addr = find_dynamic_list,
                                    .access_mem = access_memory,
                                    .access_reg = access_register};

/* Replaces a loaded value by the term that it was loaded from. */
static bool undo_load(const struct query *query, uint64_t *word)
{
    unsigned load = symbol_of(*word) - REGISTER_COUNT;
    if (!is_term(*word) || load >= query->load_count || offset_of(*word) != 0)
        return false;
    *word = query->loads[load];
    return true;
}

static struct saved_register describe_saved(const struct query *query, uint64_t cfa, uint64_t word)
{
    struct saved_register saved = {.in_memory = undo_load(query, &word)};
    int64_t offset = offset_of(word);
    saved.base = (uint8_t)symbol_of(word);
    if (saved.in_memory && symbol_of(word) == symbol_of(cfa)) {
        saved.base = SAVED_BY_CFA;
        offset -= offset_of(cfa);
    } else if (saved.base >= REGISTER_COUNT) {
        saved.base = SAVED_UNDEFINED;
    }
    if (!is_term(word) || offset != (int16_t)offset)
        saved.base = SAVED_UNDEFINED;
    saved.offset = (int16_t)offset;
    return saved;
}

static bool is_saved(const struct query *query, unw_cursor_t *cursor, int number)
{
    unw_word_t word = 0;
    return unwind_entry_points.get_reg(cursor, number, &word) == 0 && undo_load(query, &word);
}

static enum unwind_rule_kind step_symbolically(struct query *query, struct unwind_rule *out)
{
    const struct unwind_entry_points *library = &unwind_entry_points;
    unw_cursor_t cursor;
    unw_word_t cfa;
    if (library->init_remote(&cursor, library->space, query) < 0)
        return UNWIND_NO_INFO;
    int stepped = library->step(&cursor);
    out->function_offset = (uint32_t)(query->pc - query->function_start);
    /* Where it finds no entry, arm64's libunwind guesses, or reports the end of the stack. */
    if (!query->function_start)
        return UNWIND_NO_INFO;
    if (stepped == 0)
        return UNWIND_OUTERMOST;
    if (stepped < 0 || library->get_reg(&cursor, REGISTER_SP, &cfa) < 0)
        return UNWIND_NO_INFO;

    uint64_t source = cfa;
    out->cfa_in_memory = undo_load(query, &source);
    if (!is_term(source) || symbol_of(source) >= REGISTER_COUNT)
        return UNWIND_NO_INFO;
    out->cfa_base = (uint8_t)symbol_of(source);
    out->cfa_offset = (int32_t)offset_of(source);
    if (out->cfa_in_memory && source == term(REGISTER_SP) + SIGNAL_SP_OFFSET)
        return UNWIND_TO_INTERRUPTED;

    out->throws =
        is_saved(query, &cursor, REGISTER_EXCEPTION) && !is_saved(query, &cursor, REGISTER_NOT_EXCEPTION);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        unw_word_t word = 0;
        library->get_reg(&cursor, saved_column(i), &word);
        out->saved[i] = describe_saved(query, cfa, word);
    }
    return UNWIND_TO_CALLER;
}

bool unwind_rule_derive_by_library(const struct loaded_module *module, struct reader *reader, vm_address pc,
                                   struct unwind_rule *out)
{
    struct query query = {.reader = reader, .pc = pc, .module = *module};
    const struct unwind_guard *guard = unwind_entry_points.guard;
    uint64_t token = 0;
    if (guard && !guard->enter(&token))
        return false;
    out->kind = (uint8_t)step_symbolically(&query, out);
    if (guard)
        guard->leave(token);
    return true;
}

static bool is_musl(const char *path)
{
    for (const char *dash = path; (dash = strchr(dash, '-')); dash++)
        if (strncmp(dash, "-musl-", 6) == 0 || strncmp(dash, "-musl/libc.so", 13) == 0)
            return true;
    return false;
}

bool unwind_rule_derive(const struct target *target, struct reader *reader, vm_address pc,
                        struct unwind_rule *out)
{
    struct loaded_module module;
    *out = (struct unwind_rule){.kind = UNWIND_NO_MODULE};
    if (!target->find_module(target, pc, &module))
        return true;
    bool in_musl = is_musl(module.path);
    if (in_musl && passes_result_on(reader, pc)) {
        out->kind = UNWIND_OUTERMOST;
        return true;
    }
    if (is_signal_return(reader, pc)) {
        out->kind = UNWIND_TO_INTERRUPTED;
        return true;
    }
    out->kind = UNWIND_NO_INFO;
    bool has_tables = unwind_entry_points.space && (module.eh_frame_header || module.made_index);
    if (has_tables && !(module.eh_frame_header && plain_rule_read(reader, module.eh_frame_header, pc, out)) &&
        !unwind_rule_derive_by_library(&module, reader, pc, out))
        return false;
    struct unwind_rule from_table;
    memcpy(&from_table, out, sizeof from_table);
    correct_rule(reader, pc, out);
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): at worst, padding costs a lookup */
    if (in_musl || memcmp(&from_table, out, sizeof from_table) != 0)
        out->same_before = out->same_after = 0;
    return true;
}

bool unwind_rule_extend(struct reader *reader, const struct unwind_rule *known, vm_address known_pc,
                        vm_address pc, struct unwind_rule *out)
{
    if (known->kind != UNWIND_TO_CALLER ||
        (pc < known_pc ? known_pc - pc > known->same_before : pc - known_pc > known->same_after) ||
        is_signal_return(reader, pc))
        return false;
    *out = *known;
    out->function_offset += (uint32_t)(pc - known_pc);
    out->same_before = out->same_after = 0;
    correct_rule(reader, pc, out);
    return true;
}

static bool apply_plain(const struct unwind_rule *rule, struct reader *reader, vm_address cfa,
                        struct registers *registers)
{
    vm_address pc;
    if (!reader_copy(reader, member(cfa, rule->saved[SAVED_PC].offset), &pc, sizeof pc))
        return false;
    uint64_t known = registers->known & CALLEE_SAVED_REGISTERS;
    for (unsigned rest = rule->plainly_saved & ~(1U << SAVED_PC); rest; rest &= rest - 1) {
        int i = __builtin_ctz(rest);
        unsigned number = saved_numbers[i];
        bool is_read =
            reader_copy(reader, member(cfa, rule->saved[i].offset), &registers->value[number], sizeof pc);
        known = (known & ~REGISTER_BIT(number)) | (uint64_t)is_read << number;
    }
    registers->known = known;
    register_set(registers, REGISTER_PC, without_signature(pc));
    register_set(registers, REGISTER_SP, cfa);
    return true;
}

static bool leave_signal_frame(struct reader *reader, struct registers *registers)
{
    mcontext_t context;
    if (!reader_copy(reader, registers->value[REGISTER_SP] + SIGNAL_CONTEXT_OFFSET, &context,
                     SIGNAL_REGISTERS_SIZE))
        return false;
    registers_from_context(&context, registers);
    return true;
}

bool unwind_rule_apply(const struct unwind_rule *rule, struct reader *reader, struct registers *registers)
{
    if (rule->kind == UNWIND_TO_INTERRUPTED)
        return leave_signal_frame(reader, registers);
    if (!register_known(registers, rule->cfa_base))
        return false;
    vm_address cfa = member(registers->value[rule->cfa_base], rule->cfa_offset);
    if (rule->cfa_in_memory)
        cfa = read_u64(reader, cfa);
    if (cfa < registers->value[REGISTER_SP])
        return false;
    if (rule->plainly_saved)
        return apply_plain(rule, reader, cfa, registers);

    uint64_t values[UNWIND_SAVED_COUNT];
    uint64_t known = REGISTER_BIT(REGISTER_SP);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        struct saved_register saved = rule->saved[i];
        values[i] = 0;
        if (saved.base != SAVED_BY_CFA && !register_known(registers, saved.base))
            continue;
        values[i] = member(saved.base == SAVED_BY_CFA ? cfa : registers->value[saved.base], saved.offset);
        if (!saved.in_memory || reader_copy(reader, values[i], &values[i], sizeof values[i]))
            known |= REGISTER_BIT(saved_numbers[i]);
    }
    if (!(known >> REGISTER_PC & 1))
        return false;
    values[SAVED_PC] = without_signature(values[SAVED_PC]);
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++)
        registers->value[saved_numbers[i]] = values[i];
    registers->value[REGISTER_SP] = cfa;
    registers->known = known;
    return true;
}
