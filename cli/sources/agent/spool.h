/* Keeps the rings from filling up while the recorder is busy with something slow: a large symbol table, a
 * source file, a disk. A thread of its own wakes at the doorbell, and only moves records to private memory.
 * Whoever reads through the spool gets each ring's records in order, wherever they are. */
#pragma once

#include "contract/session_store.h"

struct spool;

struct spool *spool_create(struct session *session, const struct ring_layout *layout);
void spool_destroy(struct spool *spool);

/* Maps a leased ring, until spool_free_ring. Returns NULL if it cannot.
 * The next four are for such a ring. */
const struct ring_window *spool_map_ring(struct spool *spool, uint32_t index);

/* The bytes that have been moved out of the ring, and are yet to be read. */
uint64_t spool_backlog(struct spool *spool, uint32_t index);

/* Has the kernel allocate the ring's pages, once it is busy. Call it at each drain. */
void spool_prepare_ring(struct spool *spool, uint32_t index);

/* As ring_read. */
enum ring_status spool_read(struct spool *spool, uint32_t index, struct record_header *header, void *payload);

/* For a ring that its thread has closed: another may then lease it. */
void spool_free_ring(struct spool *spool, uint32_t index);
