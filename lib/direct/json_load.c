/* In place of lib/base/json_load.c. The agent reads little, and is spared a library. */
#include "base/json.h"

json_t *jsonx_load(const char *text, size_t size, size_t flags, json_error_t *error)
{
    return json_loadb(text, size, flags, error);
}
