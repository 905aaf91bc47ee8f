#include "tests/layout/print_description.h"

#include <inttypes.h>
#include <stdio.h>

#include "contract/vm_state.h"
#include "inspect/layout/layout_members.h"

static void print_names(const char *kind, const char *names, size_t count, size_t stride)
{
    for (size_t i = 0; i < count; i++)
        if (names[i * stride])
            printf("%s.%zu = %s\n", kind, i, names + i * stride);
}

#define PRINT_NAMES(kind, table) print_names(kind, *(table), sizeof(table) / sizeof *(table), sizeof *(table))

void print_description(const struct vm_description *description)
{
    const struct vm_layout *layout = &description->layout;
    printf("version = %s\nproblem = %s\n", description->version, description->problem);
    printf("fingerprint = %016" PRIx64 "\nfeatures = %u\nevidence = %u\n", layout->fingerprint,
           layout->features, description->evidence);
    for (const struct layout_member *member = layout_members; member->name; member++)
        printf("%s = %d\n", member->name, member_value(layout, member));
    for (size_t i = 0; i < VM_MAX_STATES; i++)
        printf("state.%zu = %s\n", i, vm_state_name(layout->states[i]));
    for (size_t i = 0; i < layout->handler_count; i++)
        printf("handler.%zu = %u\n", i, layout->handlers[i]);
    for (size_t i = 0; i < VM_MAX_HANDLERS; i++)
        if (layout->builtin_of_handler[i])
            printf("builtin_of_handler.%zu = %u\n", i, layout->builtin_of_handler[i]);
    for (size_t i = 0; i < VM_MAX_BUILTINS; i++)
        if (layout->builtin_code[i])
            printf("builtin_code.%zu = %d\n", i, layout->builtin_code[i]);
    PRINT_NAMES("builtin", description->builtin_names);
    PRINT_NAMES("bytecode", description->opcode_names);
    PRINT_NAMES("ir", description->ir_opcode_names);
    PRINT_NAMES("trace_error", description->trace_errors);
}
