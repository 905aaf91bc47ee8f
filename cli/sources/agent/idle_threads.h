/* A thread notices a recording only when it uses CPU time. One that has been blocked since before the start
 * sends nothing, so we read its agent's thread list from outside. */
#pragma once

#include <sys/types.h>

#include "contract/record_owner.h"
#include "contract/session.h"

typedef void thread_visitor(void *context, const struct record_process *process,
                            const struct record_thread *thread);

/* Visits each thread, idle or not, of those processes among `root` and its descendants
 * that follow `session`. */
void visit_agent_threads(const struct session *session, pid_t root, thread_visitor *visit, void *context);
