/* Patterns for relative paths. `*` stands for any part of one name, and `**`, as a name of its own,
 * for any number of folders. Every other character stands for itself. */
#pragma once

#include "base/error.h"

/* Whether it is a pattern that can match. The error gives the remedy, and does not quote it. */
bool glob_check(const char *pattern, struct error *error);

bool glob_matches(const char *pattern, const char *path);

/* Whether something inside the folder at `path` could match. */
bool glob_may_match_inside(const char *pattern, const char *path);
