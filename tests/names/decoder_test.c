/* The decoder between a ring and a capture. */
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "cli/capture/writer.h"
#include "cli/decode/decoder.h"
#include "cli/decode/state.h"
#include "cli/profile/profile.h"
#include "inspect/encode/prototype_record.h"
#include "symbolize/process/process_access.h"
#include "tests/names/live_vm.h"

struct recording {
    struct live_vm *vm;
    struct decoder *decoder;
    struct decoder_stream *stream;
    struct capture_writer *writer;
    int descriptor;
};

static void start_capture(struct recording *recording)
{
    recording->descriptor = memfd_create("capture", 0);
    recording->writer =
        capture_writer_open(recording->descriptor, &(struct capture_header){.frequency_hz = 999}, 0);
    decoder_set_writer(recording->decoder, recording->writer);
}

static struct recording start_recording(struct live_vm *vm)
{
    struct recording recording = {.vm = vm, .decoder = decoder_create()};
    decoder_add_vm_build(recording.decoder, 0, vm->description);
    recording.stream = decoder_stream_open(recording.decoder, process_access(getpid()));
    start_capture(&recording);
    return recording;
}

/* Ends the capture and counts its Lua functions, which must have this label unless it is NULL. */
static size_t end_and_count(struct recording *recording, const char *label)
{
    decoder_set_writer(recording->decoder, NULL);
    assert_int_equal(capture_writer_close(recording->writer, 1), 0);
    struct profile profile;
    assert_int_equal(profile_load_descriptor(&profile, &(struct selection){0}, recording->descriptor), 0);
    size_t functions = 0;
    for (size_t i = 0; i < profile.frames.count; i++) {
        if (profile.frames.items[i].kind == CAPTURE_FUNCTION_LUA) {
            if (label)
                assert_string_equal(profile.frames.items[i].label, label);
            functions++;
        }
    }
    profile_deinit(&profile);
    close(recording->descriptor);
    return functions;
}

/* The capture's only Lua function must have this label. NULL checks nothing. */
static void end_capture(struct recording *recording, const char *label)
{
    size_t functions = end_and_count(recording, label);
    if (label)
        assert_int_equal(functions, 1);
}

static void end_recording(struct recording *recording, const char *label)
{
    end_capture(recording, label);
    decoder_stream_close(recording->stream);
    decoder_destroy(recording->decoder);
}

static uint16_t define(struct recording *recording, vm_address prototype)
{
    struct live_vm *vm = recording->vm;
    struct sample_frame frame = {0};
    struct record_header header = {0};
    assert_int_equal(live_vm_define(vm, prototype, &frame), DEFINITION_READY);
    while (ring_read(&vm->writer.ring, &header, vm->payload) == RING_RECORD)
        assert_int_equal(decoder_decode(recording->stream, 0, 0, header.type, vm->payload, header.size),
                         DECODE_DONE);
    return frame.slot;
}

static void sample(struct recording *recording, uint16_t slot)
{
    struct record_sample *record = recording->vm->payload;
    *record =
        (struct record_sample){.facts.weight = 1, .vm = recording->vm->global, .state = VM_STATE_INTERPRETER};
    record->frames[0] = (struct sample_frame){.kind = FRAME_LUA, .slot = slot, .position = 1};
    assert_int_equal(decoder_decode(recording->stream, 0, 0, RECORD_SAMPLE, record,
                                    sizeof *record + sizeof *record->frames),
                     DECODE_DONE);
}

static void a_parent_seen_later_renames_its_child_in_this_capture_and_the_next(void **state)
{
    struct recording recording = start_recording(*state);
    live_vm_load(recording.vm, "local function child() end\nreturn child", "=gone");
    vm_address parent = live_vm_top_prototype(recording.vm);
    lua_pushvalue(recording.vm->lua, -1);
    lua_call(recording.vm->lua, 0, 1);
    uint16_t slot = define(&recording, live_vm_top_prototype(recording.vm));
    sample(&recording, slot);
    define(&recording, parent);
    end_capture(&recording, "child (gone:1)");
    start_capture(&recording);
    sample(&recording, slot);
    end_recording(&recording, "child (gone:1)");
}

static void the_same_code_loaded_twice_is_one_function(void **state)
{
    struct recording recording = start_recording(*state);
    for (int i = 0; i < 2; i++) {
        live_vm_load(recording.vm, "return 1", "=twice");
        sample(&recording, define(&recording, live_vm_top_prototype(recording.vm)));
    }
    end_recording(&recording, "<main> (twice:0)");
}

static vm_address load_large(struct recording *recording, const char *line)
{
    char *source = format_text("return loadstring(('%s\\n'):rep(1000), '=large')", line);
    live_vm_run(recording->vm, source);
    free(source);
    return live_vm_top_prototype(recording->vm);
}

