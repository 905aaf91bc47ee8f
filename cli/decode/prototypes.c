#include "cli/decode/prototypes.h"

#include "cli/decode/aborts.h"
#include "cli/decode/naming.h"

enum decode_result prototype_define(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_prototype *record = payload;
    if (size < sizeof *record || record->slot >= PROTOTYPE_SLOTS)
        return DECODE_DAMAGED;
    struct decoded_build *build = stream->decoder->builds[record->vm_build];
    struct prototype *prototype =
        build ? prototype_decode(record, size, &build->description.layout, &build->opcodes) : NULL;
    struct lua_function **slot = &stream->functions[record->slot];
    struct lua_function *old = *slot;
    stream->prototypes[record->slot] = prototype;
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
