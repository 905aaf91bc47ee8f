#include "agent/instruments/event_gate.h"

#include "inspect/memory/target.h"

enum {
    GATE_SIZE = 32
};

__attribute__((used, visibility("hidden"))) struct gate_data event_gate_data[TARGET_MAX_VM_BUILDS];
__attribute__((visibility("hidden"))) extern const uint8_t event_gates[][GATE_SIZE];

_Static_assert(TARGET_MAX_VM_BUILDS == 4 && sizeof(struct gate_data) == 16, "the gates count on these");

/* The interpreter keeps the dispatch table in r14, and nothing in r11 from one bytecode to the next. */
__asm__(".pushsection .text\n"
        ".balign 32\n"
        ".globl event_gates\n"
        ".hidden event_gates\n"
        ".type event_gates, @function\n"
        "event_gates:\n"
        ".irp build, 0, 1, 2, 3\n"
        "    endbr64\n"
        "    movq event_gate_data + 16 * \\build(%rip), %r11\n"
        "    andb $0xfd, (%r14, %r11)\n"
        "    jmp *event_gate_data + 16 * \\build + 8(%rip)\n"
        "    .balign 32\n"
        ".endr\n"
        ".size event_gates, . - event_gates\n"
        ".popsection\n");

vm_address event_gate(unsigned build, const struct vm_layout *layout, int32_t mask_offset, vm_address target)
{
    event_gate_data[build].mask_offset = mask_offset - layout->global.dispatch;
    event_gate_data[build].target = target;
    return (vm_address)event_gates[build];
}
