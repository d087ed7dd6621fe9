#include "slurm/token.h"

#include "base/file.h"
#include "base/json.h"
#include "base/jwt.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_BYTES 16384
#define LABEL "SLURM_JWT="
#define BLANK " \t\r\n\"'" TEXT_BOM
#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.=+/"

bool slurm_token_read(const char *path, struct slurm_token *token, struct arena *arena,
                      struct error *error)
{
    AUTO_FREE char *content = file_read(path, MOST_BYTES, NULL, error);

    if (!content)
        return error_wrap(error, "cannot read the token");

    const char *label = strstr(content, LABEL), *start = label ? label + strlen(LABEL) : content;
    start += strspn(start, BLANK);

    size_t length = strspn(start, ALPHABET);
    if (!length || start[length + strspn(start + length, BLANK)])
        return error_set(error, "%s does not hold one token; write `scontrol token`'s output to it",
                         path);
    token->text = arena_printf(arena, "%.*s", (int)length, start);

    json_auto_t *claims = jwt_claims(token->text);
    const char *user = jsonx_string(claims, "sun") ?: jsonx_string(claims, "username");
    int64_t expiry = jsonx_integer(claims, "exp", 0);
    AUTO_FREE char *printable = user ? text_printable(user, 256) : NULL;
    token->user = arena_strdup(arena, printable);
    token->expires_at = expiry > 0 && expiry <= UINT32_MAX ? expiry * SECOND_MS : TIME_UNSET;
    return true;
}
