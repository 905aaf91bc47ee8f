/* Finds activations of the interpreter on the native stack, and leaves them. */
#pragma once

#include "inspect/arch/vm_frames.h"
#include "inspect/walk/walk.h"

enum {
    C_FRAME_SEARCH_DISTANCE = 32 * 1024
};

/* Returns the build whose interpreter holds `pc`, or NULL. */
const struct vm_build *build_of_interpreter(const struct target *target, vm_address pc);

/* Returns the rule for an instruction of that interpreter, or NULL if it has not been analysed. */
static inline const struct interpreter_rule *interpreter_rule_at(const struct vm_build *build, vm_address pc)
{
    const struct interpreter_map *map = atomic_load_explicit(&build->map, memory_order_acquire);
    vm_address offset = pc - atomic_load_explicit(&build->interpreter_start, memory_order_relaxed);
    return map && offset < VM_MAX_INTERPRETER_SIZE ? &map->rules[map->rule_at[offset]] : NULL;
}

/* Fills in the activation that has this C frame. Returns false if the frame refers to no Lua thread. */
bool activation_open(struct walk *walk, const struct vm_build *build, vm_address c_frame,
                     struct activation *out);

/* Whether its C frame is still in its coroutine's chain. An error unlinks it before the stack is unwound. */
bool activation_is_live(struct walk *walk, const struct activation *activation);

/* Searches the stack upward from the current frame, for when no unwind rule leads to the next activation. */
bool activation_search(struct walk *walk, struct activation *out);

/* Finds the activation of the running coroutine in the VM of the last walk, if it is not far up the stack.
 * That is much cheaper than a search, but only a guess. */
bool activation_recall(struct walk *walk, struct activation *out);

/* If an inner activation of the same coroutine has been walked, the base at which it ended. Else 0. */
vm_address activation_resumed_base(const struct walk *walk, const struct activation *activation);

/* Records the base of the frame below the activation's Lua frames, or 0 if walking them failed. */
void activation_close(struct walk *walk, const struct activation *activation, vm_address base);

/* Moves the walk to the C function that entered the VM. `flags` are as for c_frame_leave. */
void activation_unwind(struct walk *walk, const struct vm_build *build, vm_address c_frame, unsigned flags);

/* What activation_resumed_base returns after a failed walk. It is an unreadable address. */
enum {
    BASE_LOST = 1
};
