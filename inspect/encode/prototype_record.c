#include "inspect/encode/prototype_record.h"

#include "inspect/encode/content_hash.h"
#include "inspect/luajit/object.h"

enum {
    /* These limit the handler's time, and the ring space that one definition uses. */
    LARGEST_RECORD = 256 * 1024,
    MAX_SIBLINGS = 512,
    LARGEST_NEVER_DEFERRED = 1024, /* in LuaJIT's own bytes */
    LARGEST_PATCHED = 16 * 1024,
    LONG_PATH = 1024
};

struct source {
    struct reader *reader;
    const struct vm_layout *layout;
    vm_address prototype;
    vm_address parts[PART_COUNT];
    uint32_t object_count;
};

static vm_address read_field_ref(const struct source *source, int32_t offset)
{
    return read_ref(source->reader, source->layout, member(source->prototype, offset));
}

static uint32_t read_field(const struct source *source, int32_t offset)
{
    return read_u32(source->reader, member(source->prototype, offset));
}

/* Writes one entry of PART_OBJECTS, and returns its size. */
static uint32_t encode_object(const struct source *source, uint32_t operand,
                              uint8_t entry[static 1 + PROTOTYPE_MAX_CONSTANT_TEXT])
{
    struct reader *reader = source->reader;
    const struct vm_layout *layout = source->layout;
    vm_address object = prototype_object_constant(reader, layout, source->parts[PART_NUMBERS], operand);
    enum object_type type = object_type_of(reader, layout, object);
    if (type == OBJECT_PROTOTYPE) {
        struct prototype_shape shape = prototype_read_shape(reader, layout, object);
        entry[0] = OBJECT_CHILD;
        memcpy(entry + 1, &shape, sizeof shape);
        return 1 + sizeof shape;
    }
    if (type == OBJECT_STRING) {
        uint32_t length = string_length(reader, layout, object);
        entry[0] = length < PROTOTYPE_MAX_CONSTANT_TEXT ? (uint8_t)length : PROTOTYPE_MAX_CONSTANT_TEXT;
        if (reader_copy(reader, string_text(layout, object), entry + 1, entry[0]))
            return 1U + entry[0];
    }
    entry[0] = OBJECT_OTHER;
    return 1;
}

/* Returns the size of PART_OBJECTS, or more than `room` if it does not fit.
 * With no `out`, it only measures. */
static uint32_t encode_objects(const struct source *source, uint8_t *out, uint32_t room)
{
    uint32_t size = 0;
    for (uint32_t operand = 0; operand < source->object_count && size <= room; operand++) {
        uint8_t entry[1 + PROTOTYPE_MAX_CONSTANT_TEXT];
        uint32_t entry_size = encode_object(source, operand, entry);
        if (out && size + entry_size <= room)
            memcpy(out + size, entry, entry_size);
        size += entry_size;
    }
    return size;
}

/* Fills in all but the chunk name. Returns false if that takes more than `room`. */
static bool locate_parts(struct source *source, struct record_prototype *record, uint32_t room)
{
    const struct vm_layout *layout = source->layout;
    vm_address *parts = source->parts;
    parts[PART_BYTECODE] = member(source->prototype, layout->prototype.size);
    parts[PART_NUMBERS] = read_field_ref(source, layout->prototype.constants);
    parts[PART_LINES] = read_field_ref(source, layout->prototype.line_info);
    parts[PART_UPVALUE_NAMES] = read_field_ref(source, layout->prototype.upvalue_info);
    parts[PART_VARIABLES] = read_field_ref(source, layout->prototype.variable_info);
    source->object_count = read_field(source, layout->prototype.object_count);

    uint64_t sizes[PART_OBJECTS] = {[PART_BYTECODE] = record->shape.bytecode_count * UINT64_C(4),
                                    [PART_NUMBERS] =
                                        read_field(source, layout->prototype.number_count) * UINT64_C(8)};
    if (parts[PART_LINES]) {
        vm_address end = source->prototype + read_field(source, layout->prototype.total_size);
        sizes[PART_LINES] = parts[PART_UPVALUE_NAMES] - parts[PART_LINES];
        sizes[PART_UPVALUE_NAMES] = parts[PART_VARIABLES] - parts[PART_UPVALUE_NAMES];
        sizes[PART_VARIABLES] = end - parts[PART_VARIABLES];
    }
    for (int part = 0; part < PART_OBJECTS; part++) {
        if (sizes[part] > room)
            return false;
        room -= record->part_sizes[part] = (uint32_t)sizes[part];
    }
    record->part_sizes[PART_OBJECTS] = encode_objects(source, NULL, room);
    return record->part_sizes[PART_OBJECTS] <= room;
}

/* A chunk's prototypes are made in order, with only their constants between them. Each object starts with a
 * reference to the one made before it. */
