#pragma once

/* Every kernel's pages are a multiple of this. */
enum {
    SMALLEST_PAGE = 4096
};
