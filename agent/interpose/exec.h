#pragma once

/* As syscall(), for execve and execveat. */
long exec_by_number(long number, long a, long b, long c, long d, long e);
