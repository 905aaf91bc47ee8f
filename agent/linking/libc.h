/* The differences between glibc 2.17, later glibc versions and musl. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<threads.h>)
#include <threads.h>
#else
typedef unsigned long thrd_t;
typedef int (*thrd_start_t)(void *);
enum {
    thrd_success
};
int thrd_create(thrd_t *id, thrd_start_t routine, void *argument);
#endif

#ifndef SV_ONSTACK /* glibc still defines this function, but its headers no longer declare it */
struct sigvec {
    void (*sv_handler)(int);
    int sv_mask, sv_flags;
};
int sigvec(int number, const struct sigvec *vector, struct sigvec *old_vector);
#endif

#ifndef __GLIBC__
sighandler_t ssignal(int number, sighandler_t handler);
sighandler_t sysv_signal(int number, sighandler_t handler);
sighandler_t __sysv_signal(int number, sighandler_t handler); /* NOLINT: libc's name */
int sigblock(int mask);
int sigsetmask(int mask);
int siggetmask(void);
#endif

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

#if !defined __GLIBC_MINOR__ || __GLIBC_MINOR__ < 34
int execveat(int folder, const char *path, char *const words[], char *const environment[], int flags);
#endif

/* False if this libc cannot tell. */
bool libc_is_single_threaded(void);

/* The program's arguments, ending with NULL. `given` is a constructor's second argument. */
char **libc_arguments(char **given);

/* As dlsym, but never the obsolete version of a function. */
void *libc_find(void *scope, const char *name);
