/* Finds the words and numbers that a pickle puts in dictionaries, without unpickling it: nothing is
 * imported, built or called. Each opcode only moves placeholders on a stack. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>

struct checkpoint_pickle_value {
    const void *word; /* what `recognise` made of a string, or NULL */
    int64_t count;    /* a whole number from 0 up, or -1 */
    bool is_plain;    /* None, a string or a number, in which no state is kept */
};

struct checkpoint_pickle_reader {
    /* What stands for this short string from now on, or NULL if it is of no interest. */
    const void *(*recognise)(void *context, const char *text);
    /* Some of a dictionary's keys and values, in turns. May be NULL. */
    void (*on_items)(void *context, bool outermost, const struct checkpoint_pickle_value *items,
                     size_t count);
    void *context;
};

/* Reads a pickle of protocol 2 to 5 and of `size` bytes. The error does not name the file. */
bool checkpoint_pickle_scan(FILE *file, int64_t size, const struct checkpoint_pickle_reader *reader,
                            struct error *error);
