#include "kube/rig.h"

#include "base/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

const struct kube_kind rig_pods = {"v1", "Pod", "pods", true};

static FILE *real_stderr;

/* The stream alone is replaced, so that a sanitizer's report still reaches the descriptor. */
static void capture_log(void)
{
    real_stderr = stderr;
    stderr = mem_check(fopen("log", "we"));
    setvbuf(stderr, NULL, _IONBF, 0);
}

struct rig rig_open(void)
{
    struct rig rig = {.mock = mock_new(), .options.program = "test"};

    rig.folder = mem_printf("%s/reclaimd-kube-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    ck_assert(mkdtemp(rig.folder) && chdir(rig.folder) == 0);
    setenv("HOME", rig.folder, 1);
    unsetenv("KUBECONFIG");
    unsetenv("KUBERNETES_SERVICE_HOST");
    rig_write("ca.crt", "%s", rig.mock->authority.certificate);
    rig_write("token", "one\n");
    capture_log();
    return rig;
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int type UNUSED,
                        struct FTW *place UNUSED)
{
    return remove(path);
}

void rig_close(struct rig *rig)
{
    fclose(stderr);
    stderr = real_stderr;
    kube_client_free(rig->client);
    kube_config_free(rig->config);
    mock_free(rig->mock);
    json_decref(rig->result.body);
    nftw(rig->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(rig->folder);
}

void rig_write(const char *path, const char *format, ...)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0700);
    va_list arguments;

    va_start(arguments, format);
    ck_assert(vdprintf(fd, format, arguments) >= 0);
    va_end(arguments);
}

void rig_connect(struct rig *rig, const char *user)
{
    struct error error = {0};

    rig_write("config",
              "current-context: c\n"
              "contexts: [{name: c, context: {cluster: k, user: u}}]\n"
              "clusters:\n"
              "- name: k\n"
              "  cluster:\n"
              "    server: %s\n"
              "    certificate-authority: ca.crt\n"
              "    extensions:\n"
              "    - {name: client.authentication.k8s.io/exec, extension: {audience: gpus}}\n"
              "users: [{name: u, user: %s}]\n",
              rig->mock->url, user ?: "{tokenFile: token}");
    rig->config = kube_config_load("config", NULL, &error);
    ck_assert_msg(rig->config, "%s", error.text);
    rig->client = kube_client_new(rig->mock->loop, rig->config, &rig->options);
}

static void keep(void *context, const struct kube_result *result)
{
    struct rig *rig = context;

    json_decref(rig->result.body);
    rig->result = *result;
    json_incref(result->body);
    rig->answers++;
}

struct kube_call *rig_send(struct rig *rig, struct kube_request request)
{
    json_auto_t *body = json_pack("{s:i}", "spec", 1);

    request.kind = request.kind ?: &rig_pods;
    request.ns = request.ns ?: "team";
    request.name = request.name ?: "job";
    request.body = request.body ?: body;
    return kube_send(rig->client, &request, keep, rig);
}

enum kube_outcome rig_wait(struct rig *rig)
{
    int before = rig->answers;

    MOCK_UNTIL(rig->mock, rig->answers > before);
    return rig->result.outcome;
}

struct mock_request *rig_round_trip(struct rig *rig)
{
    rig_send(rig, (struct kube_request){0});
    struct mock_request *request = mock_next(rig->mock);
    mock_reply(request, 200, "{}");
    ck_assert_int_eq(rig_wait(rig), KUBE_OK);
    return request;
}

struct mock_request *rig_assert_line(struct mock_request *request, const char *text)
{
    assert_contains(request->line, text);
    return request;
}

struct mock_request *rig_assert_head(struct mock_request *request, const char *text)
{
    assert_contains(request->head, text);
    return request;
}

struct mock_request *rig_assert_body(struct mock_request *request, const char *text)
{
    assert_contains(request->body, text);
    return request;
}

int rig_count_logged(const char *text)
{
    AUTO_FREE char *log = mem_check(file_read("log", 1 << 20, NULL, NULL));
    int count = 0;

    for (const char *at = log; (at = strstr(at, text)); at++)
        count++;
    return count;
}
