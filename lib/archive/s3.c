/* A store in an S3 bucket. A name fixes its content, so every request is safe to repeat. */
#include "archive/backend.h"
#include "archive/bucket.h"
#include "archive/credentials.h"
#include "archive/seen.h"
#include "archive/service.h"
#include "base/text.h"
#include "http/url.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#define TIMEOUT_MS (2 * MINUTE_MS)
#define MD5_BYTES 16

struct s3 {
    struct archive_store store;
    struct archive_bucket bucket;
    struct archive_service service;
    struct archive_credentials credentials;
};

static bool explain(const struct s3 *self, const struct http_response *response,
                    struct error *error)
{
    if (response->failure != HTTP_ANSWERED)
        return error_set(error, "%s", response->error.text);

    AUTO_FREE char *code = archive_xml_element(response->body, "Code");
    AUTO_FREE char *message = archive_xml_element(response->body, "Message");
    bool moved = response->status / 100 == 3;
    return error_set(error, "%s answered %d %s: %.300s%s", self->bucket.url, response->status,
                     code ?: "with no S3 error", message ?: "is it an S3 endpoint?",
                     moved ? " (check the region)" : "");
}

/* A bucket with Object Lock asks for it. NULL where MD5 is forbidden. */
static char *md5_header(const char *data, size_t size)
{
    unsigned char raw[EVP_MAX_MD_SIZE], text[2 * MD5_BYTES];

    if (!data || EVP_Q_digest(NULL, "MD5", NULL, data, size, raw, NULL) != 1)
        return NULL;
    EVP_EncodeBlock(text, raw, MD5_BYTES);
    return mem_printf("Content-MD5: %s", text);
}

static bool send_signed(struct s3 *self, const char *url, const char *data, size_t size,
                        struct http_response *response)
{
    const struct archive_aws_keys *keys = &self->credentials.keys;
    AUTO_FREE char *scope = mem_printf("aws:amz:%s:s3", self->bucket.region);
    AUTO_FREE char *sha = mem_printf("x-amz-content-sha256: %s", digest_of(data ?: "", size).text);
    AUTO_FREE char *token =
        keys->token ? mem_printf("x-amz-security-token: %s", keys->token) : NULL;
    AUTO_FREE char *md5 = md5_header(data, size);
    const char *optional[] = {token, md5, data ? "Content-Type: application/x-ndjson" : NULL};
    const char *headers[COUNT_OF(optional) + 2] = {sha};
    struct http_request request = {.method = data ? "PUT" : NULL,
                                   .url = url,
                                   .headers = headers,
                                   .body = data,
                                   .body_size = size,
                                   .route.ca_pem = self->bucket.ca_pem,
                                   .sigv4 = {scope, keys->key_id, keys->secret},
                                   .timeout = TIMEOUT_MS,
                                   .max_bytes = ARCHIVE_SEGMENT_MAX_BYTES};

    for (size_t i = 0, count = 1; i < COUNT_OF(optional); i++)
        if (optional[i])
            headers[count++] = optional[i];
    return archive_service_call(&self->service, &request, response);
}

/* A PUT if there is `data`, else a GET. True if the answer is 200. */
static bool exchange(struct s3 *self, const char *url, const char *data, size_t size,
                     struct http_response *response, struct error *error)
{
    struct archive_credentials *credentials = &self->credentials;

    if (!archive_credentials_update(credentials, error))
        return false;
    if (send_signed(self, url, data, size, response))
        return true;
    /* A session that has expired gets 400, and one that was revoked 403. */
    if (!credentials->renew_at || (response->status != 400 && response->status != 403))
        return explain(self, response, error);
    return archive_credentials_renew(credentials, error) &&
           (send_signed(self, url, data, size, response) || explain(self, response, error));
}

static void add_keys(const struct s3 *self, const char *xml, archive_names *names)
{
    struct archive_name name;

    for (char *key; (key = archive_xml_next(&xml, "Key")); free(key))
        if (text_starts_with(key, self->bucket.prefix) &&
            archive_name_parse(key + strlen(self->bucket.prefix), &name))
            LIST_ADD(names, name);
}

