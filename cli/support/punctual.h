#pragma once

/* Asks the kernel to run this thread as soon as its timers expire. A child would inherit that. */
void ask_for_punctual_wakeups(void);
