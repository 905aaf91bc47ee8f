#include "inspect/unwind/plain_rule.h"

#include "inspect/elf/unwind_index.h"

/* DWARF's DW_CFA_ and DW_EH_PE_ values. The first three operations have an operand in their low six bits. */
enum {
    CFA_ADVANCE = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_NOP = 0x00,
    CFA_ADVANCE_1 = 0x02,
    CFA_ADVANCE_2 = 0x03,
    CFA_ADVANCE_4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEFINE = 0x0c,
    CFA_DEFINE_REGISTER = 0x0d,
    CFA_DEFINE_OFFSET = 0x0e,
    CFA_TOGGLE_SIGNATURE = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    RELATIVE_INT32 = 0x1b
};

enum {
    LARGEST_ENTRY = 1 << 20,
    MAX_REMEMBERED = 4
};

struct cursor {
    struct reader *reader;
    vm_address next, end;
};

struct row {
    uint64_t cfa_base, cfa_offset;
    int16_t offsets[REGISTER_COUNT]; /* from the CFA; 0 for a register that is not saved */
};

struct machine {
    uint64_t code_factor;
    int64_t data_factor;
    vm_address location, pc, row_start;
    struct row row, initial;
    unsigned remembered_count;
    struct row remembered[MAX_REMEMBERED];
};

static inline uint64_t take(struct cursor *cursor, size_t size)
{
    cursor->next += size;
    return read_unsigned(cursor->reader, cursor->next - size, size);
}

