#include "agent/notice.h"

#include "base/compare.h"
#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct agent_notice agent_notice_decode(const json_t *object)
{
    const char *id = jsonx_string(object, "spec.notice.id");
    struct agent_notice notice = {
        .notice_at = jsonx_time(object, "spec.notice.noticeAt"),
        .evict_at = jsonx_time(object, "spec.notice.evictAt"),
    };

    snprintf(notice.id, sizeof(notice.id), "%s", id ? id : "");
    return notice;
}

duration_ms agent_notice_left(const struct agent_notice *notice, instant_ms now, duration_ms age)
{
    return LESSER(notice->evict_at - now, notice->evict_at - notice->notice_at - age);
}

bool agent_notice_publish(const struct agent_notice *notice, const char *path, struct error *error)
{
    if (!notice->id[0])
        return unlink(path) == 0 || errno == ENOENT || error_errno(error, "%s", path);

    json_auto_t *content =
        json_pack("{s:o,s:o*,s:o*}", "id", jsonx_text(notice->id), "noticeAt",
                  jsonx_instant(notice->notice_at), "evictAt", jsonx_instant(notice->evict_at));
    AUTO_FREE char *text = mem_check(json_dumps(content, 0));
    AUTO_FREE char *line = mem_printf("%s\n", text);

    /* Readable by all, since the job may have changed its user. */
    return file_replace(path, line, strlen(line), 0644, error);
}

char *agent_default_path(const char *name, const char *pod_uid, const char *suffix)
{
    const char *folder = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp";

    /* Pods with hostIPC share /dev/shm. */
    if (pod_uid)
        return mem_printf("%s/reclaim-%s-%s%s", folder, name, pod_uid, suffix);
    return mem_printf("%s/reclaim-%s-%d%s", folder, name, getpid(), suffix);
}
