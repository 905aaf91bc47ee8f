/* Counts the verdicts, and keeps every address that was ever not right. */
#pragma once

#include "tests/oracle/subject.h"

void tally_init(const struct subject *given);

/* The truth ran from `first` to `last`. */
void tally_step(const struct step *step, enum verdict verdict, stack_id first, stack_id last);
void tally_mark(void);

/* As JSON, on standard output. */
void tally_print(void);
