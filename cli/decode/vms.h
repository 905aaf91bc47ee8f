/* What the decoder knows of each VM, whichever thread runs it. */
#pragma once

#include <uthash.h>

#include "cli/decode/state.h"
#include "cli/support/key_table.h"
#include "contract/record_vm.h"

struct decoded_vm {
    uint64_t key;
    struct target_access target;
    vm_address global;
    struct decoded_build *build;
    struct written_id written;
    capture_id process;

    uint32_t instance;
    uint64_t usage_time;
    struct jit_usage usage; /* the most since the last flush */

    uint32_t trace_generation;
    struct key_table trace_marks; /* by number: what tells this generation's trace from another's */

    struct key_table penalties; /* by the address of a bytecode: why it last aborted */
    bool jit_is_off;
    uint64_t abort_version; /* new whenever these two change */
    UT_hash_handle hh;
};

/* NULL if there is no such build. Valid until the next record: the least recently used are forgotten. */
struct decoded_vm *vm_find(struct decoder_stream *stream, vm_address global, uint8_t build);
void vms_deinit(struct decoder *decoder);

capture_id vm_id(struct decoder_stream *stream, struct decoded_vm *vm);
capture_id vm_build_id(struct decoder *decoder, struct decoded_build *build);

enum decode_result vm_decode(struct decoder_stream *stream, const void *payload, size_t size);

/* Starts the VM's next generation of traces, and with `is_flush` writes why. */
void vm_end_generation(struct decoder_stream *stream, struct decoded_vm *vm, bool is_flush, uint64_t time);
