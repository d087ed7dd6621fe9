#include "archive/aws.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_FILE_BYTES ((size_t)1 << 20)

/* A Secret that was made from a file often ends in a newline. */
static char *from_environment(const char *name)
{
    AUTO_FREE char *value = mem_strdup(getenv(name) ?: "");

    return *text_trim(value) ? mem_strdup(text_trim(value)) : NULL;
}

static char *read_aws_file(const char *variable, const char *name)
{
    AUTO_FREE char *path = from_environment(variable);

    if (!path && getenv("HOME"))
        path = mem_printf("%s/.aws/%s", getenv("HOME"), name);
    return path ? file_read(path, MOST_FILE_BYTES, NULL, NULL) : NULL;
}

static bool is_profile(char *heading)
{
    AUTO_FREE char *profile = from_environment("AWS_PROFILE");

    heading[strcspn(heading, "]")] = '\0';
    heading = text_trim(heading);
    if (text_starts_with(heading, "profile "))
        heading = text_trim(heading + strlen("profile "));
    return text_equal(heading, profile ?: "default");
}

static char *from_profile(const char *file, const char *key)
{
    AUTO_FREE char *copy = mem_strdup(file);
    bool inside = false;

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        char *value = strchr(line = text_trim(line), '=');

        if (*line == '[') {
            inside = is_profile(line + 1);
        } else if (inside && value) {
            *value++ = '\0';
            if (text_equal(text_trim(line), key) && *text_trim(value))
                return mem_strdup(text_trim(value));
        }
    }
    return NULL;
}

char *archive_aws_setting(const char *variable, const char *key)
{
    AUTO_FREE char *config = key ? read_aws_file("AWS_CONFIG_FILE", "config") : NULL;

    return from_environment(variable) ?: from_profile(config, key);
}

/* All three come from one reading, so that a rotation cannot mix two sets. */
static void load_file(struct archive_aws_credentials *credentials, const char *variable,
                      const char *name)
{
    if (credentials->key_id || credentials->secret)
        return;

    AUTO_FREE char *file = read_aws_file(variable, name);
    archive_aws_credentials_clear(credentials);
    credentials->key_id = from_profile(file, "aws_access_key_id");
    credentials->secret = from_profile(file, "aws_secret_access_key");
    credentials->token = from_profile(file, "aws_session_token");
}

bool archive_aws_credentials_load(struct archive_aws_credentials *credentials, struct error *error)
{
    credentials->key_id = from_environment("AWS_ACCESS_KEY_ID");
    credentials->secret = from_environment("AWS_SECRET_ACCESS_KEY");
    credentials->token = from_environment("AWS_SESSION_TOKEN");
    load_file(credentials, "AWS_SHARED_CREDENTIALS_FILE", "credentials");
    load_file(credentials, "AWS_CONFIG_FILE", "config");
    if (!credentials->key_id || !credentials->secret)
        return error_set(error,
                         "there are no credentials; set both AWS_ACCESS_KEY_ID and "
                         "AWS_SECRET_ACCESS_KEY, or AWS_SHARED_CREDENTIALS_FILE and AWS_PROFILE");
    if (strpbrk(credentials->key_id, "\r\n") || strpbrk(credentials->token ?: "", "\r\n"))
        return error_set(error, "the AWS credentials have a line break inside");
    return true;
}

void archive_aws_credentials_clear(struct archive_aws_credentials *credentials)
{
    free(credentials->key_id);
    free(credentials->secret);
    free(credentials->token);
    *credentials = (struct archive_aws_credentials){0};
}
