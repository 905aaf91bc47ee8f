#include <signal.h>

void reset_again(void);

__attribute__((constructor)) static void reset_on_load(void)
{
    (void)signal(SIGPROF, SIG_DFL);
}

void reset_again(void)
{
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = SIG_DFL}, 0);
}
