/* Small helpers for strings, above all for those that users wrote. */
#pragma once

#include "base/memory.h"

#include <stdbool.h>
#include <stddef.h>

#define TEXT_BOM "\xef\xbb\xbf" /* UTF-8's byte order mark */

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Whether it is not empty, and has no other bytes than those of `allowed`. */
bool text_has_only(const char *text, const char *allowed);

size_t text_bom_length(const char *text); /* at its start, or 0 */

/* Cuts the white space off its end, and returns what follows the blanks at its start. */
char *text_trim(char *text);

/* The position of `text` among `names`, which may have gaps, or -1. */
int text_index(const char *text, const char *const *names, size_t count);

/* A copy, for the caller to free, of at most `max_bytes`, cut between characters. Each byte that
 * is not UTF-8 becomes '?'. jansson refuses anything else. */
char *text_utf8(const char *text, size_t max_bytes);

/* The same with control characters as '?' too, to print on a terminal or on one line. */
char *text_printable(const char *text, size_t max_bytes);

/* Prints one line, made printable: use it for anything that users wrote. */
void text_line(FILE *stream, const char *format, ...) PRINTF(2, 3);
