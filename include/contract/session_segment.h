/* Creates, attaches and detaches the shared memory of a session. */
#pragma once

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "contract/record_module.h"
#include "contract/session_store.h"
#include "contract_hash.h"

static inline uint64_t session_magic(void)
{
    static const char version[] = "ljprof " LJPROF_VERSION " " CONTRACT_HASH;
    return module_check((const uint8_t *)version, sizeof version) + sizeof(struct session);
}

/* Unguessable, because it comes from AT_RANDOM. Those bytes also seed the stack protector, so only a hash of
 * them is used. */
static inline uint64_t make_cookie(void)
{
    const uint8_t *random = (const uint8_t *)getauxval(AT_RANDOM);
    return (uint32_t)(random ? module_check(random, 16) >> 32 : 0) ^ monotonic_now();
}

static inline size_t segment_size(int id)
{
    struct shmid_ds status;
    return shmctl(id, IPC_STAT, &status) == 0 ? status.shm_segsz : 0;
}

static inline int create_segment(size_t size)
{
    return shmget(IPC_PRIVATE, size, SHM_NORESERVE | S_IRUSR | S_IWUSR);
}

/* The segment then lasts until its last mapping is gone. Preserves errno. */
static inline void mark_for_removal(int id)
{
    int error = errno;
    shmctl(id, IPC_RMID, NULL);
    errno = error;
}

/* Preserves errno. */
static inline void session_detach(struct session *session)
{
    int error = errno;
    struct store store = *session_store(session);
    if (store.start)
        munmap(store.start, store.is_mapped_whole ? store.size : store.page_size);
    munmap((uint8_t *)session - store.page_size, store.page_size + sizeof *session);
    errno = error;
}

static inline struct session *map_session(int id)
{
    size_t page_size = (size_t)getpagesize();
    uint8_t *pages = mmap(NULL, page_size + sizeof(struct session), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    struct session *session = (struct session *)(pages + page_size);
    session_store(session)->page_size = page_size;
    if (shmat(id, session, SHM_REMAP) != session) {
        session_detach(session);
        return NULL;
    }
    madvise(session, sizeof *session, MADV_DONTDUMP);
    return session;
}

/* A segment can only be attached whole, so for a moment it takes address space. */
static inline bool attach_store(struct store *store, int id)
{
    size_t size = segment_size(id);
    uint8_t *start = size >= STORE_RINGS_OFFSET + STORE_LEAST_RING_BYTES ? shmat(id, NULL, 0) : MAP_FAILED;
    if (start == MAP_FAILED)
        return false;
    madvise(start, size, MADV_DONTDUMP);
    uint8_t *trial = map_again(start, store->page_size);
    *store = (struct store){start, size, store->page_size, .is_mapped_whole = !trial};
    if (trial) {
        munmap(trial, store->page_size);
        munmap(start + store->page_size, size - store->page_size);
    }
    return true;
}

/* After mlockall(MCL_FUTURE), attaching would make the whole store resident. MADV_DONTNEED detects that: it
 * fails on a locked page. */
static inline bool new_pages_are_locked(size_t page_size)
{
    void *page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool is_locked = page != MAP_FAILED && madvise(page, page_size, MADV_DONTNEED) != 0;
    if (page != MAP_FAILED)
        munmap(page, page_size);
    return is_locked;
}

/* The programs that join inherit 'ulimit -v', and must have room to attach the store. */
static inline bool create_store(struct session *session)
{
    struct store *store = session_store(session);
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    size_t ring_bytes =
        new_pages_are_locked(store->page_size) ? STORE_LEAST_RING_BYTES : STORE_MOST_RING_BYTES;
    while (ring_bytes > limit.rlim_cur / 4 && ring_bytes > STORE_LEAST_RING_BYTES)
        ring_bytes /= 2;
    for (; !store->start && ring_bytes >= STORE_LEAST_RING_BYTES; ring_bytes /= 2) {
        int id = create_segment(STORE_RINGS_OFFSET + ring_bytes);
        if (id < 0)
            continue;
        attach_store(store, id);
        mark_for_removal(id);
        session->store_id = id;
    }
    return store->start != NULL;
}

/* These return NULL and set errno on failure. EPROTO means that the segment is not a session
 * of this version. */
static inline struct session *session_create(enum session_origin origin, enum signal_choice signal)
{
    int id = create_segment(sizeof(struct session));
    if (id < 0)
        return NULL;
    struct session *session = map_session(id);
    mark_for_removal(id);
    if (!session)
        return NULL;
    if (!create_store(session)) {
        session_detach(session);
        return NULL;
    }
    session->cookie = make_cookie();
    session->id = id;
    session->origin = origin;
    session->signal = signal;
    session->owner = geteuid();
    session->magic = session_magic();
    return session;
}

/* Does not attach the store, so only struct session itself can be used. */
static inline struct session *session_attach_header(int id)
{
    size_t size = segment_size(id);
    if (size)
        errno = EPROTO;
    struct session *session = size == sizeof *session ? map_session(id) : NULL;
    if (!session || session->magic == session_magic())
        return session;
    session_detach(session);
    errno = EPROTO;
    return NULL;
}

static inline struct session *session_add_store(struct session *session)
{
    if (!session || attach_store(session_store(session), session->store_id))
        return session;
    if (errno == ENOMEM)
        atomic_fetch_or(&session->problems, PROBLEM_NO_ROOM_TO_JOIN);
    session_detach(session);
    return NULL;
}

static inline struct session *session_attach(int id)
{
    return session_add_store(session_attach_header(id));
}

static inline struct session *session_join(const char *token)
{
    char *end = NULL;
    long id = token[0] ? strtol(token + 1, &end, 10) : -1;
    errno = EINVAL;
    struct session *session =
        id >= 0 && id <= INT32_MAX && *end == '-' ? session_attach_header((int)id) : NULL;
    if (!session || session->cookie == strtoull(end + 1, NULL, 16))
        return session_add_store(session);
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
