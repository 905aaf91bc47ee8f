/* The function symbols of a module, by address. */
#pragma once

#include "symbolize/native/unwind_entries.h"

struct symbol {
    uint64_t start, size;
    uint64_t reach;   /* the furthest end of this symbol and those before it, since symbols can nest */
    const char *name; /* mangled */
    bool local;
};

/* Empty when zeroed. It keeps nothing of the files that it was read from. */
struct symbol_table {
    ARRAY(struct symbol) symbols;
    ARRAY(char *) strings;
};

/* Adds the functions of `section`, ".symtab" or ".dynsym". Returns whether there were any. */
bool symbol_table_read(struct symbol_table *table, const struct elf_file *file, const char *section);
/* Returns a copy that lasts as long as the table. */
char *symbol_table_keep_names(struct symbol_table *table, const char *names, size_t size);
/* Takes ownership of `name`. */
void symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, char *name);
/* Call after adding and before finding. Keeps the best name at each address, and gives a symbol without a
 * size the rest of its unwind entry. */
void symbol_table_sort(struct symbol_table *table, const struct unwind_entries *entries);
/* The innermost symbol that covers `address`, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_deinit(struct symbol_table *table);
