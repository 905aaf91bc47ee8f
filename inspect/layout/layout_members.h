/* The numbers of a vm_layout by name, as layout files and messages spell them: "thread.base". */
#pragma once

#include <stddef.h>

#include "contract/vm_layout.h"

struct layout_member {
    const char *name;
    size_t offset;
    uint32_t needed_by; /* the features that cannot do without it */
};

/* Ends with a NULL name. */
extern const struct layout_member layout_members[];

static inline int32_t *member_in(struct vm_layout *layout, const struct layout_member *member)
{
    return (int32_t *)(void *)((char *)layout + member->offset);
}

static inline int32_t member_value(const struct vm_layout *layout, const struct layout_member *member)
{
    return *(const int32_t *)(const void *)((const char *)layout + member->offset);
}

/* These return NULL if there is no such member. */
const struct layout_member *member_named(const char *name);
const struct layout_member *member_at(const struct vm_layout *layout, const int32_t *field);