static uint32_t count_twins(const struct source *source, const struct prototype_shape *shape)
{
    struct reader *reader = source->reader;
    const struct vm_layout *layout = source->layout;
    vm_address name = read_field_ref(source, layout->prototype.chunk_name);
    uint32_t size = read_field(source, layout->prototype.total_size);
    struct source sibling = *source;
    uint32_t twins = 0;
    for (int step = 0; step < MAX_SIBLINGS && !shape->line_count; step++) {
        sibling.prototype = read_ref(reader, layout, sibling.prototype);
        enum object_type type = object_type_of(reader, layout, sibling.prototype);
        if (type == OBJECT_TABLE || type == OBJECT_CDATA)
            continue;
        if (type != OBJECT_PROTOTYPE || read_field_ref(&sibling, layout->prototype.chunk_name) != name ||
            read_field(&sibling, layout->prototype.first_line) != shape->first_line)
            break;
        twins += read_field(&sibling, layout->prototype.total_size) == size &&
                 read_field(&sibling, layout->prototype.bytecode_count) == shape->bytecode_count;
    }
    return twins;
}

static uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static uint32_t record_size(const struct record_prototype *record)
{
    uint32_t size = sizeof *record;
    for (int part = 0; part < PART_COUNT; part++)
        size += record->part_sizes[part];
    return size;
}

static bool copy_parts(const struct source *source, const struct record_prototype *record, uint8_t *out)
{
    for (int part = 0; part < PART_COUNT; part++) {
        uint32_t size = record->part_sizes[part];
        if (size &&
            !(part == PART_OBJECTS ? encode_objects(source, out, size) == size
                                   : reader_copy_pages(source->reader, source->parts[part], out, size)))
            return false;
        out += size;
    }
    return true;
}

/* A path that does not fit in the ring is dropped: it only helps to find source files. */
static void send_directories(struct sample_writer *writer)
{
    const struct target *target = writer->walker->target;
    if (!writer->has_sent_first_directory && *target->directory)
        ring_write(&writer->ring, RECORD_DIRECTORY, target->directory, (uint32_t)strlen(target->directory));
    writer->has_sent_first_directory = true;
    for (uint32_t end = target->later_directories.size; writer->sent_directories < end;) {
        const char *path = target->later_directories.paths + writer->sent_directories;
        uint32_t length = (uint32_t)strlen(path);
        ring_write(&writer->ring, RECORD_DIRECTORY, path, length);
        writer->sent_directories += length + 1;
    }
}

/* Completes the record's header for at most `room` bytes. With `is_short` set, it plans the
 * short form; else it sets that if only the short form fits. Returns false if there is no prototype. */
static bool plan_record(struct source *source, struct record_prototype *record, uint32_t room, bool *is_short)
{
    const struct vm_layout *layout = source->layout;
    record->shape = prototype_read_shape(source->reader, layout, source->prototype);
    vm_address name = read_field_ref(source, layout->prototype.chunk_name);
    if (object_type_of(source->reader, layout, source->prototype) != OBJECT_PROTOTYPE ||
        object_type_of(source->reader, layout, name) != OBJECT_STRING || room <= sizeof *record)
        return false;
    room -= (uint32_t)sizeof *record;

    /* The name's size does not depend on the prototype's, so that all of a chunk's functions agree on it. */
    record->chunk_name_length = string_length(source->reader, layout, name);
    uint32_t name_room = smaller(room > 2 * LONG_PATH ? room / 2 : room, PROTOTYPE_MAX_CHUNK_NAME);
    uint32_t name_size = smaller(record->chunk_name_length, name_room);
    *is_short = *is_short || !locate_parts(source, record, room - name_size);
    if (*is_short)
        memset(record->part_sizes, 0, sizeof record->part_sizes);
    record->is_large = read_field(source, layout->prototype.total_size) > LARGEST_NEVER_DEFERRED ||
                       record_size(record) > LARGEST_NEVER_DEFERRED;
    record->part_sizes[PART_CHUNK_NAME] = name_size;
    source->parts[PART_CHUNK_NAME] = string_text(layout, name);
    return true;
}

static bool fill_record(const struct source *source, const struct record_prototype *record,
                        struct record_prototype *out)
{
    *out = *record;
    out->twin = count_twins(source, &record->shape);
    return copy_parts(source, record, out->parts);
}

uint32_t encode_prototype(struct reader *reader, const struct vm_layout *layout, vm_address prototype,
                          struct record_prototype *out, uint32_t room)
{
    struct source source = {.reader = reader, .layout = layout, .prototype = prototype};
    struct record_prototype record = {0};
    bool is_short = false;
    return plan_record(&source, &record, room, &is_short) && fill_record(&source, &record, out)
               ? record_size(&record)
               : 0;
}

static enum definition_result send_form(struct sample_writer *writer, struct source *source,
                                        struct record_prototype record, bool *is_short)
{
    if (!plan_record(source, &record, smaller(ring_largest_payload(&writer->ring), LARGEST_RECORD), is_short))
        return DEFINITION_FAILED;
    send_directories(writer);
    struct record_prototype *out = ring_reserve(&writer->ring, record_size(&record));
    if (!out)
        return DEFINITION_RING_FULL;
    if (!fill_record(source, &record, out))
        return DEFINITION_FAILED;
    ring_commit(&writer->ring, RECORD_PROTOTYPE, record_size(&record));
    return DEFINITION_READY;
}

