#pragma once

/* These count down with no unwind table. The second has a frame of its own, and no frame pointer. */
void plain_c(void);
void plain_c_with_frame(void);
