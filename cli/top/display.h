/* What `top` shows, and the keys that change it. */
#pragma once

#include "cli/profile/profile.h"

struct top_display {
    size_t view;
    unsigned window_seconds;
    bool is_paused, sorts_by_total, shows_all, lua_only;
};

enum key_effect {
    KEY_REDRAW,
    KEY_REBUILD, /* the profile must be built again */
    KEY_QUIT,
};

enum key_effect top_display_press(struct top_display *display, char key);

/* `profile` is NULL until there is a capture. */
void top_display_draw(const struct top_display *display, struct profile *profile);
