/* Makes, finds and leaves the shared memory of a session. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "contract/record_module.h"
#include "contract/session.h"

static inline uint64_t session_magic(void)
{
    static const char version[] = "ljprof " LJPROF_VERSION;
    return module_check((const uint8_t *)version, sizeof version) + sizeof(struct session);
}

/* Unguessable from the kernel's random bytes, which it does not give away: they seed the stack protector. */
static inline uint64_t make_cookie(void)
{
    const uint8_t *random = (const uint8_t *)getauxval(AT_RANDOM);
    return (uint32_t)(random ? module_check(random, 16) >> 32 : 0) ^ monotonic_now();
}

static inline struct session *map_segment(int id)
{
    struct session *session = shmat(id, NULL, 0);
    if ((intptr_t)session == -1)
        return NULL;
    madvise(session, sizeof *session, MADV_DONTDUMP);
    return session;
}

/* These give NULL and errno on failure; EPROTO for a segment that is no session of this version. */
static inline struct session *session_create(enum session_origin origin, enum signal_choice signal)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct session), SHM_NORESERVE | S_IRUSR | S_IWUSR);
    if (id < 0)
        return NULL;
    struct session *session = map_segment(id);
    int error = errno;
    shmctl(id, IPC_RMID, NULL);
    errno = error;
    if (!session)
        return NULL;
    session->cookie = make_cookie();
    session->id = id;
    session->origin = origin;
    session->signal = signal;
    session->owner = geteuid();
    session->magic = session_magic();
    return session;
}

static inline void session_detach(struct session *session)
{
    shmdt(session);
}

static inline struct session *session_attach(int id)
{
    struct shmid_ds status;
    if (shmctl(id, IPC_STAT, &status) != 0)
        return NULL;
    errno = EPROTO;
    struct session *session = status.shm_segsz == sizeof *session ? map_segment(id) : NULL;
    if (!session || session->magic == session_magic())
        return session;
    session_detach(session);
    errno = EPROTO;
    return NULL;
}

static inline struct session *session_join(const char *token)
{
    char *end = NULL;
    long id = token[0] ? strtol(token + 1, &end, 10) : -1;
    errno = EINVAL;
    struct session *session = id >= 0 && id <= INT32_MAX && *end == '-' ? session_attach((int)id) : NULL;
    if (!session || session->cookie == strtoull(end + 1, NULL, 16))
        return session;
    session_detach(session);
    errno = EIDRM;
    return NULL;
}

/* The value of LJPROF_SESSION. */
static inline void session_token(const struct session *session, char out[SESSION_TOKEN_SIZE])
{
    (void)snprintf(out, SESSION_TOKEN_SIZE, "%c%d-%" PRIx64, (char)session->origin, session->id,
                   session->cookie);
}

/* The inode of the pid namespace of a process, or of this one for 0. Gives 0 if it is not known. */
static inline uint64_t pid_namespace_of(pid_t pid)
{
    char path[32] = "/proc/self/ns/pid";
    if (pid)
        (void)snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}
