#include "inspect/encode/frame_details.h"

/* Byte by byte, as the text may end just before an unreadable page. */
static uint32_t copy_name(struct reader *reader, vm_address name, char out[static LOAD_MAX_NAME])
{
    uint32_t size = 0;
    while (size < LOAD_MAX_NAME && (out[size] = (char)read_u8(reader, name + size)))
        size++;
    return size;
}

enum definition_result define_load(struct sample_writer *writer, vm_address name, uint32_t *count,
                                   struct sample_frame *frame)
{
    if (*count == LOAD_SLOTS)
        return DEFINITION_FAILED;
    struct record_load *record = ring_reserve(&writer->ring, sizeof *record + LOAD_MAX_NAME);
    if (!record)
        return DEFINITION_RING_FULL;
    uint32_t size = copy_name(&writer->walker->reader, name, record->name);
    frame->slot = record->slot = (uint16_t)(*count)++;
    frame->position = size;
    for (uint32_t i = 0; i < size; i++)
        frame->position = (frame->position ^ (uint8_t)record->name[i]) * UINT32_C(0x01000193);
    ring_commit(&writer->ring, RECORD_LOAD, (uint32_t)sizeof *record + size);
    return DEFINITION_READY;
}

uint32_t append_closures(struct sample_writer *writer, const struct stack *stack)
{
    uint32_t count = stack->count;
    for (uint32_t i = 0; i < stack->count && count < STACK_MAX_FRAMES; i++) {
        if (stack->frames[i].kind == FRAME_C_FUNCTION && stack->frames[i].position)
            writer->frames[count++] = (struct sample_frame){
                .kind = FRAME_CLOSURE, .slot = (uint16_t)i, .position = stack->frames[i].position};
    }
    return count;
}
