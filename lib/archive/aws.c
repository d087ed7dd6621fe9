#include "archive/aws.h"

#include "base/file.h"
#include "base/text.h"
#include "http/url.h"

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

const char *archive_aws_region(struct arena *arena)
{
    return from_environment("AWS_REGION", arena)
               ?: archive_aws_setting("AWS_DEFAULT_REGION", "region", arena);
}

const char *archive_aws_own_endpoint(const char *variable, struct arena *arena)
{
    return from_environment(variable, arena)
               ?: archive_aws_setting("AWS_ENDPOINT_URL", "endpoint_url", arena);
}

const char *archive_aws_endpoint(const char *own, const char *service, const char *region,
                                 struct arena *arena, struct error *error)
{
    const char *endpoint =
        own
            ?: arena_printf(arena, "https://%s.%s.amazonaws.com%s", service, region,
                            text_starts_with(region, "cn-") ? ".cn" : "");

    if (text_ends_with(endpoint, "/"))
        endpoint = arena_printf(arena, "%.*s", (int)strlen(endpoint) - 1, endpoint);

    AUTO_FREE char *authority = http_url_authority(endpoint);
    if ((text_starts_with(endpoint, "https://") || text_starts_with(endpoint, "http://")) &&
        authority && !strpbrk(strstr(endpoint, "://") + strlen("://"), "/@?#"))
        return endpoint;
    error_set(error, "the endpoint must be https://HOST[:PORT] or http://HOST[:PORT]");
    return NULL;
}

/* All three come from one reading, so that a rotation cannot mix two sets. */
static void load_file(struct archive_aws_keys *keys, const char *variable, const char *name,
                      struct arena *arena)
{
    if (keys->key_id || keys->secret)
        return;

    AUTO_FREE char *file = read_aws_file(variable, name, arena);
    keys->key_id = from_profile(file, "aws_access_key_id", arena);
    keys->secret = from_profile(file, "aws_secret_access_key", arena);
    keys->token = from_profile(file, "aws_session_token", arena);
}

struct archive_aws_keys archive_aws_stated_keys(struct arena *arena)
{
    struct archive_aws_keys keys = {from_environment("AWS_ACCESS_KEY_ID", arena),
                                    from_environment("AWS_SECRET_ACCESS_KEY", arena),
                                    from_environment("AWS_SESSION_TOKEN", arena)};

    load_file(&keys, "AWS_SHARED_CREDENTIALS_FILE", "credentials", arena);
    load_file(&keys, "AWS_CONFIG_FILE", "config", arena);
    return keys;
}

bool archive_aws_keys_check(const struct archive_aws_keys *keys, struct error *error)
{
    if (!keys->key_id || !keys->secret)
        return error_set(error, "there are no credentials; set both AWS_ACCESS_KEY_ID and "
                                "AWS_SECRET_ACCESS_KEY, or AWS_SHARED_CREDENTIALS_FILE and "
                                "AWS_PROFILE. On EKS, give the ServiceAccount a role, and then "
                                "start the pod again");
    return !(strpbrk(keys->key_id, "\r\n") || strpbrk(keys->token ?: "", "\r\n")) ||
           error_set(error, "the AWS credentials have a line break inside");
}
