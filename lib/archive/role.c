#include "archive/role.h"

#include "archive/service.h"
#include "base/compare.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "http/url.h"

#define MOST_TOKEN_BYTES ((size_t)64 << 10)
#define MOST_ANSWER_BYTES ((size_t)1 << 20)
#define MOST_QUOTED_BYTES 300
#define TIMEOUT_MS (20 * SECOND_MS)

#define AGENT_URL "AWS_CONTAINER_CREDENTIALS_FULL_URI"

/* Takes `text`, and gives it trimmed, or NULL if nothing is left. */
static const char *keep(struct arena *arena, char *text)
{
    AUTO_FREE char *taken = text;
    const char *trimmed = taken ? text_trim(taken + strspn(taken, "\r\n")) : "";

    return *trimmed ? arena_strdup(arena, trimmed) : NULL;
}

static bool read_token(const char *path, const char **token, struct arena *arena,
                       struct error *error)
{
    char *content = file_read(path, MOST_TOKEN_BYTES, NULL, error);

    if (!content)
        return false;
    *token = keep(arena, content);
    return *token || error_set(error, "%s is empty", path);
}

static const char *const *one_header(const char *header, struct arena *arena)
{
    const char **headers = ARENA_NEW(arena, const char *, 2);

    headers[0] = header;
    return headers;
}

/* A private cluster reaches STS only in its own region, wherever the bucket is. */
static bool ask_sts(const char *token_path, const struct archive_bucket *bucket,
                    struct http_request *request, struct arena *arena, struct error *error)
{
    const char *arn = archive_aws_setting("AWS_ROLE_ARN", "role_arn", arena), *token = NULL;
    const char *name = archive_aws_setting("AWS_ROLE_SESSION_NAME", "role_session_name", arena);
    const char *endpoint =
        archive_aws_endpoint(archive_aws_own_endpoint("AWS_ENDPOINT_URL_STS", arena), "sts",
                             archive_aws_region(arena) ?: bucket->region, arena, error);

    if (!endpoint)
        return false;
    if (!arn)
        return error_set(error, "there is a token but no role; set AWS_ROLE_ARN");
    if (!read_token(token_path, &token, arena, error))
        return false;

    /* As a form, so that no log of URLs has the token. */
    AUTO_FREE char *form = mem_strdup("?Action=AssumeRoleWithWebIdentity&Version=2011-06-15");
    http_url_add_query(&form, "RoleArn", arn);
    http_url_add_query(&form, "RoleSessionName", name ?: "reclaimd");
    http_url_add_query(&form, "WebIdentityToken", token);
    request->method = "POST";
    request->url = arena_printf(arena, "%s/", endpoint);
    request->headers = one_header("Content-Type: application/x-www-form-urlencoded", arena);
    request->body = arena_strdup(arena, form + 1);
    request->body_size = strlen(request->body);
    return true;
}

/* AWS's own rule: without TLS, a token and keys must not leave the node. */
static bool is_safe(const char *url)
{
    static const char *const agents[] = {"169.254.170.23", "fd00:ec2::23", "169.254.170.2"};
    CLEANUP(http_url_clear) struct http_url parsed;

    return http_url_parse(url, &parsed) && (parsed.secure || http_url_is_loopback(url) ||
                                            text_index(parsed.host, agents, COUNT_OF(agents)) >= 0);
}

static bool ask_agent(const char *url, struct http_request *request, struct arena *arena,
                      struct error *error)
{
    const char *path = archive_aws_setting("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", NULL, arena);
    const char *token = archive_aws_setting("AWS_CONTAINER_AUTHORIZATION_TOKEN", NULL, arena);

    if (!is_safe(url))
        return error_set(error, AGENT_URL " must be https, or name loopback or AWS's agent");
    if (path && !read_token(path, &token, arena, error))
        return false;
    if (token && strpbrk(token, "\r\n"))
        return error_set(error, "the token has a line break inside");
    request->url = url;
    request->headers =
        token ? one_header(arena_printf(arena, "Authorization: %s", token), arena) : NULL;
    request->route.proxy_url = "";
    return true;
}

bool archive_role_find(const struct archive_bucket *bucket, struct archive_role *role,
                       struct arena *arena, struct error *error)
{
    const char *token_path =
        archive_aws_setting("AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file", arena);
    const char *agent = archive_aws_setting(AGENT_URL, NULL, arena);

    *role = (struct archive_role){
        token_path ? ARCHIVE_WEB_IDENTITY
        : agent    ? ARCHIVE_POD_IDENTITY
                   : ARCHIVE_NO_ROLE,
        {.route.ca_pem = bucket->ca_pem, .timeout = TIMEOUT_MS, .max_bytes = MOST_ANSWER_BYTES}};
    if (token_path)
        return ask_sts(token_path, bucket, &role->request, arena, error);
    return !agent || ask_agent(agent, &role->request, arena, error);
}

/* STS answers in XML, and the agent in JSON. */
static const char *field(const struct http_response *response, const json_t *json,
                         const char *element, const char *key, struct arena *arena)
{
    return keep(arena, json ? mem_strdup(jsonx_string(json, key))
                            : archive_xml_element(response->body, element));
}

static bool refusal(const struct archive_role *role, const struct http_response *response,
                    const json_t *json, struct arena *arena, struct error *error)
{
    const char *code = field(response, json, "Code", "code", arena);
    const char *message = field(response, json, "Message", "message", arena);
    const char *said = code ? arena_printf(arena, "%s: %s", code, message ?: "")
                            : keep(arena, mem_strdup(response->body));
    AUTO_FREE char *quoted = text_printable(said ?: "with no reason", MOST_QUOTED_BYTES);

    return error_set(error, "%s answered %d %s", role->request.url, response->status, quoted);
}

bool archive_role_read(const struct archive_role *role, const struct http_response *response,
                       struct archive_session *session, struct arena *arena, struct error *error)
{
    if (response->failure != HTTP_ANSWERED)
        return error_set(error, "%s", response->error.text);

    json_auto_t *json =
        role->source == ARCHIVE_POD_IDENTITY ? json_loads(response->body, 0, NULL) : NULL;
    if (response->status != 200)
        return refusal(role, response, json, arena, error);

    const char *expiration = field(response, json, "Expiration", "Expiration", arena);
    instant_ms expires_at;
    session->keys = (struct archive_aws_keys){
        field(response, json, "AccessKeyId", "AccessKeyId", arena),
        field(response, json, "SecretAccessKey", "SecretAccessKey", arena),
        field(response, json, "SessionToken", "Token", arena)};
    if (!session->keys.key_id || !session->keys.secret || !session->keys.token || !expiration ||
        !time_parse(expiration, &expires_at, NULL))
        return error_set(error, "%s answered with no whole credentials", role->request.url);
    session->life = GREATER(expires_at - (response->date ?: time_now()), 0);
    return archive_aws_keys_check(&session->keys, error);
}
