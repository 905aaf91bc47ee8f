/* A thread learns of a recording by using CPU time. One that has waited since before it began says nothing,
 * so it is looked up in its agent's own list, from outside. */
#pragma once

#include <sys/types.h>

#include "contract/record_owner.h"
#include "contract/session.h"

typedef void thread_visitor(void *context, const struct record_process *process,
                            const struct record_thread *thread);

/* Visits each thread, idle or not, of those processes among `root` and its descendants that follow `session`.
 */
void visit_agent_threads(const struct session *session, pid_t root, thread_visitor *visit, void *context);
