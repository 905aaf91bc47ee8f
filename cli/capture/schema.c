#include "cli/capture/schema.h"

#include "base/allocate.h"
#include "cli/capture/format.h"

#include <string.h>

/* clang-format off */
#define TYPE_OF(member) _Generic((member), bool: FIELD_BOOL, uint32_t: FIELD_UINT32, uint64_t: FIELD_UINT64, \
                                 const char *: FIELD_TEXT, struct capture_bytes: FIELD_BYTES)
#define AT(name, member) .offset = offsetof(struct capture_##name, member)
#define PLAIN(name, member) {AT(name, member), .type = TYPE_OF(((struct capture_##name *)0)->member)}
#define TIME(name) {AT(name, time), .type = FIELD_TIME}
#define SERIAL(name, member) {AT(name, member), .type = FIELD_SERIAL}
#define REFERENCE(name, member, KIND) {AT(name, member), .type = FIELD_REFERENCE, .target = CAPTURE_##KIND}
#define CHOICE(name, member, limit, other) \
    {AT(name, member), .type = FIELD_CHOICE, .count = (limit), .fallback = (other)}

/* A record's fields in the order of the file, after the number of those that are its identity. */
#define FIELDS(name, identity, ...)                                      \
    enum { name##_identity_count = (identity) };                         \
    static const struct capture_field name##_fields[] = {__VA_ARGS__};   \
    _Static_assert(COUNT_OF(name##_fields) <= CAPTURE_MAX_FIELDS, "too many fields")

FIELDS(header, 0,
       CHOICE(header, mode, CAPTURE_MODE_COUNT, CAPTURE_MODE_CPU), PLAIN(header, frequency_hz),
       PLAIN(header, true_frequency_hz), CHOICE(header, stacks, STACKS_NONE + 1, STACKS_MIXED),
       PLAIN(header, timer), PLAIN(header, start_unix_nanoseconds), PLAIN(header, command),
       PLAIN(header, host_name), PLAIN(header, recorder_version), PLAIN(header, allocation_interval),
       PLAIN(header, precise), PLAIN(header, jit_events),
       PLAIN(header, handler_median_nanoseconds), PLAIN(header, handler_p99_nanoseconds),
       PLAIN(header, sampler), PLAIN(header, pause_median_nanoseconds), PLAIN(header, pause_p99_nanoseconds),
       PLAIN(header, longest_pause_nanoseconds));
FIELDS(processor, 0, PLAIN(processor, machine));
FIELDS(notice, 2, CHOICE(notice, level, CAPTURE_NOTICE_LEVEL_COUNT, CAPTURE_NOTE), PLAIN(notice, text));
FIELDS(counters, 0,
       PLAIN(counters, lost), PLAIN(counters, overruns), PLAIN(counters, handler_calls),
       PLAIN(counters, handler_nanoseconds), PLAIN(counters, recorder_cpu_nanoseconds),
       PLAIN(counters, pauses), PLAIN(counters, pause_nanoseconds));
FIELDS(end, 0, TIME(end));
FIELDS(process, 2,
       PLAIN(process, pid), PLAIN(process, instance), PLAIN(process, parent_pid), PLAIN(process, command));
FIELDS(thread, 2, REFERENCE(thread, process, PROCESS), PLAIN(thread, tid), PLAIN(thread, name));
FIELDS(vm_build, 4,
       PLAIN(vm_build, version), PLAIN(vm_build, problem), PLAIN(vm_build, opcode_names),
       PLAIN(vm_build, fingerprint), PLAIN(vm_build, features), PLAIN(vm_build, evidence),
       PLAIN(vm_build, offsets));
FIELDS(vm, 3,
       REFERENCE(vm, process, PROCESS), PLAIN(vm, address), PLAIN(vm, instance),
       REFERENCE(vm, build, VM_BUILD));
FIELDS(module, 5,
       PLAIN(module, path), PLAIN(module, build_id), PLAIN(module, holds_vm), PLAIN(module, check),
       PLAIN(module, checked_size));
FIELDS(source, 3, PLAIN(source, path), PLAIN(source, hash), PLAIN(source, text));
FIELDS(function, 6,
       CHOICE(function, kind, CAPTURE_FUNCTION_KIND_COUNT, CAPTURE_FUNCTION_MARKER), PLAIN(function, file),
       PLAIN(function, line), PLAIN(function, variant), REFERENCE(function, module, MODULE),
       PLAIN(function, address), PLAIN(function, name), PLAIN(function, name_rank), PLAIN(function, flags),
       REFERENCE(function, source, SOURCE), PLAIN(function, last_line), PLAIN(function, code_hash),
       PLAIN(function, short_variant));
FIELDS(bytecode, 1,
       REFERENCE(bytecode, function, FUNCTION), REFERENCE(bytecode, build, VM_BUILD),
       PLAIN(bytecode, instructions), PLAIN(bytecode, lines), PLAIN(bytecode, facts));
FIELDS(location, 4,
       REFERENCE(location, function, FUNCTION), PLAIN(location, line), PLAIN(location, position),
       PLAIN(location, flags));
FIELDS(stack, 2, REFERENCE(stack, caller, STACK), REFERENCE(stack, location, LOCATION));
FIELDS(trace, 5,
       REFERENCE(trace, vm, VM), PLAIN(trace, generation), PLAIN(trace, number),
       REFERENCE(trace, start, LOCATION), PLAIN(trace, code_address),
       CHOICE(trace, kind, CAPTURE_TRACE_KIND_COUNT, CAPTURE_TRACE_LOOP), PLAIN(trace, parent_number),
       PLAIN(trace, parent_exit), PLAIN(trace, root_number), REFERENCE(trace, root_start, LOCATION),
       PLAIN(trace, link_type), PLAIN(trace, link_number), PLAIN(trace, loop_offset), PLAIN(trace, code_size),
       PLAIN(trace, code), PLAIN(trace, exit_count));
FIELDS(trace_range, 2,
       REFERENCE(trace_range, trace, TRACE), PLAIN(trace_range, offset), REFERENCE(trace_range, stack, STACK));
FIELDS(trace_target, 2,
       REFERENCE(trace_target, trace, TRACE), PLAIN(trace_target, offset), PLAIN(trace_target, name));
FIELDS(zone, 2, REFERENCE(zone, parent, ZONE), PLAIN(zone, name));
FIELDS(flush, 0, TIME(flush), REFERENCE(flush, vm, VM), PLAIN(flush, code_size), PLAIN(flush, code_limit),
       PLAIN(flush, traces), PLAIN(flush, trace_limit));
FIELDS(abort, 0,
       TIME(abort), REFERENCE(abort, vm, VM), REFERENCE(abort, start, LOCATION),
       REFERENCE(abort, stop, LOCATION), PLAIN(abort, reason), PLAIN(abort, flags), PLAIN(abort, count),
       PLAIN(abort, first_position), PLAIN(abort, last_position), PLAIN(abort, parent_number),
       PLAIN(abort, parent_exit));
FIELDS(heap, 0,
       TIME(heap), REFERENCE(heap, process, PROCESS), PLAIN(heap, vm_count), PLAIN(heap, collector_bytes),
       PLAIN(heap, private_bytes), PLAIN(heap, shared_bytes), PLAIN(heap, copied_bytes),
       PLAIN(heap, held_nanoseconds));
FIELDS(heap_step, 0,
       REFERENCE(heap_step, stack, STACK), PLAIN(heap_step, count), PLAIN(heap_step, entries),
       PLAIN(heap_step, shared_count), REFERENCE(heap_step, other_holder, STACK), PLAIN(heap_step, file),
       PLAIN(heap_step, line), REFERENCE(heap_step, vm, VM));
FIELDS(sample, 0,
       TIME(sample), PLAIN(sample, weight), REFERENCE(sample, stack, STACK), REFERENCE(sample, thread, THREAD),
       REFERENCE(sample, vm, VM), CHOICE(sample, state, VM_STATE_COUNT, VM_STATE_HOST),
       CHOICE(sample, gc_phase, GC_PHASE_COUNT, GC_PHASE_UNKNOWN), PLAIN(sample, flags),
       REFERENCE(sample, trace, TRACE), PLAIN(sample, trace_position), REFERENCE(sample, zone, ZONE),
       SERIAL(sample, zone_instance), PLAIN(sample, waits), PLAIN(sample, objects));
FIELDS(zone_instance, 0,
       TIME(zone_instance), PLAIN(zone_instance, duration), REFERENCE(zone_instance, zone, ZONE),
       REFERENCE(zone_instance, thread, THREAD), SERIAL(zone_instance, instance),
       SERIAL(zone_instance, parent_instance));
FIELDS(wait, 0,
       TIME(wait), PLAIN(wait, duration), PLAIN(wait, uncertainty), PLAIN(wait, total), PLAIN(wait, count),
       PLAIN(wait, flags), REFERENCE(wait, stack, STACK), REFERENCE(wait, thread, THREAD),
       REFERENCE(wait, vm, VM), CHOICE(wait, state, VM_STATE_COUNT, VM_STATE_HOST), REFERENCE(wait, zone, ZONE),
       SERIAL(wait, zone_instance));

#define SCHEMA_ROW(KIND, name, table, tag, storage) \
    {tag, STORAGE_##storage, sizeof(struct capture_##name), name##_fields, COUNT_OF(name##_fields), \
     name##_identity_count},
/* clang-format on */

const struct capture_schema capture_schemas[CAPTURE_KIND_COUNT] = {CAPTURE_RECORDS(SCHEMA_ROW)};

enum capture_kind capture_kind_of_tag(uint64_t tag)
{
    enum capture_kind kind = 0;
    while (kind < CAPTURE_KIND_COUNT && capture_schemas[kind].tag != tag)
        kind++;
    return kind;
}

struct capture_bytes field_bytes(const struct capture_field *field, const void *record)
{
    const void *member = (const char *)record + field->offset;
    if (field->type == FIELD_BYTES)
        return *(const struct capture_bytes *)member;
    const char *text = *(const char *const *)member;
    return (struct capture_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

void field_set_bytes(const struct capture_field *field, void *record, struct capture_bytes bytes)
{
    void *member = (char *)record + field->offset;
    if (field->type == FIELD_BYTES)
        *(struct capture_bytes *)member = bytes;
    else
        *(const char **)member = (const char *)bytes.data;
}
