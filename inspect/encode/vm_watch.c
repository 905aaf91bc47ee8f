#include "inspect/encode/vm_watch.h"

#include "inspect/encode/sample_writer.h"
#include "inspect/luajit/vm_usage.h"

/* While the JIT is producing code, read its state at every sample, to see its caches at their fullest. An
 * idle JIT is read less often, because its state is on a page that a sample does not otherwise touch. */
enum {
    BUSY_NANOSECONDS = 100 * 1000 * 1000,
    RESTING_INTERVAL_NANOSECONDS = 20 * 1000 * 1000
};

void watch_vm(struct sample_writer *writer, const struct stack *stack, uint64_t time)
{
    if (!stack->build || !stack->global)
        return;
    struct vm_watch *watch = &writer->vm;
    struct reader *reader = &writer->walker->reader;
    const struct vm_layout *layout = stack->build->layout;
    struct record_vm record = {.time = time,
                               .global = stack->global,
                               .instance = vm_instance(reader, layout, stack->global),
                               .vm_build = stack->build->session_index};
    bool is_same_vm = record.global == watch->sent.global && record.instance == watch->sent.instance;
    bool is_due = time - watch->last_growth < BUSY_NANOSECONDS ||
                  time - watch->last_look >= RESTING_INTERVAL_NANOSECONDS;
    if (is_same_vm && (!is_due || stack->state == VM_STATE_ASSEMBLE))
        return;
    watch->last_look = time;
    if (stack->state != VM_STATE_ASSEMBLE)
        record.jit = jit_usage_of(reader, layout, stack->global);
    if (is_same_vm && !memcmp(&record.jit, &watch->sent.jit, sizeof record.jit))
        return;
    watch->last_growth = time;
    if (!is_same_vm)
        writer->penalties = (struct penalty_watch){0};
    if (ring_write(&writer->ring, RECORD_VM, &record, sizeof record))
        watch->sent = record;
}
