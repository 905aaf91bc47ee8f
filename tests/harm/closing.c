/* A VM that is closed while its frames are still on the stack. */
#include "host.h"

#include <lauxlib.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static lua_State *doomed;

static void close_and_linger(void)
{
    lua_close(doomed);
    for (double end = thread_seconds() + 0.02; thread_seconds() < end;)
        continue;
}

/* As a static destructor of C++ would. */
void scenario_closed_at_exit(void)
{
    work(0.1);
    doomed = new_vm();
    REQUIRE(atexit(close_and_linger) == 0);
    REQUIRE(!luaL_dostring(doomed, "work(0.02) os.exit(0)"));
}

static void close_and_end(int number)
{
    (void)number;
    close_and_linger();
    _exit(0);
}

/* The handler interrupts a trace, whose code is then unmapped. */
void scenario_closed_by_handler(void)
{
    work(0.1);
    doomed = new_vm();
    REQUIRE(sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = close_and_end}, NULL) == 0);
    REQUIRE(setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 50000}, NULL) == 0);
    REQUIRE(!luaL_dostring(doomed, "local x = 0 for i = 1, 1e12 do x = x + i end"));
}
