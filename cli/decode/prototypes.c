#include "cli/decode/prototypes.h"

#include "cli/decode/aborts.h"
#include "cli/decode/naming.h"

/* Takes over `prototype`, which is NULL for a damaged record. */
static enum decode_result fill_slot(struct decoder_stream *stream, uint16_t index,
                                    struct prototype *prototype)
{
    struct lua_function **slot = &stream->functions[index];
    struct lua_function *old = *slot;
    stream->prototypes[index] = prototype;
    if (prototype && old && old->prototype->shape.address == prototype->shape.address &&
        old->prototype->identity == prototype->identity) {
        prototype->closure = prototype->closure ? prototype->closure : old->prototype->closure;
        prototype_release(old->prototype);
        old->prototype = prototype;
        aborts_review_again(stream, old);
        return DECODE_DONE;
    }
    /* A damaged definition empties the slot too: its samples must not take the old name. */
    lua_function_release(old);
    *slot = NULL;
    change_version(stream);
    if (!prototype)
        return DECODE_DAMAGED;
    *slot = allocate(1, sizeof **slot);
    **slot = (struct lua_function){
        .prototype = prototype, .variant = prototype->identity + prototype->twin, .references = 1};
    naming_learn_children(stream->decoder, prototype);
    return DECODE_DONE;
}

enum decode_result prototype_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_prototype *record = payload;
    if (size < sizeof *record || record->slot >= PROTOTYPE_SLOTS)
        return DECODE_DAMAGED;
    const struct decoded_build *build = stream->decoder->builds[record->vm_build];
    return fill_slot(stream, record->slot,
                     build ? prototype_decode(record, size, &build->description.layout, &build->opcodes)
                           : NULL);
}

enum decode_result bytecode_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_bytecode *record = payload;
    if (size < sizeof *record || record->slot >= PROTOTYPE_SLOTS || !stream->prototypes[record->slot])
        return DECODE_DAMAGED;
    const struct prototype *earlier = stream->prototypes[record->slot];
    const struct decoded_build *build = stream->decoder->builds[earlier->vm_build];
    return fill_slot(stream, record->slot,
                     prototype_patch(earlier, record, size, &build->description.layout, &build->opcodes));
}
