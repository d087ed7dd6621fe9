#include "archive/aws.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_FILE_BYTES ((size_t)1 << 20)

/* A Secret that was made from a file often ends in a newline. */
static const char *from_environment(const char *name, struct arena *arena)
{
    char *value = text_trim((char *)arena_strdup(arena, getenv(name) ?: ""));

    return *value ? value : NULL;
}

/* For the caller to free. */
static char *read_aws_file(const char *variable, const char *name, struct arena *arena)
{
    const char *path = from_environment(variable, arena);

    if (!path && getenv("HOME"))
        path = arena_printf(arena, "%s/.aws/%s", getenv("HOME"), name);
    return path ? file_read(path, MOST_FILE_BYTES, NULL, NULL) : NULL;
}

static bool is_profile(char *heading, const char *profile)
{
    heading[strcspn(heading, "]")] = '\0';
    heading = text_trim(heading);
    if (text_starts_with(heading, "profile "))
        heading = text_trim(heading + strlen("profile "));
    return text_equal(heading, profile ?: "default");
}

static const char *from_profile(const char *file, const char *key, struct arena *arena)
{
    AUTO_FREE char *copy = mem_strdup(file);
    bool inside = false;

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char *value = strchr(line = text_trim(line), '=');

        if (*line == '[') {
            inside = is_profile(line + 1, from_environment("AWS_PROFILE", arena));
        } else if (inside && value) {
            *value++ = '\0';
            if (text_equal(text_trim(line), key) && *text_trim(value))
                return arena_strdup(arena, text_trim(value));
        }
    }
    return NULL;
}

const char *archive_aws_setting(const char *variable, const char *key, struct arena *arena)
{
    AUTO_FREE char *config = key ? read_aws_file("AWS_CONFIG_FILE", "config", arena) : NULL;

    return from_environment(variable, arena) ?: from_profile(config, key, arena);
}

/* All three come from one reading, so that a rotation cannot mix two sets. */
static void load_file(struct archive_aws_credentials *credentials, const char *variable,
                      const char *name, struct arena *arena)
{
    if (credentials->key_id || credentials->secret)
        return;

    AUTO_FREE char *file = read_aws_file(variable, name, arena);
    credentials->key_id = from_profile(file, "aws_access_key_id", arena);
    credentials->secret = from_profile(file, "aws_secret_access_key", arena);
    credentials->token = from_profile(file, "aws_session_token", arena);
}

bool archive_aws_credentials_load(struct archive_aws_credentials *credentials, struct arena *arena,
                                  struct error *error)
{
    credentials->key_id = from_environment("AWS_ACCESS_KEY_ID", arena);
    credentials->secret = from_environment("AWS_SECRET_ACCESS_KEY", arena);
    credentials->token = from_environment("AWS_SESSION_TOKEN", arena);
    load_file(credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials", arena);
    load_file(credentials, "AWS_CONFIG_FILE", "config", arena);
    if (!credentials->key_id || !credentials->secret)
        return error_set(error,
                         "there are no credentials; set both AWS_ACCESS_KEY_ID and "
                         "AWS_SECRET_ACCESS_KEY, or AWS_SHARED_CREDENTIALS_FILE and AWS_PROFILE");
    if (strpbrk(credentials->key_id, "\r\n") || strpbrk(credentials->token ?: "", "\r\n"))
        return error_set(error, "the AWS credentials have a line break inside");
    return true;
}
