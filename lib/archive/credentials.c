#include "archive/credentials.h"

#include "archive/role.h"
#include "base/compare.h"
#include "base/log.h"

#define AFTER_FAILURE_MS MINUTE_MS

static bool assume(const struct archive_credentials *credentials, struct archive_role *role,
                   struct archive_session *session, struct arena *arena, struct error *error)
{
    CLEANUP(archive_response_clear) struct http_response response = {0};

    if (!archive_role_find(credentials->bucket, role, arena, error))
        return false;
    if (!role->source)
        return true;
    archive_service_call(credentials->service, &role->request, &response);
    return archive_role_read(role, &response, session, arena, error);
}

bool archive_credentials_renew(struct archive_credentials *credentials, struct error *error)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct archive_session session = {archive_aws_stated_keys(&arena), 0};
    struct archive_role role = {0};

    if (!session.keys.key_id && !session.keys.secret &&
        !assume(credentials, &role, &session, &arena, error))
        return error_wrap(error, "cannot get credentials by %s",
                          role.source == ARCHIVE_WEB_IDENTITY ? "web identity" : "Pod Identity");
    if (!archive_aws_keys_check(&session.keys, error))
        return false;

    struct arena old = credentials->arena;
    credentials->arena = arena;
    arena = old;
    credentials->keys = session.keys;
    credentials->renew_at = role.source ? GREATER(time_monotonic() + session.life / 2, 1) : 0;
    return true;
}

bool archive_credentials_update(struct archive_credentials *credentials, struct error *error)
{
    struct error trouble;

    if (!credentials->renew_at)
        return archive_credentials_renew(credentials, error);
    if (time_monotonic() >= credentials->renew_at &&
        !archive_credentials_renew(credentials, &trouble)) {
        log_warn("cannot renew the AWS credentials, so the old ones stay", "error", trouble.text);
        credentials->renew_at = time_monotonic() + AFTER_FAILURE_MS;
    }
    return true;
}

void archive_credentials_clear(struct archive_credentials *credentials)
{
    arena_clear(&credentials->arena);
}