static void sample_in_crowded_ring(struct recording *recording, vm_address prototype)
{
    struct live_vm *vm = recording->vm;
    /* Padding, which leaves room for a name but not for the code. */
    struct ring *ring = &vm->writer.ring;
    vm->cursors.written = vm->cursors.consumed = 0;
    ring_commit(ring, RING_PADDING, ring->capacity - 2048);
    struct sample_frame frame = {.position = 4};
    for (int i = 0; i < 100; i++, frame = (struct sample_frame){.position = 4}) {
        assert_int_equal(live_vm_define(vm, prototype, &frame), DEFINITION_READY);
        assert_int_equal(frame.flags, FRAME_POSITION_IS_LINE);
        assert_int_equal(frame.position, 2);
    }
    struct record_header header = {0};
    assert_int_equal(ring_read(ring, &header, vm->payload), RING_RECORD);
    assert_int_equal(decoder_decode(recording->stream, 0, 0, header.type, vm->payload, header.size),
                     DECODE_DONE);
    sample(recording, ((struct record_prototype *)vm->payload)->slot);
}

static void go_on_in_another_worker(struct recording *recording)
{
    decoder_stream_close(recording->stream);
    recording->stream = decoder_stream_open(recording->decoder, process_access(getpid()));
    sample_writer_forget(&recording->vm->writer);
}

static void a_large_function_waits_for_room_in_the_ring_and_stays_one_function(void **state)
{
    struct recording recording = start_recording(*state);
    vm_address prototype = load_large(&recording, "x = y + 1");
    sample_in_crowded_ring(&recording, prototype);
    sample(&recording, define(&recording, prototype));
    struct sample_frame frame = {.position = 4};
    assert_int_equal(live_vm_define(recording.vm, prototype, &frame), DEFINITION_READY);
    assert_int_equal(frame.flags, 0);
    end_recording(&recording, "<main> (large:0)");
}

static void a_function_deferred_in_one_worker_and_whole_in_another_is_one_function(void **state)
{
    for (int crowded = 0; crowded < 3; crowded++) {
        struct recording recording = start_recording(*state);
        vm_address prototype = load_large(&recording, "x = y + 1");
        for (int worker = 0; worker < 3; worker++) {
            go_on_in_another_worker(&recording);
            if (worker == crowded)
                sample_in_crowded_ring(&recording, prototype);
            else
                sample(&recording, define(&recording, prototype));
        }
        end_recording(&recording, "<main> (large:0)");
    }
}

static void deferred_functions_of_one_shape_stay_apart_once_they_are_whole(void **state)
{
    struct recording recording = start_recording(*state);
    static const char *const lines[] = {"x = y + 1", "x = y + 2"};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        vm_address prototype = load_large(&recording, lines[i]);
        sample_in_crowded_ring(&recording, prototype);
        sample(&recording, define(&recording, prototype));
    }
    assert_int_equal(end_and_count(&recording, NULL), 2);
    decoder_stream_close(recording.stream);
    decoder_destroy(recording.decoder);
}

/* Defines the function on top of the stack, and holds what the recorder then has to a whole record of it.
 * Returns the type of the record that was sent. */
static uint32_t define_and_compare(struct recording *recording)
{
    struct live_vm *vm = recording->vm;
    vm_address address = live_vm_top_prototype(vm);
    struct sample_frame frame = {0};
    struct record_header header = {0};
    assert_int_equal(live_vm_define(vm, address, &frame), DEFINITION_READY);
    assert_int_equal(ring_read(&vm->writer.ring, &header, vm->payload), RING_RECORD);
    assert_int_equal(decoder_decode(recording->stream, 0, 0, header.type, vm->payload, header.size),
                     DECODE_DONE);
    sample(recording, frame.slot);

    uint32_t size = encode_prototype(&vm->walker.reader, vm->build.layout, address, vm->payload, 4096);
    struct prototype *whole = prototype_decode(vm->payload, size, vm->build.layout, &vm->opcodes);
    const struct prototype *kept = recording->stream->prototypes[frame.slot];
    assert_int_equal(kept->identity, whole->identity);
    assert_memory_equal(&kept->shape, &whole->shape, sizeof whole->shape);
    assert_memory_equal(kept->words, whole->words, whole->shape.bytecode_count * sizeof *whole->words);
    prototype_release(whole);
    return header.type;
}

static void a_function_that_is_patched_again_sends_only_its_bytecode(void **state)
{
    struct recording recording = start_recording(*state);
    struct live_vm *vm = recording.vm;
    live_vm_run(
        vm, "hot = loadstring('local n = 0 for i = 1, 1000 do n = n + #_VERSION end', '=hot') return hot");
    assert_int_equal(define_and_compare(&recording), RECORD_PROTOTYPE);
    for (int turn = 0; turn < 6; turn++) {
        live_vm_run(vm, turn % 2 ? "jit.flush() return hot" : "jit.on() hot() return hot");
        assert_int_equal(define_and_compare(&recording), turn ? RECORD_BYTECODE : RECORD_PROTOTYPE);
    }
    end_recording(&recording, "<main> (hot:0)");
}

