/* `harm_host SCENARIO` prints what it observes, which must be the same with and without a profiler. */
#pragma once

#include <lua.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* clang-format off */
#define SCENARIOS(ROW) \
    ROW(blocked_signal) ROW(reset_handlers) ROW(own_handler) ROW(pending_signal) ROW(default_action) \
    ROW(small_signal_stack) ROW(waits) \
    ROW(old_resets) ROW(old_masks) ROW(deep_binding) ROW(unseen_reset) ROW(unseen_block) ROW(unseen_unblock) \
    ROW(preempting_signals) ROW(timer_thread) ROW(unseen_thread) ROW(unseen_short_threads) ROW(locked_memory) \
    ROW(small_thread_stacks) ROW(fibers) ROW(thread_exits) ROW(short_threads) \
    ROW(thousand_threads) ROW(thread_storm) ROW(moving_vms) ROW(named_threads) \
    ROW(busy_fork) ROW(large_fork) ROW(spawns) ROW(exec_chain) ROW(exec_from_handler) ROW(show_signal_state) \
    ROW(short_processes) ROW(no_children) ROW(subreaper) \
    ROW(fork_handler) ROW(two_forks) ROW(fork_among_new_threads) ROW(fork_beside_loader) \
    ROW(closed_descriptors) ROW(no_descriptors) ROW(own_filter) \
    ROW(loader_storm) ROW(malloc_storm) ROW(frame_loop) \
    ROW(closed_at_exit) ROW(closed_by_handler)
/* clang-format on */

/* Weak, as not every libc can have every scenario. */
#define SCENARIO_DECLARATION(name) void scenario_##name(void) __attribute__((weak));
SCENARIOS(SCENARIO_DECLARATION)

/* The whole command line. */
extern char **host_words;

/* Each VM has the Lua functions `work`, `major` and `minor`, which compute for a given time. */
lua_State *new_vm(void);
void call_for(lua_State *vm, const char *function, double cpu_seconds);

/* Calls `work` in the first VM. For the main thread. */
void work(double cpu_seconds);

double thread_seconds(void);

pthread_t start_thread(void *(*routine)(void *), void *argument, size_t stack_size);
void *do_nothing(void *unused);

/* Where HARM_START holds Lua code, runs it in the first VM: for starting the profiler from inside. */
void start_profiler(void);

#define REQUIRE(condition) require_at((condition), #condition, __LINE__)
void require_at(bool holds, const char *condition, int line);
