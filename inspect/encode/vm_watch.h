/* Tells the recorder when a VM is a new one, and when its traces are flushed. Async-signal-safe. */
#pragma once

#include "contract/record_vm.h"
#include "inspect/walk/stack.h"

struct sample_writer;

/* What has been sent to this ring. All zero means nothing. */
struct vm_watch {
    struct record_vm sent;
    uint64_t last_look, last_growth;
};

/* Sends a RECORD_VM for the stack's VM if it has changed. */
void watch_vm(struct sample_writer *writer, const struct stack *stack, uint64_t time);
