/* Lists a trace's IR and machine code with the points that the model gave them, for whoever mends it. */
#include <stdio.h>

#include "symbolize/native/disassembly.h"
#include "symbolize/trace/replay/ir_points.h"
#include "symbolize/trace/trace.h"
#include "tests/oracle/subject.h"

static void print_frames(const struct trace *trace, uint32_t index, uint32_t position)
{
    if (index == NO_INVOCATION)
        return;
    const struct invocation *invocation = &trace->invocations.items[index];
    const struct function *function = &trace->functions[invocation->function];
    print_frames(trace, invocation->caller, invocation->call_position);
    if (!function->prototype)
        fprintf(stderr, " > %s", trace->vm->builtin_names[function->builtin_id]);
    else
        fprintf(stderr, " > %d@%u[%d]", (int)function->prototype->shape.first_line,
                prototype_line(function->prototype, position), (int)position);
}

static void print_point(const struct trace *trace, struct point point)
{
    print_frames(trace, point.invocation, point.position);
    fputs(point.may_be_deeper ? " ...\n" : "\n", stderr);
}

static int operand(uint16_t value)
{
    return value > IR_BASE_REF / 2 ? value - IR_BASE_REF : value;
}

static void list_ir(struct trace *trace)
{
#define IR_OPCODE_NAME(name) #name,
    static const char *const names[IR_OPCODE_COUNT] = {"?", FOR_EACH_IR_OPCODE(IR_OPCODE_NAME)};
    uint32_t snapshot = 0;
    for (uint32_t ref = IR_BASE_REF; ref <= trace->ir.end; ref++) {
        for (; snapshot < trace->record->snapshot_count && trace->snapshots[snapshot].raw.ref == ref;
             snapshot++) {
            fprintf(stderr, "  snapshot %-3u at %-15x", snapshot, trace->snapshots[snapshot].raw.code_offset);
            print_point(trace, trace->snapshots[snapshot].resume);
        }
        const struct ir_entry *entry = ir_at(&trace->ir, ref);
        fprintf(stderr, "%4u %c r%-3u t%-2u %-6s %4d %4d ", ref - IR_BASE_REF, entry->is_guard ? '>' : ' ',
                entry->reg, entry->type, names[entry->opcode], operand(entry->left), operand(entry->right));
        print_point(trace, ir_point(trace, ref));
    }
}

void trace_list(struct trace *trace)
{
    size_t count;
    const struct trace_instruction *instructions = trace_instructions(trace, &count);
    const struct record_trace *record = trace_header(trace);
    fprintf(stderr, "---- trace %u, parent %u/%u, link %u\n", record->number, record->parent, record->exit,
            record->link);
    if (has_ir(trace))
        list_ir(trace);
    struct disassembly decoded;
    disassembly_init(&decoded, ELF_MACHINE, trace_code(trace), record->code_count, 0);
    for (size_t i = 0; i < count && i < decoded.instructions.count; i++) {
        fprintf(stderr, "%4x %-50s exit %-3d", instructions[i].offset, decoded.instructions.items[i].text,
                (int)instructions[i].exit);
        print_point(trace, ir_span_point(trace, trace->whole_code.origins[i]));
    }
    disassembly_deinit(&decoded);
}
