/* A "look" is one snapshot of the heaps of a process, live or in a core. This turns its memory into paths. */
#pragma once

#include "inspect/arch/registers.h"
#include "symbolize/heap/heap_paths.h"
#include "symbolize/target/remote_target.h"
#include "symbolize/vm/vm_search.h"

struct seen_vm {
    vm_address global;
    const struct vm_description *description;
    struct heap_paths paths;
};

typedef ARRAY(uint64_t) word_list;

/* Initialise it to zero. */
struct look {
    pid_t pid;
    char *command;
    ARRAY(struct seen_vm) vms;
    word_list registers, stack_words; /* of all threads */
    ARRAY(char *) warnings;
    uint64_t private_bytes, shared_bytes, copied_bytes, held_nanoseconds; /* as in struct capture_heap */
};

void look_deinit(struct look *look);

/* Drops the VMs and the threads' words, for another try. */
void look_restart(struct look *look);

/* Notes a thread's registers, and the top of its stack as `reader` has it now. */
void look_add_thread(struct look *look, struct reader *reader, const struct registers *registers);

/* Completes what is known of their builds, and leaves out the VMs whose heap cannot be read. Returns
 * NULL if any is left, or else an error message, which the caller frees. `subject` is "process 123" or
 * a core's path. */
char *keep_readable_vms(struct remote_target *remote, found_vm_list *vms, const char *subject);

/* Analyses those of `vms` that are open in `reader`. */
void look_at_vms(struct look *look, const struct remote_target *remote, const found_vm_list *vms,
                 struct reader *reader, uint64_t readable_size, struct heap_sources *sources);

/* Whether every heap was read whole, and adds up to its collector's count. */
bool look_is_sound(const struct look *look);