/* Replaces `*token` with that of the next page, or NULL after the last. One that is among `tokens`
 * would lead in a circle. */
static bool list_page(struct s3 *self, const char *after, char **token, struct archive_seen *tokens,
                      archive_names *names, struct error *error)
{
    CLEANUP(archive_response_clear) struct http_response response = {0};
    AUTO_FREE char *url = mem_strdup(self->bucket.url);
    AUTO_FREE char *old_token = TAKE(*token);

    /* In the order of their names, which the signature needs. */
    http_url_add_query(&url, "continuation-token", old_token);
    http_url_add_query(&url, "delimiter", "/");
    http_url_add_query(&url, "list-type", "2");
    http_url_add_query(&url, "prefix", *self->bucket.prefix ? self->bucket.prefix : NULL);
    http_url_add_query(&url, "start-after", old_token ? NULL : after);
    if (!exchange(self, url, NULL, 0, &response, error))
        return false;
    if (!strstr(response.body, "</ListBucketResult>"))
        return error_set(error, "%s answered with no whole listing", self->bucket.url);
    add_keys(self, response.body, names);

    AUTO_FREE char *truncated = archive_xml_element(response.body, "IsTruncated");
    if (!text_equal(truncated, "true"))
        return true;
    *token = archive_xml_element(response.body, "NextContinuationToken");
    return (*token && **token && archive_seen_add(tokens, *token)) ||
           error_set(error, "%s cut its listing short, and gave no way on", self->bucket.url);
}

static bool list(struct archive_store *store, int64_t first, archive_names *names,
                 struct error *error)
{
    struct s3 *self = (struct s3 *)store;
    AUTO_FREE char *after =
        first > 0 ? mem_printf("%s%010" PRId64, self->bucket.prefix, first) : NULL;
    AUTO_FREE char *token = NULL;
    CLEANUP(archive_seen_clear) struct archive_seen tokens = {0};

    do
        if (!list_page(self, after, &token, &tokens, names, error))
            return false;
    while (token);
    return true;
}

static char *url_of(const struct s3 *self, const char *name)
{
    return mem_printf("%s%s%s", self->bucket.url, self->bucket.prefix, name);
}

static enum archive_got get(struct archive_store *store, const char *name, char **data,
                            size_t *size, struct error *error)
{
    CLEANUP(archive_response_clear) struct http_response response = {0};
    struct s3 *self = (struct s3 *)store;
    AUTO_FREE char *url = url_of(self, name);

    if (exchange(self, url, NULL, 0, &response, error)) {
        *data = TAKE(response.body);
        *size = response.size;
        return ARCHIVE_GOT;
    }

    AUTO_FREE char *code =
        response.status == 404 ? archive_xml_element(response.body, "Code") : NULL;
    return text_equal(code, "NoSuchKey") ? ARCHIVE_NOT_THERE : ARCHIVE_GET_FAILED;
}

static bool put(struct archive_store *store, const char *name, const char *data, size_t size,
                struct error *error)
{
    CLEANUP(archive_response_clear) struct http_response response = {0};
    struct s3 *self = (struct s3 *)store;
    AUTO_FREE char *url = url_of(self, name);

    return exchange(self, url, data, size, &response, error);
}

static void clear(struct archive_store *store)
{
    struct s3 *self = (struct s3 *)store;

    archive_credentials_clear(&self->credentials);
    archive_service_close(&self->service);
    arena_clear(&self->bucket.arena);
}

struct archive_store *archive_s3_open(const char *url, struct error *error)
{
    size_t length = strcspn(url, "?");
    struct archive_bucket bucket;

    length -= length > strlen("s3://") && url[length - 1] == '/';
    if (!archive_bucket_parse(url, &bucket, error)) {
        arena_clear(&bucket.arena);
        error_wrap(error, "%.*s", (int)length, url);
        return NULL;
    }

    struct s3 *self = mem_alloc(1, sizeof(*self));
    self->store = (struct archive_store){mem_strndup(url, length), list, get, put, clear};
    self->bucket = bucket;
    self->credentials =
        (struct archive_credentials){.bucket = &self->bucket, .service = &self->service};
    archive_service_open(&self->service);
    return &self->store;
}
