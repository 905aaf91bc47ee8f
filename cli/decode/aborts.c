#include "cli/decode/aborts.h"

#include <stdio.h>

#include "cli/decode/abort_reason.h"
#include "cli/decode/locations.h"
#include "cli/decode/lua_frames.h"
#include "contract/record_abort.h"
#include "symbolize/lua/hot_spots.h"

enum {
    MAX_PENALTIES = 16384,
    /* In decoded_vm.penalties. A penalty is used once: another function may reuse its address. */
    PENALTY_USED = 1,
    PENALTY_FIRST_ERROR,
    NO_ERROR = VM_MAX_TRACE_ERRORS
};

struct spot_review {
    struct hot_spot spot;
    uint32_t error;
    uint64_t written_errors; /* a bit for each, so that alternating errors are written only once */
    uint32_t written_flags;
};

struct loop_reviews {
    vm_address global;
    uint64_t version;
    uint32_t capture;
    size_t count;
    struct spot_review items[];
};

enum decode_result penalties_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_penalties *record = payload;
    struct decoded_vm *vm = size >= sizeof *record ? vm_find(stream, record->global, record->vm_build) : NULL;
    if (!vm)
        return DECODE_DAMAGED;
    for (size_t i = 0; i < (size - sizeof *record) / sizeof *record->entries; i++) {
        if (vm->penalties.count >= MAX_PENALTIES)
            key_table_deinit(&vm->penalties);
        if (record->entries[i].error < VM_MAX_TRACE_ERRORS)
            *key_table_at(&vm->penalties, record->entries[i].pc) =
                PENALTY_FIRST_ERROR + record->entries[i].error;
    }
    vm->jit_is_off = record->jit_is_off;
    vm->abort_version = ++stream->decoder->last_version;
    return DECODE_DONE;
}

/* Keeps what is known of the places that the function had before. */
static void find_spots(struct lua_function *function, vm_address global)
{
    size_t count;
    struct hot_spot *spots = find_hot_spots(function->prototype, &count);
    struct loop_reviews *old = function->reviews;
    struct loop_reviews *reviews = allocate(1, sizeof *reviews + count * sizeof *reviews->items);
    *reviews = (struct loop_reviews){.global = global, .capture = old ? old->capture : 0, .count = count};
    for (size_t i = 0, before = 0; i < count; i++) {
        while (old && before < old->count && old->items[before].spot.position < spots[i].position)
            before++;
        bool is_known = old && before < old->count && old->items[before].spot.position == spots[i].position;
        reviews->items[i] = is_known ? old->items[before] : (struct spot_review){.error = NO_ERROR};
        reviews->items[i].spot = spots[i];
    }
    free(spots);
    free(old);
    function->reviews = reviews;
}

static void take_penalty(struct decoded_vm *vm, const struct prototype *prototype, uint32_t position,
                         struct spot_review *review)
{
    vm_address pc = prototype->bytecode_address + position * sizeof(uint32_t);
    uint32_t penalty = key_table_get(&vm->penalties, pc);
    if (penalty < PENALTY_FIRST_ERROR)
        return;
    *key_table_at(&vm->penalties, pc) = PENALTY_USED;
    uint32_t error = penalty - PENALTY_FIRST_ERROR;
    if (review->error == NO_ERROR || !error_is_bad_luck(vm, error))
        review->error = error;
}

static uint32_t flags_of(const struct decoded_vm *vm, const struct prototype *prototype,
                         const struct hot_spot *spot)
{
    if (spot->status == HOT_SPOT_COMPILED)
        return CAPTURE_ABORT_COMPILED;
    if (vm->jit_is_off || prototype->shape.flags & PROTOTYPE_JIT_OFF)
        return CAPTURE_ABORT_JIT_OFF;
    return spot->status == HOT_SPOT_GIVEN_UP ? CAPTURE_ABORT_BLACKLISTED : 0;
}

static struct capture_abort record_of(struct decoder_stream *stream, struct decoded_vm *vm,
                                      struct lua_function *function, const struct hot_spot *spot)
{
    return (struct capture_abort){.vm = vm_id(stream, vm),
                                  .start = lua_location(stream, vm, function, spot->position, 0),
                                  .flags = spot->position ? 0 : CAPTURE_ABORT_FUNCTION,
                                  .first_position = spot->first,
                                  .last_position = spot->last};
}

static const char *jit_off_reason(const struct decoded_vm *vm, const struct prototype *prototype)
{
    if (!vm->build->description.layout.has_jit)
        return "JIT compilation disabled in this build of LuaJIT";
    return prototype->shape.flags & PROTOTYPE_JIT_OFF ? CAPTURE_REASON_FUNCTION_JIT_OFF
                                                      : "JIT compilation disabled for the whole VM";
}

