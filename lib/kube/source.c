#include "kube/source.h"

#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

#define MAX_BYTES ((size_t)4 << 20)

static char *trimmed(const char *text)
{
    text += text_bom_length(text);
    return text_trim(mem_strdup(text + strspn(text, " \t\r\n")));
}

bool kube_source_is_set(const struct kube_source *source)
{
    return source->text || source->path;
}

bool kube_source_read(const struct kube_source *source, char **text, struct error *error)
{
    *text = source->text ? trimmed(source->text) : NULL;
    if (!source->path)
        return true;
    AUTO_FREE char *content = file_read(source->path, MAX_BYTES, NULL, error);
    if (!content)
        return false;
    AUTO_FREE char *kept = trimmed(content);
    if (!*kept)
        return error_set(error, "%s: the file is empty", source->path);
    *text = TAKE(kept);
    return true;
}

bool kube_token_check(const char *token, struct error *error)
{
    for (; token && *token; token++)
        if (iscntrl((unsigned char)*token))
            return error_set(error, "the token has a line break or a control character in it; "
                                    "put it on one line");
    return true;
}