static void other_constants_at_the_same_address_are_not_taken_for_a_patch(void **state)
{
    struct recording recording = start_recording(*state);
    struct live_vm *vm = recording.vm;
    vm_address last = 0;
    int reuses = 0;
    for (int i = 100; i < 300; i++) {
        char source[64];
        snprintf(source, sizeof source, "local n = %d return n, field_%d", i, i / 4 + 100);
        live_vm_load(vm, source, "=template");
        reuses += live_vm_top_prototype(vm) == last;
        last = live_vm_top_prototype(vm);
        define_and_compare(&recording);
        lua_pop(vm->lua, 1);
        lua_gc(vm->lua, LUA_GCCOLLECT, 0);
    }
    assert_in_range(reuses, 20, 200);
    end_recording(&recording, NULL);
}

static void a_name_from_one_workers_heap_serves_the_next_worker(void **state)
{
    struct recording recording = start_recording(*state);
    live_vm_run(recording.vm, "held = loadstring('return function()\\nend', '=gone')() return held");
    vm_address prototype = live_vm_top_prototype(recording.vm);
    sample(&recording, define(&recording, prototype));
    decoder_finish_names(recording.decoder);
    end_capture(&recording, "held (gone:1)");
    start_capture(&recording);
    go_on_in_another_worker(&recording);
    sample(&recording, define(&recording, prototype));
    end_recording(&recording, "held (gone:1)");
}

static void a_damaged_definition_harms_no_later_one(void **state)
{
    struct recording recording = start_recording(*state);
    struct live_vm *vm = recording.vm;
    const char *source = "local M = {a = {}} function M.a.b(x) end for k in pairs(M) do while k do M[k] = "
                         "function() return k end end end";
    live_vm_load(vm, source, source);
    vm_address prototype = live_vm_top_prototype(vm);
    struct record_header header = {0};
    live_vm_define(vm, prototype, &(struct sample_frame){0});
    assert_int_equal(ring_read(&vm->writer.ring, &header, vm->payload), RING_RECORD);
    uint8_t *whole = copy_bytes(vm->payload, header.size);
    uint64_t random = 1;
    int refused = 0;
    for (int i = 0; i < 5000; i++) {
        size_t size = i % 8 ? header.size : next_random(&random) % (header.size + 1);
        uint8_t *bytes = copy_bytes(whole, size);
        for (int change = 0; size && change < 4; change++)
            bytes[next_random(&random) % size] = (uint8_t)next_random(&random);
        refused += decoder_decode(recording.stream, 0, 0, RECORD_PROTOTYPE, bytes, size) == DECODE_DAMAGED;
        free(bytes);
        sample(&recording, ((struct record_prototype *)whole)->slot);
    }
    free(whole);
    assert_in_range(refused, 500, 4500);
    end_capture(&recording, NULL);
    start_capture(&recording);
    live_vm_load(vm, "return 1", "=sound");
    sample(&recording, define(&recording, live_vm_top_prototype(vm)));
    end_recording(&recording, "<main> (sound:0)");
}

static size_t memory_after_chunks(struct recording *recording, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        char name[32];
        snprintf(name, sizeof name, "=chunk %d", i);
        live_vm_load(recording->vm, "local function a() end local function b() end return function() end",
                     name);
        sample(recording, define(recording, live_vm_top_prototype(recording->vm)));
        lua_call(recording->vm->lua, 0, 1);
        sample(recording, define(recording, live_vm_top_prototype(recording->vm)));
        lua_pop(recording->vm->lua, 1);
    }
    /* The writer has a bound of its own. */
    end_capture(recording, NULL);
    size_t used = mallinfo2().uordblks;
    start_capture(recording);
    return used;
}

static void memory_stays_flat_while_code_is_loaded_without_end(void **state)
{
    struct recording recording = start_recording(*state);
    size_t early = memory_after_chunks(&recording, 0, 10000);
    size_t late = memory_after_chunks(&recording, 10000, 20000);
    assert_true(late <= early + early / 4);
    end_recording(&recording, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_VM_TEST(a_parent_seen_later_renames_its_child_in_this_capture_and_the_next),
        LIVE_VM_TEST(the_same_code_loaded_twice_is_one_function),
        LIVE_VM_TEST(a_large_function_waits_for_room_in_the_ring_and_stays_one_function),
        LIVE_VM_TEST(a_function_deferred_in_one_worker_and_whole_in_another_is_one_function),
        LIVE_VM_TEST(deferred_functions_of_one_shape_stay_apart_once_they_are_whole),
        LIVE_VM_TEST(a_function_that_is_patched_again_sends_only_its_bytecode),
        LIVE_VM_TEST(other_constants_at_the_same_address_are_not_taken_for_a_patch),
        LIVE_VM_TEST(a_name_from_one_workers_heap_serves_the_next_worker),
        LIVE_VM_TEST(a_damaged_definition_harms_no_later_one),
        LIVE_VM_TEST(memory_stays_flat_while_code_is_loaded_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
