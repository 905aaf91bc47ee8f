/* The browser's code, which embed.cmake turns into texts. */
#pragma once

/* The page is these two with the profile's JSON between. */
extern const char embedded_page_start[], embedded_page_end[];
extern const char embedded_svg_script[];
