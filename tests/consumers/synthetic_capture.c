/* Writes a made-up capture of any size to standard output, the same one every time.
 *
 *     synthetic_capture cpu|wall|alloc SAMPLES STACKS [FRAMES]
 *
 * Four threads share the stacks, each of which is sampled at least once if there are samples enough. The
 * stacks are 20 to 40 frames deep, and the popular ones change over time. With FRAMES, the main thread's time
 * is cut into about that many timed instances of a zone, of which every 997th is ten times as long. */
#include "base/allocate.h"
#include "cli/capture/writer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FREQUENCY = 1000,
    THREADS = 4,
    FUNCTIONS = 4000,
    FUNCTIONS_IN_A_FILE = 20,
    LEAST_DEPTH = 20,
    MOST_DEPTH = 40,
    NATIVE_DEPTH = 4,
};

struct made_stack {
    capture_id frames[MOST_DEPTH];
    unsigned depth;
    enum vm_state state;
};

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return limit ? (uint32_t)(state >> 33) % limit : 0;
}

/* Small numbers come far more often than large ones. */
static uint32_t skewed_below(uint32_t limit)
{
    return random_below(random_below(random_below(limit) + 1) + 1);
}

static capture_id write_location(struct capture_writer *writer, uint32_t kind, uint32_t number,
                                 uint32_t flags)
{
    bool is_lua = kind == CAPTURE_FUNCTION_LUA;
    char name[32], file[32];
    snprintf(name, sizeof name, is_lua ? "work_%u" : "native_%u", number);
    snprintf(file, sizeof file, "lib/part_%u.lua", number / FUNCTIONS_IN_A_FILE);
    struct capture_function function = {.kind = kind,
                                        .name = kind == CAPTURE_FUNCTION_MARKER ? "[gc]" : name,
                                        .file = is_lua ? file : NULL,
                                        .line = is_lua ? 1 + number % FUNCTIONS_IN_A_FILE * 10 : 0};
    struct capture_location location = {.function = capture_write(writer, &function),
                                        .line = is_lua ? function.line + 1 + random_below(8) : 0,
                                        .flags = flags};
    return capture_write(writer, &location);
}

static capture_id write_leaf(struct capture_writer *writer, enum vm_state state)
{
    if (state == VM_STATE_GC)
        return write_location(writer, CAPTURE_FUNCTION_MARKER, 0, 0);
    return write_location(writer, state == VM_STATE_C ? CAPTURE_FUNCTION_NATIVE : CAPTURE_FUNCTION_LUA,
                          skewed_below(FUNCTIONS), state == VM_STATE_TRACE ? CAPTURE_LOCATION_COMPILED : 0);
}

/* Each stack branches off an earlier one. */
static struct made_stack *write_stacks(struct capture_writer *writer, uint32_t count)
{
    static const enum vm_state states[] = {VM_STATE_TRACE, VM_STATE_TRACE, VM_STATE_INTERPRETER, VM_STATE_C,
                                           VM_STATE_GC};
    struct made_stack *stacks = allocate(count, sizeof *stacks);
    for (uint32_t i = 0; i < count; i++) {
        struct made_stack *stack = &stacks[i];
        unsigned shared = 0;
        if (i) {
            *stack = stacks[skewed_below(i)];
            shared = stack->depth - 2 - skewed_below(stack->depth - 2 - NATIVE_DEPTH);
        }
        stack->depth = shared + 2 + random_below(6);
        stack->depth = stack->depth < LEAST_DEPTH ? LEAST_DEPTH : stack->depth;
        stack->depth = stack->depth > MOST_DEPTH ? MOST_DEPTH : stack->depth;
        stack->state = states[random_below(COUNT_OF(states))];
        for (unsigned depth = shared; depth < stack->depth; depth++) {
            uint32_t kind = depth < NATIVE_DEPTH ? CAPTURE_FUNCTION_NATIVE : CAPTURE_FUNCTION_LUA;
            capture_id location = depth + 1 == stack->depth
                                      ? write_leaf(writer, stack->state)
                                      : write_location(writer, kind, random_below(FUNCTIONS), 0);
            stack->frames[depth] =
                capture_write_stack(writer, depth ? stack->frames[depth - 1] : 0, location);
        }
    }
    return stacks;
}

