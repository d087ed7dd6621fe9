#include "archive/bucket.h"

#include "archive/aws.h"
#include "base/file.h"
#include "base/text.h"

#include <event2/http.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define MOST_CA_BYTES ((size_t)4 << 20)

enum option { ENDPOINT, REGION, ADDRESSING, OPTIONS };

static bool read_options(char *query, const char *options[OPTIONS], struct arena *arena,
                         struct error *error)
{
    static const char *const names[OPTIONS] = {"endpoint", "region", "addressing"};

    for (char *value; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        int index = text_index(name, names, OPTIONS);

        if (index < 0)
            return error_set(
                error, "\"%s\" is no option; there are endpoint, region and addressing", name);
        if (!value || !*value || options[index])
            return error_set(error, "give %s one value", name);

        AUTO_FREE char *decoded = mem_check(evhttp_uridecode(value, 0, NULL));
        options[index] = arena_strdup(arena, decoded);
    }
    return true;
}

static bool is_plain(const char *text)
{
    return *text && !text[strspn(text, PLAIN)] && !text_equal(text, ".") && !text_equal(text, "..");
}

static bool read_prefix(char *path, struct archive_bucket *bucket, struct error *error)
{
    bucket->prefix = "";
    for (const char *part; (part = strsep(&path, "/")) && (*part || path);) {
        if (!is_plain(part))
            return error_set(error, "a prefix has only letters, digits, '.', '_' and '-' between "
                                    "single slashes");
        bucket->prefix = arena_printf(&bucket->arena, "%s%s/", bucket->prefix, part);
    }
    return true;
}

/* Other servers seldom have a name for each bucket, and AWS's certificate covers none with a dot.
 */
static bool build_url(const char *options[OPTIONS], const char *name, struct archive_bucket *bucket,
                      struct error *error)
{
    struct arena *arena = &bucket->arena;
    const char *own = options[ENDPOINT] ?: archive_aws_own_endpoint("AWS_ENDPOINT_URL_S3", arena);
    const char *addressing = options[ADDRESSING] ?: own || strchr(name, '.') ? "path" : "virtual";
    const char *endpoint = archive_aws_endpoint(own, "s3", bucket->region, arena, error);

    if (!endpoint)
        return false;

    const char *host = strstr(endpoint, "://") + strlen("://");
    if (text_equal(addressing, "path"))
        bucket->url = arena_printf(arena, "%s/%s/", endpoint, name);
    else if (text_equal(addressing, "virtual"))
        bucket->url =
            arena_printf(arena, "%.*s%s.%s/", (int)(host - endpoint), endpoint, name, host);
    return bucket->url || error_set(error, "addressing is path or virtual, not \"%s\"", addressing);
}

static bool read_authorities(struct archive_bucket *bucket, struct error *error)
{
    const char *path = archive_aws_setting("AWS_CA_BUNDLE", "ca_bundle", &bucket->arena);
    AUTO_FREE char *pem = path ? file_read(path, MOST_CA_BYTES, NULL, error) : NULL;

    bucket->ca_pem = arena_strdup(&bucket->arena, pem);
    return pem || !path;
}

bool archive_bucket_parse(const char *location, struct archive_bucket *bucket, struct error *error)
{
    struct arena *arena = &bucket->arena;
    const char *options[OPTIONS] = {0};
    AUTO_FREE char *copy = mem_strdup(location + strlen("s3://"));
    char *query = copy, *path = strsep(&query, "?");
    const char *name = strsep(&path, "/");

    *bucket = (struct archive_bucket){0};
    if (!is_plain(name))
        return error_set(error, "a bucket's name has only letters, digits, '.', '_' and '-'");
    if (!read_options(query, options, arena, error) || !read_prefix(path, bucket, error))
        return false;
    bucket->region = options[REGION] ?: archive_aws_region(arena) ?: "us-east-1";
    if (!is_plain(bucket->region))
        return error_set(error, "\"%s\" is no region", bucket->region);
    return build_url(options, name, bucket, error) && read_authorities(bucket, error);
}
