#include "cli/decode/abort_reason.h"

#include <stdio.h>

static const char *error_text(const struct decoded_vm *vm, uint32_t error)
{
    return error < VM_MAX_TRACE_ERRORS ? vm->build->description.trace_errors[error]
                                       : "error thrown during recording";
}

struct abort_reason abort_reason(const struct decoded_vm *vm, uint32_t error, const char *detail)
{
    struct abort_reason reason;
    const char *text = error_text(vm, error);
    const char *gap = strchr(text, '%');
    if (!*text)
        snprintf(reason.text, sizeof reason.text, "trace error %u", error);
    else if (gap && gap[1])
        snprintf(reason.text, sizeof reason.text, "%.*s%s%s", (int)(gap - text), text, detail, gap + 2);
    else
        snprintf(reason.text, sizeof reason.text, "%s", text);
    return reason;
}

bool error_is_about_bytecode(const struct decoded_vm *vm, uint32_t error)
{
    return strstr(error_text(vm, error), "bytecode %");
}

uint32_t bytecode_error(const struct decoded_vm *vm)
{
    uint32_t error = 0;
    while (error < VM_MAX_TRACE_ERRORS && !error_is_about_bytecode(vm, error))
        error++;
    return error;
}

bool error_is_bad_luck(const struct decoded_vm *vm, uint32_t error)
{
    return strstr(error_text(vm, error), "loop in root trace");
}
