#include "symbolize/lua/prototype.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/allocate.h"
#include "inspect/luajit/value.h"

struct part {
    const uint8_t *bytes;
    size_t size;
};

static bool split_parts(const struct record_prototype *record, size_t size, struct part *parts)
{
    size_t used = sizeof *record;
    if (size < used)
        return false;
    for (int i = 0; i < PART_COUNT; i++) {
        if (record->part_sizes[i] > size - used)
            return false;
        parts[i] = (struct part){(const uint8_t *)record + used, record->part_sizes[i]};
        used += parts[i].size;
    }
    size_t code_size = parts[PART_BYTECODE].size;
    return !code_size || code_size == (size_t)record->shape.bytecode_count * sizeof(uint32_t);
}

/* The JIT replaces a compiled loop's closing jump with a trace number, but the opening jump still
 * gives the target. */
static void restore_loop_jumps(struct instruction *code, uint32_t count)
{
    for (uint32_t at = 0; at < count; at++) {
        enum opcode opcode = code[at].opcode;
        uint32_t target = jump_target(code[at], at);
        bool is_numeric = opcode == OP_FORI || opcode == OP_JFORI;
        if (!is_numeric && opcode != OP_JMP && opcode != OP_ISNEXT)
            continue;
        uint32_t closing = is_numeric ? target - 1 : target + 1;
        if (closing <= at || closing >= count || code[closing].opcode != (is_numeric ? OP_JFORL : OP_JITERL))
            continue;
        /* Jumps out of an `if` go to the iterator too, but the loop's own comes first. */
        bool is_restored = code[closing].d > 0x4000 && jump_target(code[closing], closing) <= at;
        if (is_numeric || !is_restored)
            code[closing].d = (uint16_t)(0x8000 + at - closing);
    }
}

static void decode_code(struct prototype *prototype, struct part part, const struct opcode_map *opcodes)
{
    uint32_t count = prototype->shape.bytecode_count;
    prototype->code = allocate(count, sizeof *prototype->code);
    prototype->words = copy_bytes(part.bytes, part.size);
    for (uint32_t i = 0; i < count; i++)
        prototype->code[i] = instruction_decode(opcodes, prototype->words[i]);
    restore_loop_jumps(prototype->code, count);
}

static void decode_lines(struct prototype *prototype, struct part part)
{
    const struct prototype_shape *shape = &prototype->shape;
    size_t width = prototype_line_width(shape->line_count);
    if (!part.size || part.size < (shape->bytecode_count - 1) * width)
        return;
    prototype->lines = allocate(shape->bytecode_count, sizeof *prototype->lines);
    prototype->lines[0] = shape->first_line;
    for (uint32_t i = 1; i < shape->bytecode_count; i++) {
        uint32_t offset = 0;
        memcpy(&offset, part.bytes + (i - 1) * width, width);
        prototype->lines[i] = shape->first_line + offset;
    }
}

static bool decode_objects(struct prototype *prototype, struct part part)
{
    ARRAY(struct prototype_object) objects = {0};
    /* In the copy, each tag becomes the NUL that ends the text before it. */
    char *texts = prototype->object_texts = copy_bytes(part.bytes, part.size);
    size_t at = 0;
    while (at < part.size) {
        texts[at] = '\0';
        uint8_t tag = part.bytes[at++];
        size_t size = tag == OBJECT_OTHER ? 0 : tag;
        if (tag == OBJECT_CHILD)
            size = sizeof(struct prototype_shape);
        if (size <= part.size - at) {
            struct prototype_object *object = ARRAY_PUSH(objects);
            if (tag == OBJECT_CHILD)
                memcpy(&object->child, part.bytes + at, size);
            else if (tag != OBJECT_OTHER)
                object->text = texts + at;
        }
        at += size;
    }
    prototype->objects = objects.items;
    prototype->object_count = (uint32_t)objects.count;
    return at == part.size;
}