struct frame_clock {
    struct capture_zone_instance open;
    uint64_t usual_length; /* 0 if there are no frames */
};

/* Writes the instances that have ended by `time`. Returns the one that is open then. */
static uint64_t frame_at(struct capture_writer *writer, struct frame_clock *frames, uint64_t time)
{
    struct capture_zone_instance *open = &frames->open;
    while (frames->usual_length && open->time + open->duration <= time) {
        if (open->instance)
            capture_write(writer, open);
        open->time += open->duration;
        open->duration =
            (++open->instance % 997 ? 1 : 10) * frames->usual_length * (90 + random_below(20)) / 100;
    }
    return open->instance;
}

static uint64_t write_samples(struct capture_writer *writer, enum capture_mode mode, uint32_t count,
                              uint32_t stack_count, uint32_t frame_count)
{
    const uint64_t period = 1000000000 / FREQUENCY;
    struct made_stack *stacks = write_stacks(writer, stack_count);
    capture_id process = capture_write(writer, &(struct capture_process){.pid = 100, .command = "synthetic"});
    capture_id outer_zone = capture_write(writer, &(struct capture_zone){.name = "frame"});
    capture_id zones[] = {0, outer_zone,
                          capture_write(writer, &(struct capture_zone){outer_zone, "physics"})};
    struct frame_clock frames = {.open.zone = outer_zone,
                                 .usual_length = frame_count ? period * count * 3 / 4 / frame_count : 0};
    uint64_t clocks[THREADS] = {0}, end = 0;
    for (uint32_t i = 0; stack_count && i < count; i++) {
        uint32_t thread = skewed_below(THREADS + 2) % THREADS,
                 phase = (uint32_t)(clocks[thread] / period / 500 % 3);
        const struct made_stack *stack =
            &stacks[i < stack_count ? i : (skewed_below(stack_count) + phase) % stack_count];
        uint64_t periods = random_below(50) ? 1 : 3;
        clocks[thread] += periods * period;
        end = clocks[thread] > end ? clocks[thread] : end;
        struct capture_thread owner = {
            .process = process, .tid = 100 + thread, .name = thread ? "worker" : "main"};
        bool is_in_frame = frame_count && !thread;
        if (is_in_frame)
            frames.open.thread = capture_write(writer, &owner);
        uint64_t instance = is_in_frame ? frame_at(writer, &frames, clocks[thread]) : 0;
        capture_write(
            writer,
            &(struct capture_sample){
                .time = clocks[thread],
                .weight = mode == CAPTURE_MODE_ALLOC ? 4096 + random_below(65536) : periods,
                .stack = stack->frames[stack->depth - 1],
                .thread = capture_write(writer, &owner),
                .state = stack->state,
                .flags = mode == CAPTURE_MODE_WALL && stack->state == VM_STATE_C ? CAPTURE_SAMPLE_OFF_CPU : 0,
                .zone = is_in_frame ? outer_zone : zones[phase],
                .zone_instance = instance,
            });
        if (i % (THREADS * FREQUENCY) == 0)
            capture_writer_flush(writer);
    }
    free(stacks);
    return end;
}

int main(int count, char **words)
{
    if (count != 4 && count != 5) {
        fputs("usage: synthetic_capture cpu|wall|alloc SAMPLES STACKS [FRAMES] >FILE\n", stderr);
        return 2;
    }
    struct capture_header header = {.frequency_hz = FREQUENCY,
                                    .timer = "perf",
                                    .command = "synthetic",
                                    .start_unix_nanoseconds = UINT64_C(1700000000) * 1000000000};
    if (strcmp(words[1], "cpu") != 0)
        header.mode = strcmp(words[1], "wall") == 0 ? CAPTURE_MODE_WALL : CAPTURE_MODE_ALLOC;
    struct capture_writer *writer = capture_writer_open(STDOUT_FILENO, &header, 0);
    uint64_t end = write_samples(writer, header.mode, (uint32_t)strtoul(words[2], NULL, 10),
                                 (uint32_t)strtoul(words[3], NULL, 10),
                                 count == 5 ? (uint32_t)strtoul(words[4], NULL, 10) : 0);
    return capture_writer_close(writer, end) != 0;
}
