/* Writes a RECORD_PROTOTYPE. Async-signal-safe. */
#pragma once

#include "contract/record_prototype.h"
#include "inspect/encode/sample_writer.h"

/* Sets `is_short` if the ring can hold only the short form. */
enum definition_result send_prototype(struct sample_writer *writer, const struct vm_build *build,
                                      vm_address prototype, vm_address closure, uint16_t slot,
                                      bool *is_short);

/* The same record in the caller's memory. Returns its size, or 0 if there is no prototype at that address. */
uint32_t encode_prototype(struct reader *reader, const struct vm_layout *layout, vm_address prototype,
                          struct record_prototype *out, uint32_t room);
