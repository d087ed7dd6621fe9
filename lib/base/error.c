#include "base/error.h"

#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Takes `context`. */
static void compose(struct error *error, char *context, const char *cause)
{
    AUTO_FREE char *whole = mem_printf("%s%s%s", context, cause ? ": " : "", cause ? cause : "");
    AUTO_FREE char *clean = text_utf8(whole, sizeof(error->text) - 1);

    memcpy(error->text, clean, strlen(clean) + 1);
    free(context);
}

bool error_set(struct error *error, const char *format, ...)
{
    if (error)
        compose(error, MEM_FORMAT(format), NULL);
    return false;
}

bool error_errno(struct error *error, const char *format, ...)
{
    int cause = errno;

    if (error)
        compose(error, MEM_FORMAT(format), strerror(cause));
    return false;
}

bool error_wrap(struct error *error, const char *format, ...)
{
    if (error)
        compose(error, MEM_FORMAT(format), error->text);
    return false;
}
