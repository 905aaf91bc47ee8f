#include "agent/instruments/perf_traces.h"

#include <stdio.h>

#include "agent/instruments/perf_files.h"
#include "inspect/encode/prototype_record.h"

enum {
    MAX_FILE_NAME = 200,
    MAX_NAME = MAX_FILE_NAME + 64
};

static uint32_t member_u32(vm_address object, int32_t offset)
{
    return *(const uint32_t *)vm_member(object, offset);
}

static uint32_t start_line(const struct vm_layout *layout, vm_address trace, vm_address prototype)
{
    vm_address code = member(prototype, layout->prototype.size);
    uint64_t position = (vm_reference(layout, trace, layout->trace.start_pc) - code) / sizeof(uint32_t);
    vm_address lines = vm_reference(layout, prototype, layout->prototype.line_info);
    uint32_t width = prototype_line_width(member_u32(prototype, layout->prototype.line_count));
    uint32_t offset = 0;
    if (lines && position && position < member_u32(prototype, layout->prototype.bytecode_count))
        memcpy(&offset, (const void *)(lines + (position - 1) * width), width);
    return member_u32(prototype, layout->prototype.first_line) + offset;
}

/* Keep the end of a long path: it is the most informative part. */
static const char *file_name(const struct vm_layout *layout, vm_address prototype)
{
    vm_address chunk = vm_reference(layout, prototype, layout->prototype.chunk_name);
    const char *text = vm_member(chunk, layout->string.size);
    if (text[0] != '@' && text[0] != '=')
        return "[string]";
    size_t length = strlen(++text);
    return length > MAX_FILE_NAME ? text + length - MAX_FILE_NAME : text;
}

static void name_trace(const struct vm_layout *layout, vm_address trace)
{
    vm_address prototype = vm_reference(layout, trace, layout->trace.start_prototype);
    const uint16_t *number = vm_member(trace, layout->trace.number);
    char name[MAX_NAME];
    snprintf(name, sizeof name, "[trace #%u] %s:%u", *number, file_name(layout, prototype),
             start_line(layout, trace, prototype));
    for (char *next = name; *next; next++)
        if ((unsigned char)*next < ' ' || *next == '\x7f')
            *next = '?';
    const void *code = *(const void **)vm_member(trace, layout->trace.code);
    uint32_t size = member_u32(trace, layout->trace.code_size);
    if (instrument_is_wanted(INSTRUMENT_PERF_MAP))
        perf_map_add(code, size, name);
    if (instrument_is_wanted(INSTRUMENT_JITDUMP))
        jitdump_add(code, size, name);
}

static void name_traces(const struct attachment *attachment, uint32_t first, uint32_t last)
{
    const struct vm_layout *layout = attachment->lua->layout;
    vm_address jit = member(attachment->global, layout->global.jit);
    vm_address traces = *(const vm_address *)vm_member(jit, layout->jit.traces);
    uint32_t capacity = member_u32(jit, layout->jit.trace_capacity);
    for (uint32_t number = first; number <= last && number < capacity; number++) {
        vm_address trace = vm_reference(layout, ref_element(layout, traces, number), 0);
        /* The trace that is being recorded lives in the jit_State, and has no machine code yet. */
        if (trace && trace != member(jit, layout->jit.current))
            name_trace(layout, trace);
    }
}

void perf_traces_name_all(struct attachment *attachment)
{
    if (attachment->perf_recording_key == recording_key())
        return;
    attachment->perf_recording_key = recording_key();
    name_traces(attachment, 1, UINT16_MAX);
}

void perf_traces_name_new(struct attachment *attachment, uint32_t number)
{
    if (attachment->perf_recording_key == recording_key())
        name_traces(attachment, number, number);
    else
        perf_traces_name_all(attachment);
}
