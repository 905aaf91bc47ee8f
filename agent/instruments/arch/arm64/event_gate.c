#include "agent/instruments/event_gate.h"

#include "inspect/memory/target.h"

enum {
    GATE_SIZE = 64
};

__attribute__((used, visibility("hidden"))) struct gate_data event_gate_data[TARGET_MAX_VM_BUILDS];
__attribute__((visibility("hidden"))) extern const uint8_t event_gates[][GATE_SIZE];

_Static_assert(TARGET_MAX_VM_BUILDS == 4 && sizeof(struct gate_data) == 16, "the gates count on these");

/* The interpreter keeps the global_State in x22, and nothing in x8, x10 or x11 from one bytecode to the next.
 * Hint 36 is BTI J. */
__asm__(".pushsection .text\n"
        ".balign 64\n"
        ".globl event_gates\n"
        ".hidden event_gates\n"
        ".type event_gates, %function\n"
        "event_gates:\n"
        ".irp build, 0, 1, 2, 3\n"
        "    hint #36\n"
        "    adrp x8, event_gate_data\n"
        "    add x8, x8, :lo12:event_gate_data\n"
        "    ldp x10, x8, [x8, #16 * \\build]\n"
        "    ldrb w11, [x22, x10]\n"
        "    and w11, w11, #0xfffffffd\n"
        "    strb w11, [x22, x10]\n"
        "    br x8\n"
        "    .balign 64\n"
        ".endr\n"
        ".size event_gates, . - event_gates\n"
        ".popsection\n");

vm_address event_gate(unsigned build, const struct vm_layout *layout, int32_t mask_offset, vm_address target)
{
    (void)layout;
    event_gate_data[build].mask_offset = mask_offset;
    event_gate_data[build].target = target;
    return (vm_address)event_gates[build];
}