static uint64_t take_leb128(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
        byte = take(cursor, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* Opens a CIE or an FDE. Unreadable memory would parse as DW_CFA_nop, so check the entry's end first. */
static bool open_entry(struct cursor *cursor, vm_address entry)
{
    cursor->next = entry;
    uint64_t length = take(cursor, 4), last_word;
    cursor->end = cursor->next + length;
    return length >= sizeof last_word && length <= LARGEST_ENTRY &&
           reader_copy(cursor->reader, cursor->end - sizeof last_word, &last_word, sizeof last_word);
}

/* The FDE of the last function that starts at or before `pc`, or 0. */
static vm_address find_entry(struct reader *reader, vm_address header, vm_address pc)
{
    uint8_t bytes[UNWIND_INDEX_HEADER_SIZE];
    uint32_t count = reader_copy(reader, header, bytes, sizeof bytes) ? unwind_index_count(bytes) : 0;
    const size_t row_size = sizeof(struct unwind_index_row);
    vm_address row = header + sizeof bytes;
    if (!count)
        return 0;
    for (uint32_t half; (half = count / 2); count -= half) {
        /* Prefetch both rows that may come next, so that the cache misses overlap. */
        __builtin_prefetch((const void *)(row + half / 2 * row_size));
        __builtin_prefetch((const void *)(row + (half + half / 2) * row_size));
        row += member(header, (int32_t)read_u32(reader, row + half * row_size)) <= pc ? half * row_size : 0;
    }
    return member(header, (int32_t)read_u32(reader, row + offsetof(struct unwind_index_row, entry)));
}

static bool save_register(struct machine *machine, uint64_t number, uint64_t factored_offset)
{
    int64_t offset = (int64_t)(factored_offset * (uint64_t)machine->data_factor);
    if (number >= REGISTER_COUNT)
        return true; /* a vector register */
    if (number == REGISTER_SP || !offset || offset != (int16_t)offset)
        return false;
    machine->row.offsets[number] = (int16_t)offset;
    return true;
}

static bool run_operation(struct machine *machine, struct cursor *cursor)
{
    uint64_t operation = take(cursor, 1), operand = operation & 0x3f;
    struct row *row = &machine->row;
    switch (operation >= CFA_ADVANCE ? operation - operand : operation) {
    case CFA_ADVANCE:
        machine->location += operand * machine->code_factor;
        return true;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->location += take(cursor, (size_t)1 << (operation - CFA_ADVANCE_1)) * machine->code_factor;
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET:
        operand = operation == CFA_OFFSET_EXTENDED ? take_leb128(cursor) : operand;
        return save_register(machine, operand, take_leb128(cursor));
    case CFA_RESTORE_EXTENDED:
    case CFA_RESTORE:
        operand = operation == CFA_RESTORE_EXTENDED ? take_leb128(cursor) : operand;
        if (operand < REGISTER_COUNT)
            row->offsets[operand] = machine->initial.offsets[operand];
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = *row;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        *row = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEFINE:
        row->cfa_base = take_leb128(cursor);
        row->cfa_offset = take_leb128(cursor);
        return true;
    case CFA_DEFINE_REGISTER:
        row->cfa_base = take_leb128(cursor);
        return true;
    case CFA_DEFINE_OFFSET:
        row->cfa_offset = take_leb128(cursor);
        return true;
    case CFA_ARGUMENTS_SIZE:
        take_leb128(cursor);
        return true;
    default:
        /* Every return address is stripped of its signature, whether or not it has one. */
        return operation == CFA_NOP || operation == CFA_TOGGLE_SIGNATURE;
    }
}

static bool run(struct machine *machine, struct cursor *cursor)
{
    while (cursor->next < cursor->end && machine->location <= machine->pc) {
        machine->row_start = machine->location;
        if (!run_operation(machine, cursor))
            return false;
    }
    return true;
}

static uint16_t within_16_bits(uint64_t distance)
{
    return distance < UINT16_MAX ? (uint16_t)distance : UINT16_MAX;
}

/* Takes the augmentations "zR" and "zPLR", with addresses that are relative and have 32 bits. */
static bool run_common_entry(struct machine *machine, struct reader *reader, vm_address entry)
{
    struct cursor cursor = {.reader = reader};
    if (!open_entry(&cursor, entry) || take(&cursor, 4) != 0 || take(&cursor, 1) != 1 ||
        take(&cursor, 1) != 'z')
        return false;
    uint64_t letter = take(&cursor, 1);
    bool has_personality = letter == 'P' && take(&cursor, 1) == 'L';
    if ((has_personality ? take(&cursor, 1) : letter) != 'R' || take(&cursor, 1) != 0)
        return false;
    machine->code_factor = take_leb128(&cursor);
    uint64_t data_factor = take(&cursor, 1); /* signed LEB128 */
    machine->data_factor = (int64_t)data_factor - (data_factor & 0x40 ? 0x80 : 0);
    if (data_factor & 0x80 || take(&cursor, 1) != REGISTER_RETURN_ADDRESS)
        return false;
    /* R's byte is the last of the augmentation's data. */
    uint64_t data_size = take_leb128(&cursor);
    cursor.next += data_size - 1;
    return take(&cursor, 1) == RELATIVE_INT32 && run(machine, &cursor);
}

bool plain_rule_read(struct reader *reader, vm_address eh_frame_header, vm_address pc,
                     struct unwind_rule *out)
{
    struct cursor cursor = {.reader = reader};
    if (!open_entry(&cursor, find_entry(reader, eh_frame_header, pc)))
        return false;
    vm_address common_entry = cursor.next;
    common_entry -= take(&cursor, 4);
    vm_address start = cursor.next;
    start = member(start, (int32_t)take(&cursor, 4));
    vm_address end = start + take(&cursor, 4);
    if (pc < start || pc >= end)
        return false;
    uint64_t data_size = take_leb128(&cursor);
    cursor.next += data_size;

    struct machine machine;
    machine.location = machine.row_start = start;
    machine.pc = pc;
    machine.row = machine.initial = (struct row){.cfa_base = REGISTER_COUNT};
    machine.remembered_count = 0;
    if (!run_common_entry(&machine, reader, common_entry))
        return false;
    machine.initial = machine.row;
    const struct row *row = &machine.row;
    if (!run(&machine, &cursor) || row->cfa_base >= GENERAL_REGISTER_COUNT || row->cfa_offset > INT32_MAX ||
        (!row->offsets[REGISTER_RETURN_ADDRESS] && (int)REGISTER_RETURN_ADDRESS == REGISTER_PC))
        return false;

    vm_address row_end = machine.location > pc && machine.location < end ? machine.location : end;
    *out = (struct unwind_rule){.kind = UNWIND_TO_CALLER,
                                .cfa_base = (uint8_t)row->cfa_base,
                                .throws =
                                    row->offsets[REGISTER_EXCEPTION] && !row->offsets[REGISTER_NOT_EXCEPTION],
                                .cfa_offset = (int32_t)row->cfa_offset,
                                .function_offset = (uint32_t)(pc - start),
                                .same_before = within_16_bits(pc - machine.row_start),
                                .same_after = within_16_bits(row_end - pc - 1)};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        int16_t offset = row->offsets[saved_column(i)];
        out->saved[i] = (struct saved_register){offset ? SAVED_BY_CFA : saved_column(i), offset, offset};
        out->plainly_saved |= (uint16_t)(offset ? 1U << i : 0);
    }
    if (returns_through_register(out))
        out->plainly_saved = 0;
    return true;
}