/* The text ends with a NUL, which ends any number. */
static uint32_t take_uleb128(const char *text, size_t size, size_t *at)
{
    uint32_t value = 0;
    for (unsigned shift = 0; *at < size && shift < 32; shift += 7) {
        uint8_t byte = (uint8_t)text[(*at)++];
        value |= (uint32_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* Each variable is a name, or one byte for a loop's hidden variable; then its start, counted from the
 * previous one's; then its length. */
static void decode_variables(struct prototype *prototype, struct part part)
{
    enum {
        HIDDEN_VARIABLE_LIMIT = 7
    };
    char *text = prototype->variable_names = copy_bytes(part.bytes, part.size);
    ARRAY(struct local_variable) variables = {0};
    uint32_t start = 0;
    for (size_t at = 0; at < part.size && text[at];) {
        const char *name = (uint8_t)text[at] < HIDDEN_VARIABLE_LIMIT ? "" : text + at;
        at += strlen(name) + 1;
        start += take_uleb128(text, part.size, &at);
        uint32_t length = take_uleb128(text, part.size, &at);
        *ARRAY_PUSH(variables) = (struct local_variable){name, start, start + length};
    }
    prototype->variables = variables.items;
    prototype->variable_count = variables.count;
}

/* The instruction without the parts that the JIT may patch. */
static struct instruction unpatched(struct instruction instruction)
{
    enum opcode opcode = instruction.opcode;
    if (opcode == OP_JFORI)
        instruction.opcode = OP_FORI;
    else if (opcode == OP_ISNEXT)
        instruction.opcode = OP_JMP;
    else if (opcode == OP_ITERC || opcode == OP_ITERN || (opcode >= OP_RETM && opcode <= OP_RET1) ||
             (opcode >= OP_FORL && opcode <= OP_JLOOP) || opcode >= OP_FUNCF)
        instruction = (struct instruction){0};
    return instruction;
}

static void hash_code(XXH64_state_t *state, const struct prototype *prototype)
{
    struct instruction batch[64];
    for (uint32_t i = 0; prototype->code && i < prototype->shape.bytecode_count;) {
        size_t count = 0;
        while (count < COUNT_OF(batch) && i < prototype->shape.bytecode_count)
            batch[count++] = unpatched(prototype->code[i++]);
        XXH64_update(state, batch, count * sizeof *batch);
    }
    for (uint32_t i = 0; i < prototype->object_count; i++) {
        const char *text = prototype->objects[i].text;
        if (text)
            XXH64_update(state, text, strlen(text) + 1);
    }
}

static uint64_t hash_without_place(const struct prototype *prototype, const struct part *parts)
{
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    XXH64_update(&state, prototype->numbers, parts[PART_NUMBERS].size);
    XXH64_update(&state, parts[PART_UPVALUE_NAMES].bytes, parts[PART_UPVALUE_NAMES].size);
    hash_code(&state, prototype);
    return prototype->code ? XXH64_digest(&state) : 0;
}

/* Starts `state` with all that the short form has. */
static void hash_outline(XXH64_state_t *state, const struct record_prototype *record, struct part chunk_name)
{
    const struct prototype_shape *shape = &record->shape;
    uint32_t header[] = {shape->first_line,      shape->line_count,    shape->bytecode_count,
                         shape->parameter_count, shape->upvalue_count, record->chunk_name_length};
    XXH64_reset(state, 0);
    XXH64_update(state, header, sizeof header);
    XXH64_update(state, chunk_name.bytes, chunk_name.size);
}

static void hash_identities(struct prototype *prototype, const struct record_prototype *record,
                            const struct part *parts)
{
    XXH64_state_t state;
    hash_outline(&state, record, parts[PART_CHUNK_NAME]);
    if (record->is_large && prototype->code)
        prototype->short_identity = XXH64_digest(&state);
    static const enum prototype_part whole[] = {PART_NUMBERS, PART_LINES, PART_UPVALUE_NAMES, PART_VARIABLES};
    for (size_t i = 0; i < COUNT_OF(whole); i++)
        XXH64_update(&state, parts[whole[i]].bytes, parts[whole[i]].size);
    hash_code(&state, prototype);
    prototype->identity = XXH64_digest(&state);
}

/* A build with dual numbers has integers among them. */
static void decode_numbers(struct prototype *prototype, const struct vm_layout *layout)
{
    for (uint32_t i = 0; i < prototype->number_count; i++) {
        uint64_t value;
        memcpy(&value, &prototype->numbers[i], sizeof value);
        prototype->numbers[i] = value_as_number(layout, value);
    }
}

struct prototype *prototype_decode(const struct record_prototype *record, size_t size,
                                   const struct vm_layout *layout, const struct opcode_map *opcodes)
{
    struct part parts[PART_COUNT];
    if (!split_parts(record, size, parts))
        return NULL;
    struct prototype *prototype = allocate(1, sizeof *prototype);
    *prototype = (struct prototype){
        .shape = record->shape,
        .bytecode_address = record->shape.address + (uint32_t)layout->prototype.size,
        .closure = record->closure,
        .vm_build = record->vm_build,
        .twin = record->twin,
        .chunk_name = copy_bytes(parts[PART_CHUNK_NAME].bytes, parts[PART_CHUNK_NAME].size),
        .chunk_name_size = record->part_sizes[PART_CHUNK_NAME],
        .numbers = copy_bytes(parts[PART_NUMBERS].bytes, parts[PART_NUMBERS].size),
        .number_count = (uint32_t)(parts[PART_NUMBERS].size / sizeof(double)),
        .upvalue_names = copy_bytes(parts[PART_UPVALUE_NAMES].bytes, parts[PART_UPVALUE_NAMES].size),
        .upvalue_names_size = parts[PART_UPVALUE_NAMES].size,
        .record = copy_bytes(record, size),
        .record_size = size,
        .references = 1};
    if (parts[PART_BYTECODE].size) {
        decode_code(prototype, parts[PART_BYTECODE], opcodes);
        decode_lines(prototype, parts[PART_LINES]);
    }
    decode_numbers(prototype, layout);
    decode_variables(prototype, parts[PART_VARIABLES]);
    if (!decode_objects(prototype, parts[PART_OBJECTS])) {
        prototype_release(prototype);
        return NULL;
    }
    hash_identities(prototype, record, parts);
    prototype->code_hash = hash_without_place(prototype, parts);
    return prototype;
}

struct prototype *prototype_patch(const struct prototype *earlier, const struct record_bytecode *record,
                                  size_t size, const struct vm_layout *layout,
                                  const struct opcode_map *opcodes)
{
    size_t code_size = earlier->record->part_sizes[PART_BYTECODE];
    if (!code_size || size != sizeof *record + code_size)
        return NULL;
    struct record_prototype *whole = copy_bytes(earlier->record, earlier->record_size);
    whole->shape = record->shape;
    whole->closure = record->closure;
    whole->twin = record->twin;
    memcpy(whole->parts, record->words, code_size);
    struct prototype *patched = prototype_decode(whole, earlier->record_size, layout, opcodes);
    free(whole);
    return patched;
}

struct prototype *prototype_retain(struct prototype *prototype)
{
    prototype->references++;
    return prototype;
}

void prototype_release(struct prototype *prototype)
{
    if (!prototype || --prototype->references)
        return;
    free(prototype->record);
    free(prototype->object_texts);
    free(prototype->chunk_name);
    free(prototype->code);
    free(prototype->words);
    free(prototype->lines);
    free(prototype->objects);
    free(prototype->numbers);
    free(prototype->upvalue_names);
    free(prototype->variable_names);
    free(prototype->variables);
    free(prototype);
}

uint32_t prototype_line(const struct prototype *prototype, uint32_t position)
{
    return prototype->lines && position < prototype->shape.bytecode_count ? prototype->lines[position] : 0;
}

const char *prototype_string(const struct prototype *prototype, uint32_t operand)
{
    return operand < prototype->object_count ? prototype->objects[operand].text : NULL;
}

const char *prototype_upvalue_name(const struct prototype *prototype, uint32_t index)
{
    size_t at = 0;
    for (; index && at < prototype->upvalue_names_size; index--)
        at += strlen(prototype->upvalue_names + at) + 1;
    return at < prototype->upvalue_names_size ? prototype->upvalue_names + at : NULL;
}

const char *prototype_local_name(const struct prototype *prototype, uint32_t slot, uint32_t position)
{
    for (size_t i = 0; i < prototype->variable_count && prototype->variables[i].start <= position; i++) {
        const struct local_variable *variable = &prototype->variables[i];
        if (position < variable->end && slot-- == 0)
            return *variable->name ? variable->name : NULL;
    }
    return NULL;
}

bool prototype_shapes_match(const struct prototype_shape *a, const struct prototype_shape *b)
{
    return a->first_line == b->first_line && a->line_count == b->line_count &&
           a->bytecode_count == b->bytecode_count && a->parameter_count == b->parameter_count &&
           a->upvalue_count == b->upvalue_count && a->frame_size == b->frame_size;
}
