/* Writes a RECORD_PROTOTYPE. Async-signal-safe. */
#pragma once

#include "contract/record_prototype.h"
#include "inspect/encode/sample_writer.h"

/* Sets `is_short` if the ring can hold only the short form. */
enum definition_result send_prototype(struct sample_writer *writer, const struct vm_build *build,
                                      vm_address prototype, vm_address closure, uint16_t slot,
                                      bool *is_short);
