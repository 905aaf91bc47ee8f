#include "cli/sources/wall/wait_ledger.h"

#include "base/random.h"

static uint64_t key_of_place(const struct capture_sample *place, uint64_t more)
{
    return KEY_OF_NUMBERS(key_of_pair(place->stack, place->vm), place->zone, place->zone_instance, more);
}

void wait_ledger_charge(struct wait_ledger *ledger, struct seen_wait *wait, uint64_t time)
{
    struct charged_place *charge =
        KEYED_ITEM(&ledger->charge_index, ledger->charges, key_of_place(&wait->place, 0));
    charge->sample = wait->place;
    charge->time += time;
    wait->time += time;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* Programs start their workers a moment after the recording, and may wake them in order to end. */
static bool fills_recording(const struct wait_ledger *ledger, const struct capture_wait *wait, uint64_t now)
{
    uint64_t span = now - ledger->start;
    if (wait->flags & CAPTURE_WAIT_OPEN)
        return wait->duration >= span / 2;
    return wait->duration >= span / 2 && wait->duration + wait->uncertainty >= span / 10 * 9;
}

void wait_ledger_end(struct wait_ledger *ledger, struct seen_wait *wait, uint64_t now, bool is_open)
{
    if (!wait->look_count)
        return;
    /* Put each end of the wait halfway to the neighbouring look, but extend it by no more than half
     * its observed length. */
    uint64_t gap_after = now - wait->last_seen, proved = wait->last_seen - wait->first_seen;
    uint64_t before = lesser(wait->gap_before, proved) / 2,
             after = is_open ? gap_after : lesser(gap_after, proved) / 2;
    struct capture_wait record = {.time = wait->first_seen - before,
                                  .duration = before + proved + after,
                                  .uncertainty = wait->gap_before - before + gap_after - after,
                                  .stack = wait->place.stack,
                                  .thread = wait->place.thread,
                                  .vm = wait->place.vm,
                                  .state = wait->place.state,
                                  .zone = wait->place.zone,
                                  .zone_instance = wait->place.zone_instance,
                                  .flags = (is_open ? CAPTURE_WAIT_OPEN : 0) |
                                           (wait->has_twin ? CAPTURE_WAIT_TWIN : 0)};
    struct capture_wait *alike =
        KEYED_ITEM(&ledger->ended_index, ledger->ended,
                   key_of_place(&wait->place, KEY_OF_NUMBERS(record.time, record.duration, record.flags)));
    record.count = alike->count + 1;
    record.total = alike->total + wait->time;
    *alike = record;
    *wait = (struct seen_wait){0};
}

static uint64_t write_samples(struct wait_ledger *ledger, struct capture_writer *writer, uint64_t now)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < ledger->charges.count; i++) {
        struct capture_sample sample = ledger->charges.items[i].sample;
        sample.time = now;
        sample.flags = CAPTURE_SAMPLE_OFF_CPU | CAPTURE_SAMPLE_COROUTINE;
        /* Rounding at random keeps the sum right. */
        sample.weight =
            (ledger->charges.items[i].time + next_random(&ledger->random) % ledger->period) / ledger->period;
        if (sample.weight)
            capture_write(writer, &sample);
        weight += sample.weight;
        ledger->charges.items[i].time = 0;
    }
    ledger->charges.count = 0;
    key_table_clear(&ledger->charge_index);
    return weight;
}

uint64_t wait_ledger_write(struct wait_ledger *ledger, struct capture_writer *writer, uint64_t now,
                           bool is_last)
{
    for (size_t i = 0; i < ledger->ended.count; i++) {
        struct capture_wait *wait = &ledger->ended.items[i];
        if (fills_recording(ledger, wait, now))
            *ARRAY_PUSH(ledger->long_waits) = *wait; /* only the end tells whether it still does */
        else
            capture_write(writer, wait);
        *wait = (struct capture_wait){0};
    }
    ledger->ended.count = 0;
    key_table_clear(&ledger->ended_index);
    for (; is_last && ledger->long_waits.count; ledger->long_waits.count--) {
        struct capture_wait *wait = &ledger->long_waits.items[ledger->long_waits.count - 1];
        wait->flags |= fills_recording(ledger, wait, now) ? CAPTURE_WAIT_IDLE : 0;
        capture_write(writer, wait);
    }
    if (is_last)
        ledger->start = now;
    return write_samples(ledger, writer, now);
}

void wait_ledger_deinit(struct wait_ledger *ledger)
{
    free(ledger->charges.items);
    free(ledger->ended.items);
    free(ledger->long_waits.items);
    key_table_deinit(&ledger->charge_index);
    key_table_deinit(&ledger->ended_index);
}
