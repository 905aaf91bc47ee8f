/* How good the evidence for a name is, from the worst to the best. */
#pragma once

enum name_rank {
    NAME_NONE,
    NAME_FROM_UNSURE_PARENT, /* a stripped one knows fields and globals, but no local variable */
    NAME_FROM_HEAP,
    NAME_FROM_SOURCE,
    NAME_FROM_PARENT,
    NAME_FROM_BOTH /* the source's spelling of the parent's name */
};