static uint64_t mix_object(const struct source *source, uint64_t hash, vm_address object)
{
    struct reader *reader = source->reader;
    const struct vm_layout *layout = source->layout;
    enum object_type type = object_type_of(reader, layout, object);
    if (type == OBJECT_STRING)
        return mix(hash, (uint64_t)string_length(reader, layout, object) << 32 |
                             read_u32(reader, member(object, layout->string.hash)));
    if (type == OBJECT_PROTOTYPE)
        return mix(hash, (uint64_t)read_u32(reader, member(object, layout->prototype.first_line)) << 32 |
                             read_u32(reader, member(object, layout->prototype.bytecode_count)));
    return hash;
}

/* Of all that a record has but the bytecode and the shape: another function may have taken the address. The
 * constants and the debug information follow the bytecode in one allocation. Returns 0 for a large one. */
static uint32_t hash_beside_code(const struct source *source, uint64_t chunk_hash)
{
    const struct vm_layout *layout = source->layout;
    uint32_t size = read_field(source, layout->prototype.total_size);
    uint32_t object_count = read_field(source, layout->prototype.object_count);
    uint64_t code_end =
        (uint64_t)layout->prototype.size + read_field(source, layout->prototype.bytecode_count) * UINT64_C(4);
    if (size > LARGEST_PATCHED || code_end > size || object_count > size)
        return 0;
    uint64_t hash =
        mix(mix(chunk_hash, code_end << 32 | size), read_field(source, layout->prototype.line_count));
    hash = mix_memory(source->reader, hash, source->prototype + code_end, (size - (uint32_t)code_end) & ~3U);
    hash = mix(hash, read_u32(source->reader, source->prototype + size - 4));
    vm_address constants = read_field_ref(source, layout->prototype.constants);
    for (uint32_t operand = 0; operand < object_count; operand++)
        hash =
            mix_object(source, hash, prototype_object_constant(source->reader, layout, constants, operand));
    return (uint32_t)hash | 1;
}

static enum definition_result send_bytecode(struct sample_writer *writer, const struct source *source,
                                            const struct prototype_request *request)
{
    struct prototype_shape shape = prototype_read_shape(source->reader, source->layout, source->prototype);
    uint64_t code_size = shape.bytecode_count * UINT64_C(4);
    if (code_size > LARGEST_PATCHED ||
        object_type_of(source->reader, source->layout, source->prototype) != OBJECT_PROTOTYPE)
        return DEFINITION_FAILED;
    uint32_t size = (uint32_t)(sizeof(struct record_bytecode) + code_size);
    struct record_bytecode *out = ring_reserve(&writer->ring, size);
    if (!out)
        return DEFINITION_RING_FULL;
    *out = (struct record_bytecode){.shape = shape,
                                    .closure = request->closure,
                                    .twin = count_twins(source, &shape),
                                    .slot = request->slot};
    if (!reader_copy(source->reader, member(source->prototype, source->layout->prototype.size), out->words,
                     code_size))
        return DEFINITION_FAILED;
    ring_commit(&writer->ring, RECORD_BYTECODE, size);
    return DEFINITION_READY;
}

enum definition_result send_prototype(struct sample_writer *writer, const struct vm_build *build,
                                      const struct prototype_request *request)
{
    struct source source = {
        .reader = &writer->walker->reader, .layout = build->layout, .prototype = request->prototype};
    struct slot *slot = &writer->prototypes[request->slot];
    uint32_t deferred = request->content | CONTENT_SHORT_FORM | CONTENT_DEFERRED;
    bool is_known = slot->address == request->prototype, was_deferred = is_known && slot->content == deferred;
    bool is_crowded = ring_used(&writer->ring) > writer->ring.capacity / 2;
    if (was_deferred && is_crowded && request->may_defer)
        return DEFINITION_READY;

    /* The short form must not replace what the recorder has whole. */
    bool is_deferred = is_crowded && request->may_defer && !is_known &&
                       read_field(&source, build->layout->prototype.total_size) > LARGEST_NEVER_DEFERRED;
    bool is_short = is_deferred;
    struct record_prototype record = {
        .closure = request->closure, .slot = request->slot, .vm_build = build->session_index};
    /* One that has been patched once is likely to be again, and only then is the hash worth its time. */
    uint32_t *sent_hash = &writer->hashes_beside_code[request->slot];
    uint32_t hash = is_known ? hash_beside_code(&source, request->chunk_hash) : 0;
    enum definition_result result = hash && hash == *sent_hash
                                        ? send_bytecode(writer, &source, request)
                                        : send_form(writer, &source, record, &is_short);
    if (result != DEFINITION_READY)
        return result;
    *sent_hash = is_short ? 0 : hash;
    slot->address = request->prototype;
    slot->content = is_deferred ? deferred : request->content | (is_short ? CONTENT_SHORT_FORM : 0U);
    return DEFINITION_READY;
}
