/* The browser's code, as esbuild bundles it. */
#pragma once

/* It has the placeholders @STYLE@, @PROFILE@ and @SCRIPT@, in that order. */
extern const char embedded_page[];
extern const char embedded_page_style[], embedded_page_script[];
extern const char embedded_svg_script[];
