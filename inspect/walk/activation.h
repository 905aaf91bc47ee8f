/* Finds activations of the interpreter on the native stack, and leaves them. */
#pragma once

#include "inspect/walk/walk.h"

enum {
    C_FRAME_ALIGNMENT = 16,
    C_FRAME_SEARCH_DISTANCE = 32 * 1024
};

/* Returns the build whose interpreter holds `pc`, or NULL. */
const struct vm_build *build_of_interpreter(const struct target *target, vm_address pc);

/* Fills in the activation that has this C frame. Returns false if that names no Lua thread. */
bool activation_open(struct walk *walk, const struct vm_build *build, vm_address c_frame,
                     struct activation *out);

/* Whether its thread still counts it. An error drops it while its native frame is still there. */
bool activation_is_live(struct walk *walk, const struct activation *activation);

/* Searches the stack upward from the frame at hand, for when no unwind rule leads to the next activation. */
bool activation_search(struct walk *walk, struct activation *out);

/* Where an activation further in has left off on the same thread, or 0. */
vm_address activation_resumed_base(const struct walk *walk, const struct activation *activation);

/* Notes the base of the frame below the activation's own, which is 0 if their walk failed. */
void activation_close(struct walk *walk, const struct activation *activation, vm_address base);

/* Moves the walk to the C function that entered the VM. Of the registers that the interpreter saves,
 * those below the stack pointer are not saved yet, or are restored already. */
void activation_unwind(struct walk *walk, const struct vm_build *build, vm_address c_frame);

/* What activation_resumed_base gives after a failed walk: nothing can be read there. */
enum {
    BASE_LOST = 1
};