/* The penalty cache keeps the error's code alone, so its detail and its place are inferred. */
static void write_review(struct decoder_stream *stream, struct decoded_vm *vm, struct lua_function *function,
                         const struct spot_review *review)
{
    const struct prototype *prototype = function->prototype;
    const struct hot_spot *spot = &review->spot;
    struct capture_abort record = record_of(stream, vm, function, spot);
    record.flags |= review->written_flags;
    bool is_bytecode = review->error != NO_ERROR && error_is_about_bytecode(vm, review->error);
    uint32_t obstacle = is_bytecode || review->error == NO_ERROR ? hot_spot_obstacle(prototype, spot) : 0;
    /* A build that compiles ITERN has turned it into ITERC before it gives a loop up. */
    if (!obstacle && is_bytecode && spot->has_iterator && spot->status == HOT_SPOT_GIVEN_UP &&
        prototype->code[spot->position - 1].opcode == OP_ITERN)
        obstacle = spot->position - 1;

    struct abort_reason reason = {""};
    if (record.flags & CAPTURE_ABORT_JIT_OFF) {
        snprintf(reason.text, sizeof reason.text, "%s", jit_off_reason(vm, prototype));
    } else if (obstacle) {
        reason = abort_reason(vm, bytecode_error(vm), opcode_name(prototype->code[obstacle].opcode));
        record.stop = lua_location(stream, vm, function, obstacle, 0);
        record.flags |= CAPTURE_ABORT_INFERRED;
    } else if (review->error != NO_ERROR) {
        reason = abort_reason(vm, review->error, "?");
    }
    record.reason = reason.text;
    capture_write(stream->decoder->writer, &record);
}

static void review_spot(struct decoder_stream *stream, struct decoded_vm *vm, struct lua_function *function,
                        struct spot_review *review)
{
    const struct hot_spot *spot = &review->spot;
    if (spot->has_iterator)
        take_penalty(vm, function->prototype, spot->position - 1, review);
    take_penalty(vm, function->prototype, spot->position, review);
    uint32_t flags = flags_of(vm, function->prototype, spot);
    if (flags == CAPTURE_ABORT_COMPILED)
        review->error = NO_ERROR;
    uint64_t error_bit = review->error == NO_ERROR ? 0 : UINT64_C(1) << review->error;
    if (!flags && !error_bit)
        return;
    if (flags != review->written_flags || error_bit & ~review->written_errors) {
        review->written_flags = flags;
        review->written_errors |= error_bit;
        write_review(stream, vm, function, review);
    }
}

static void review_function(struct decoder_stream *stream, struct decoded_vm *vm,
                            struct lua_function *function)
{
    if (!function->reviews)
        find_spots(function, vm->global);
    struct loop_reviews *reviews = function->reviews;
    bool is_new_capture = reviews->capture != stream->decoder->capture;
    if ((reviews->version == vm->abort_version && !is_new_capture) || function->is_builtin)
        return;
    reviews->version = vm->abort_version;
    reviews->capture = stream->decoder->capture;
    for (size_t i = 0; i < reviews->count; i++) {
        if (is_new_capture)
            reviews->items[i].written_errors = reviews->items[i].written_flags = 0;
        review_spot(stream, vm, function, &reviews->items[i]);
    }
}

void aborts_review_frames(struct decoder_stream *stream, struct decoded_vm *vm,
                          const struct sample_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct lua_function *function =
            frames[i].kind == FRAME_LUA ? function_in_slot(stream, frames[i].slot) : NULL;
        if (function)
            review_function(stream, vm, function);
    }
}

void aborts_review_again(struct decoder_stream *stream, struct lua_function *function)
{
    if (!function->reviews)
        return;
    find_spots(function, function->reviews->global);
    struct decoded_vm *vm = vm_find(stream, function->reviews->global, function->prototype->vm_build);
    if (vm && stream->decoder->writer)
        review_function(stream, vm, function);
}

/* The innermost loop around `position`, or else the function. */
static struct hot_spot spot_around(const struct loop_reviews *reviews, uint32_t position)
{
    struct hot_spot best = {.last = CAPTURE_POSITION_UNKNOWN};
    for (size_t i = 0; i < reviews->count; i++) {
        struct hot_spot spot = reviews->items[i].spot;
        if (spot.first <= position && position <= spot.last &&
            spot.last - spot.first < best.last - best.first)
            best = spot;
    }
    return best;
}

static struct abort_reason reason_of_event(const struct decoded_vm *vm, const struct record_abort *event)
{
    char number[16];
    snprintf(number, sizeof number, "%u", event->detail);
    const char *detail = event->detail_kind == ABORT_DETAIL_NUMBER ? number : "?";
    if (event->detail_kind == ABORT_DETAIL_BUILTIN && *builtin_name(vm, event->detail))
        detail = builtin_name(vm, event->detail);
    else if (detail == number && error_is_about_bytecode(vm, event->error) && event->detail < VM_MAX_OPCODES)
        detail = vm->build->description.opcode_names[event->detail];
    return abort_reason(vm, event->error, detail);
}

enum decode_result abort_decode(struct decoder_stream *stream, const void *payload, size_t size)
{
    const struct record_abort *event = payload;
    struct lua_function *function =
        size >= sizeof *event ? function_in_slot(stream, event->start_slot) : NULL;
    struct decoded_vm *vm = function ? vm_find(stream, event->global, event->vm_build) : NULL;
    if (!vm || !stream->decoder->writer)
        return vm ? DECODE_DONE : DECODE_DAMAGED;
    review_function(stream, vm, function);
    struct hot_spot spot = spot_around(function->reviews, event->start_position);
    struct abort_reason reason = reason_of_event(vm, event);
    struct lua_function *stop = function_in_slot(stream, event->stop_slot);
    struct capture_abort record = record_of(stream, vm, function, &spot);
    record.time = event->time;
    record.stop = stop ? lua_location(stream, vm, stop, event->stop_position, 0) : 0;
    record.reason = reason.text;
    record.flags |= CAPTURE_ABORT_EXACT;
    record.count = 1;
    record.parent_number = event->parent;
    record.parent_exit = event->exit == UINT16_MAX ? CAPTURE_POSITION_UNKNOWN : event->exit;
    capture_write(stream->decoder->writer, &record);
    return DECODE_DONE;
}
