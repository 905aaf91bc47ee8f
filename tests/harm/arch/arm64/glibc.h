/* The version of the symbols that glibc has had from the start. */
#pragma once

#define OLDEST_GLIBC "GLIBC_2.17"
