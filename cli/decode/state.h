/* What the parts of the decoder share. It names their own state only by pointer, so it depends on none. */
#pragma once

#include "cli/capture/writer.h"
#include "cli/decode/result.h"
#include "contract/record_sample.h"
#include "contract/record_types.h"
#include "symbolize/lua/bytecode.h"
#include "symbolize/lua/directory_list.h"
#include "symbolize/native/module_set.h"

enum {
    DECODER_REMEMBERED_FRAMES = 256,
    DECODER_CACHED_STACKS = 8192,
    DECODER_CACHED_LOCATIONS = 8192
};

/* An id that is valid only in the capture that assigned it. */
struct written_id {
    capture_id id;
    uint32_t capture;
};

struct decoded_build {
    struct vm_description description;
    struct opcode_map opcodes;
    struct written_id written;
};

struct decoded_module {
    struct native_module *native; /* NULL in an empty slot */
    uint64_t bias, start, end;
    bool holds_vm;
    struct written_id written;
};

/* The result of decoding a sample's frames. */
struct decoded_stack {
    uint64_t key;
    capture_id stack;
    capture_id trace;
    uint32_t trace_position;
    uint16_t trace_slot;
    bool leaves_trace;
    bool in_ffi_call;
    bool in_own_handler; /* of LuaJIT's events */
};

/* The outermost frames of the stack that was decoded last. */
struct last_stack {
    uint64_t key;
    size_t count;
    struct remembered_frame {
        struct sample_frame frame;
        uint32_t closure;
        struct decoded_stack result; /* of a Lua frame: the stack up to it */
    } frames[DECODER_REMEMBERED_FRAMES];
};

struct cached_location {
    uint64_t key;
    capture_id id;
    uint32_t traits; /* enum native_trait */
};

struct decoder {
    struct capture_writer *writer;
    uint32_t capture;                    /* counts the writers */
    uint64_t last_version;               /* the counter that all versions come from */
    uint32_t cold_code_size;             /* in this capture */
    uint64_t weight, own_handler_weight; /* in this capture; the second is left out of it */
    struct decoded_build *builds[DECODER_MAX_VM_BUILDS];
    struct module_set modules;
    struct naming *naming;
    struct c_function *c_functions;
    struct decoded_vm *vms;
    struct process_heaps *heaps;
    struct decoder_stream *streams;
    struct last_stack last_stack;
    struct decoded_stack stacks[DECODER_CACHED_STACKS];
    struct cached_location locations[DECODER_CACHED_LOCATIONS];
};

struct decoder_stream {
    struct decoder *decoder;
    struct decoder_stream *prev, *next;
    struct target_access target;
    struct directory_list directories; /* the process's working directories */
    char *loads[LOAD_SLOTS];           /* the chunk names of the next sample's FRAME_LOADs */
    uint64_t version;                  /* unique among streams, new when a slot changes */
    capture_id process, thread;
    ARRAY(uint8_t) zones; /* the last RECORD_ZONES */
    struct {
        struct capture_sample sample;
        vm_address global;
        struct written_id written;
    } last_sample;
    struct decoded_module modules[MODULE_SLOTS];
    ARRAY(struct module_sighting) new_modules; /* that wait for the time of their sample */
    uint64_t module_definitions;
    struct lua_function *functions[PROTOTYPE_SLOTS];
    struct prototype *prototypes[PROTOTYPE_SLOTS]; /* those of the functions */
    struct decoded_trace *traces[TRACE_SLOTS];
};

static inline bool is_written(const struct decoder *decoder, struct written_id written)
{
    return written.capture == decoder->capture;
}

static inline struct written_id written_now(const struct decoder *decoder, capture_id id)
{
    return (struct written_id){id, decoder->capture};
}

static inline struct lua_function *function_in_slot(const struct decoder_stream *stream, uint16_t slot)
{
    return slot < PROTOTYPE_SLOTS ? stream->functions[slot] : NULL;
}

static inline void change_version(struct decoder_stream *stream)
{
    stream->version = ++stream->decoder->last_version;
}
