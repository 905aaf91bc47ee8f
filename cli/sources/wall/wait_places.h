/* Names the stack and the zones of a waiting coroutine, through the same decoder as every other stack. */
#pragma once

#include "cli/coroutines/wait_reader.h"
#include "cli/sources/wall/blocked_stack.h"
#include "cli/support/key_table.h"
#include "symbolize/vm/live_reader.h"

struct wait_places {
    struct blocked_stacks *stacks;
    struct zone_roots zones;
    capture_id process, thread;
    struct live_reader memory;
    struct busy_stacks busy;
    struct wait_reader waits;
    /* Addresses are soon reused, so a name is remembered for one round only. */
    ARRAY(struct capture_sample) named;
    struct key_table named_index;
};

/* What a coroutine was last seen at. Zeroed, it was not waiting. */
struct place_mark {
    struct wait_mark wait;
    uint64_t zones;
};

/* `places` is zeroed, and must not move afterwards. */
void wait_places_init(struct wait_places *places, struct blocked_stacks *stacks);
void wait_places_deinit(struct wait_places *places);

void wait_places_begin_round(struct wait_places *places, capture_id process, capture_id thread);

/* As wait_reader_look. For WAIT_NEW, `out` gets the stack, the VM and the zone. */
enum wait_state wait_places_look(struct wait_places *places, struct found_vm vm, vm_address thread,
                                 struct place_mark *mark, struct capture_sample *out);
