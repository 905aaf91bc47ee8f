/* The references on a coroutine's stack, each with the frame that it lies in. */
#pragma once

#include "symbolize/heap/references.h"

void visit_stack(struct vm_heap *heap, vm_address thread, struct reference_visitor visitor);
