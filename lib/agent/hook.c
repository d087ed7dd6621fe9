#include "agent/hook.h"

#include "agent/notice.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <dirent.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PACKAGE "reclaim_hook"
#define JOURNAL "journal"
#define KEY_LETTERS 12 /* as in shelf.py */
#define DELETION_PATIENCE_SECONDS 60

/* Each file's name and then its text, both with a NUL after them. An empty name ends the list. */
#define EMBED(name) ".asciz \"" name "\"\n.incbin \"lib/agent/hook/" name "\"\n.byte 0\n"
/* clang-format off */
__asm__(".pushsection .rodata\n"
        "agent_hook_sources:\n"
        EMBED("sitecustomize.py")
        EMBED(PACKAGE "/__init__.py")
        EMBED(PACKAGE "/agent.py")
        EMBED(PACKAGE "/huggingface.py")
        EMBED(PACKAGE "/lightning.py")
        EMBED(PACKAGE "/patch.py")
        EMBED(PACKAGE "/randomness.py")
        EMBED(PACKAGE "/ranks.py")
        EMBED(PACKAGE "/shelf.py")
        EMBED(PACKAGE "/training.py")
        ".byte 0\n"
        ".popsection");
/* clang-format on */
extern const char agent_hook_sources[] __attribute__((visibility("hidden")));

static bool make_folder(const char *hook, const char *name, mode_t mode, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/%s", hook, name);

    return (mkdir(path, mode) == 0 && chmod(path, mode) == 0) || error_errno(error, "%s", path);
}

static bool write_sources(const char *hook, struct error *error)
{
    for (const char *name = agent_hook_sources; *name;) {
        const char *text = name + strlen(name) + 1;
        AUTO_FREE char *path = mem_printf("%s/%s", hook, name);

        if (!file_replace(path, text, strlen(text), 0644, error))
            return false;
        name = text + strlen(text) + 1;
    }
    return true;
}

/* The job may change its user, so all may read the hook and write to the journal. */
char *agent_hook_write(const char *pod_uid, struct error *error)
{
    AUTO_FREE char *hook = agent_default_path("hook", pod_uid, "-XXXXXX");

    if (!mkdtemp(hook) || chmod(hook, 0755) < 0) {
        error_errno(error, "%s", hook);
        return NULL;
    }
    if (!make_folder(hook, PACKAGE, 0755, error) || !make_folder(hook, JOURNAL, 01777, error) ||
        !write_sources(hook, error))
        agent_hook_remove(TAKE(hook));
    return TAKE(hook);
}

void agent_hook_export(const char *hook, const char *checkpoint_dir)
{
    const char *own = getenv("PYTHONPATH") ?: "";
    AUTO_FREE char *path = mem_printf("%s%s%s", hook, *own ? ":" : "", own);

    setenv("PYTHONPATH", path, 1);
    setenv("RECLAIM_CHECKPOINT_DIR", checkpoint_dir, 1);
}

/* `name` is "auto-KEY-..." or ".auto-KEY", and the journal has that key. */
static bool is_journaled(const char *hook, const char *name)
{
    const char *prefix = *name == '.' ? ".auto-" : "auto-";

    if (!text_starts_with(name, prefix))
        return false;

    const char *key = name + strlen(prefix);
    AUTO_FREE char *entry = mem_printf("%s/" JOURNAL "/%.*s", hook, KEY_LETTERS, key);
    return strspn(key, "abcdefghijklmnopqrstuvwxyz") == KEY_LETTERS &&
           key[KEY_LETTERS] == (*name == '.' ? '\0' : '-') && access(entry, F_OK) == 0;
}

static void delete_journaled(const char *hook, const char *checkpoint_dir)
{
    AUTO_DIR DIR *folder = opendir(checkpoint_dir);
    struct error error;

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        AUTO_FREE char *path = mem_printf("%s/%s", checkpoint_dir, entry->d_name);

        if (is_journaled(hook, entry->d_name) && !file_remove_tree(path, &error))
            log_warn("cannot delete a save of the finished job", "error", error.text);
    }
}

void agent_hook_delete_saves(const char *hook, const char *checkpoint_dir)
{
    const struct timespec patience = {.tv_sec = DELETION_PATIENCE_SECONDS};
    pid_t pid = fork();
    sigset_t awaited;

    if (pid == 0) {
        close(STDOUT_FILENO);
        delete_journaled(hook, checkpoint_dir);
        _exit(0);
    }
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGTERM);
    while (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        if (sigtimedwait(&awaited, NULL, &patience) != SIGCHLD) {
            kill(pid, SIGKILL);
            return;
        }
    }
}

void agent_hook_remove(char *hook)
{
    if (hook)
        file_remove_tree(hook, NULL);
    free(hook);
}
