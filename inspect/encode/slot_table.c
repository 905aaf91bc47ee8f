#include "inspect/encode/slot_table.h"

#include "contract/record_types.h"

enum {
    PROBES = 16
};

uint16_t slot_table_find(const struct slot *slots, uint32_t count, uint64_t address, uint32_t round)
{
    uint32_t home = slot_table_home(count, address);
    uint16_t oldest = NO_SLOT;
    uint32_t oldest_age = 0;
    for (uint32_t probe = 0; probe < PROBES; probe++) {
        uint16_t index = (uint16_t)((home + probe) & (count - 1));
        if (slots[index].address == address || !slots[index].address)
            return index;
        uint32_t age = round - slots[index].round;
        if (age > oldest_age) {
            oldest = index;
            oldest_age = age;
        }
    }
    return oldest;
}
