#include "kube/plugin.h"

#include "base/file.h"
#include "http/timer.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_OUTPUT_BYTES (1 << 20)
/* SIGCHLD belongs to the program, and a pipe may be held open by the plugin's own children. */
#define POLL_MS 10

struct kube_plugin_run {
    const struct kube_plugin *plugin;
    kube_plugin_done *on_done;
    void *context;
    duration_ms started, timeout;
    struct event *poll;
    int output;
    pid_t pid; /* 0 unless it is running */
};

typedef LIST(const char *) string_list;

static void set_variable(string_list *environment, const char *setting)
{
    size_t length = strcspn(setting, "=") + 1;

    LIST_EACH(each, environment) {
        if (strncmp(*each, setting, length) == 0) {
            *each = setting;
            return;
        }
    }
    LIST_ADD(environment, setting);
}

/* The caller frees the array, but not its strings. */
static char **environment_of(const struct kube_plugin *plugin, char *info)
{
    string_list environment = {0};

    for (char **each = environ; each && *each; each++)
        LIST_ADD(&environment, *each);
    for (size_t i = 0; i < plugin->environment.count; i++)
        set_variable(&environment, plugin->environment.items[i]);
    set_variable(&environment, info);
    LIST_ADD(&environment, NULL);
    return (char **)environment.items;
}

/* Returns 0 or an errno. */
static int spawn(struct kube_plugin_run *run, char **arguments, char **environment)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t files;
    CLEANUP(posix_spawnattr_destroy) posix_spawnattr_t attributes;
    sigset_t none, all;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, run->output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    return posix_spawnp(&run->pid, arguments[0], &files, &attributes, arguments, environment);
}

static bool launch(struct kube_plugin_run *run, const char *request, struct error *error)
{
    AUTO_FREE char *info = mem_printf("KUBERNETES_EXEC_INFO=%s", request);
    AUTO_FREE char **environment = environment_of(run->plugin, info);

    run->output = memfd_create("credential", MFD_CLOEXEC);
    if (run->output < 0)
        return error_errno(error, "cannot make room for its output");
    int failure = spawn(run, (char **)run->plugin->arguments.items, environment);
    if (failure)
        return error_set(error, "cannot run it: %s; %s", strerror(failure),
                         run->plugin->install_hint ?: "install it, or correct exec.command");
    return true;
}

static void name_plugin(const struct kube_plugin_run *run, struct error *error)
{
    error_wrap(error, "exec plugin %s", run->plugin->arguments.items[0]);
}

static bool has_ended(struct kube_plugin_run *run, int *status)
{
    if (run->pid && waitpid(run->pid, status, WNOHANG) != 0)
        run->pid = 0;
    return !run->pid;
}

static bool may_go_on(const struct kube_plugin_run *run, struct error *error)
{
    struct stat output;

    if (fstat(run->output, &output) == 0 && output.st_size > MAX_OUTPUT_BYTES)
        return error_set(error, "it printed more than %d bytes", MAX_OUTPUT_BYTES);
    if (time_monotonic() - run->started >= run->timeout)
        return error_set(error, "it did not finish within %s; run it by hand to log in",
                         duration_format(run->timeout).text);
    return true;
}

static bool collect(const struct kube_plugin_run *run, int status, struct kube_grant *grant,
                    struct error *error)
{
    if (WIFSIGNALED(status))
        return error_set(error, "it was killed by signal %d", WTERMSIG(status));
    if (WEXITSTATUS(status))
        return error_set(error, "it exited with status %d; run it by hand to see why",
                         WEXITSTATUS(status));
    lseek(run->output, 0, SEEK_SET);
    AUTO_FREE char *output = file_read_fd(run->output, MAX_OUTPUT_BYTES, NULL, error);
    return output && kube_grant_parse(output, run->plugin->api_version, grant, error);
}

static void on_poll(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct kube_plugin_run *run = context;
    struct kube_grant grant;
    struct error error;
    int status = 0;
    bool ended = has_ended(run, &status);

    if (!ended && may_go_on(run, &error)) {
        http_timer_set(run->poll, POLL_MS);
        return;
    }
    bool granted = ended && collect(run, status, &grant, &error);
    if (!granted)
        name_plugin(run, &error);
    kube_plugin_done *on_done = run->on_done;
    void *caller = run->context;
    kube_plugin_cancel(run);
    on_done(caller, granted ? &grant : NULL, granted ? NULL : &error);
}

struct kube_plugin_run *kube_plugin_start(struct event_base *loop, const struct kube_config *config,
                                          const char *ca_pem, duration_ms timeout,
                                          kube_plugin_done *on_done, void *context,
                                          struct error *error)
{
    AUTO_FREE char *request = kube_grant_request(config, ca_pem);
    struct kube_plugin_run *run = mem_alloc(1, sizeof(*run));

    *run = (struct kube_plugin_run){
        .plugin = &config->plugin,
        .on_done = on_done,
        .context = context,
        .started = time_monotonic(),
        .timeout = timeout,
        .poll = mem_check(evtimer_new(loop, on_poll, run)),
    };
    if (!launch(run, request, error)) {
        name_plugin(run, error);
        kube_plugin_cancel(run);
        return NULL;
    }
    http_timer_set(run->poll, POLL_MS);
    return run;
}

void kube_plugin_cancel(struct kube_plugin_run *run)
{
    if (!run)
        return;
    if (!has_ended(run, NULL) && kill(run->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(run->pid, NULL, 0));
    mem_close_at(&run->output);
    event_free(run->poll);
    free(run);
}
