/* Tells whether a slot still holds the prototype at an address.
 * This runs for each Lua frame of each sample. */
#include "inspect/encode/content_hash.h"
#include "inspect/encode/prototype_record.h"
#include "inspect/luajit/object.h"

enum {
    CHECKED_CODE = 64,
    CHECKED_CODE_WITH_INTERPRETED_LOOP = 16 * 1024,
    CHECKED_NAME = 512
};

/* Neither the address nor LuaJIT's hash identifies a name: addresses are reused, and the hash covers only a
 * few bytes. */
static uint64_t hash_chunk_name(struct reader *reader, const struct vm_layout *layout, vm_address name)
{
    uint32_t length = string_length(reader, layout, name);
    vm_address text = string_text(layout, name);
    uint64_t hash = mix(name, (uint64_t)length << 32 | read_u32(reader, member(name, layout->string.hash)));
    if (length > CHECKED_NAME) {
        hash = mix_memory(reader, hash, text + length - CHECKED_NAME / 2, CHECKED_NAME / 2);
        length = CHECKED_NAME / 2;
    }
    /* The last word may include padding bytes, but they do not change while the string lives. */
    return mix_memory(reader, hash, text, (length + 3) & ~3U);
}

/* A prototype that the JIT has patched may get another hash. Its code is then sent again, which tells the
 * recorder what has been compiled or blacklisted. */
static uint32_t hash_content(struct sample_writer *writer, const struct vm_layout *layout,
                             vm_address prototype)
{
    struct reader *reader = &writer->walker->reader;
    vm_address name = prototype_chunk_name(reader, layout, prototype);
    struct checked_chunk *chunk = &writer->last_chunk;
    if (chunk->name != name || chunk->round != writer->round)
        *chunk = (struct checked_chunk){name, hash_chunk_name(reader, layout, name), writer->round};

    /* The flags are followed by the number of the newest root trace. */
    vm_address flags_at = member(prototype, layout->prototype.flags);
    uint64_t flags = read_u8(reader, flags_at) & PROTOTYPE_FLAGS;
    uint64_t trace = read_u16(reader, flags_at + 1);
    uint64_t count = read_u32(reader, member(prototype, layout->prototype.bytecode_count));
    uint64_t size = read_u32(reader, member(prototype, layout->prototype.total_size));
    uint64_t first_line = read_u32(reader, member(prototype, layout->prototype.first_line));
    uint64_t hash = mix(mix(chunk->hash, size << 32 | trace << 8 | flags), first_line << 32 | count);
    uint32_t limit =
        flags & PROTOTYPE_HAS_INTERPRETED_LOOP ? CHECKED_CODE_WITH_INTERPRETED_LOOP : CHECKED_CODE;
    hash = mix_memory(reader, hash, member(prototype, layout->prototype.size),
                      count < limit / 4 ? (uint32_t)count * 4 : limit);
    return (uint32_t)hash & ~(uint32_t)CONTENT_FLAGS;
}

__attribute__((cold, noinline)) static void position_to_line(struct reader *reader,
                                                             const struct vm_layout *layout,
                                                             vm_address prototype, struct sample_frame *frame)
{
    vm_address lines = read_ref(reader, layout, member(prototype, layout->prototype.line_info));
    uint32_t count = read_u32(reader, member(prototype, layout->prototype.bytecode_count));
    uint32_t width = prototype_line_width(read_u32(reader, member(prototype, layout->prototype.line_count)));
    uint32_t offset = 0;
    if (!lines || frame->position >= count ||
        (frame->position &&
         !reader_copy(reader, lines + (vm_address)(frame->position - 1) * width, &offset, width)))
        return;
    frame->position = read_u32(reader, member(prototype, layout->prototype.first_line)) + offset;
    frame->flags |= FRAME_POSITION_IS_LINE;
}

enum definition_result check_prototype(struct sample_writer *writer, const struct vm_build *build,
                                       vm_address prototype, vm_address closure, struct sample_frame *frame)
{
    struct reader *reader = &writer->walker->reader;
    uint16_t index = slot_table_find(writer->prototypes, PROTOTYPE_SLOTS, prototype, writer->round);
    if (!prototype || index == NO_SLOT)
        return DEFINITION_FAILED;
    struct slot *slot = &writer->prototypes[index];
    if (slot->address != prototype || slot->round != writer->round) {
        uint32_t content = hash_content(writer, build->layout, prototype) | CONTENT_DEFINED;
        if (slot->address != prototype || (slot->content & ~(uint32_t)CONTENT_SHORT_FORM) != content) {
            /* A trace's functions come with no position, and are of no use to it in the short form. */
            struct prototype_request request = {
                prototype, closure, writer->last_chunk.hash,
                content,   index,   .may_defer = frame->position != POSITION_UNKNOWN};
            enum definition_result result = send_prototype(writer, build, &request);
            if (result != DEFINITION_READY)
                return result;
        }
        slot->round = writer->round;
    }
    frame->slot = index;
    if (slot->content & CONTENT_SHORT_FORM)
        position_to_line(reader, build->layout, prototype, frame);
    return DEFINITION_READY;
}
