#include "agent/capture.h"

#include "agent/environment.h"
#include "agent/job.h"
#include "base/compare.h"
#include "base/json.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_EVERY 20

struct pipes {
    struct pipe {
        int reader, writer;
    } out, err;
};

static void pipes_close(const struct pipes *pipes)
{
    mem_close_at(&pipes->out.reader);
    mem_close_at(&pipes->out.writer);
    mem_close_at(&pipes->err.reader);
    mem_close_at(&pipes->err.writer);
}

/* Its ends lie above the standard streams, of which a worker has closed two. */
static bool open_pipe(struct pipe *opened)
{
    int ends[2];

    if (pipe(ends) < 0)
        return false;
    opened->reader = fcntl(ends[0], F_DUPFD, STDERR_FILENO + 1);
    opened->writer = fcntl(ends[1], F_DUPFD, STDERR_FILENO + 1);
    close(ends[0]);
    close(ends[1]);
    return opened->writer >= 0 && fcntl(opened->reader, F_SETFL, O_NONBLOCK) == 0;
}

/* False if there was nothing to read. */
static bool read_more(int fd, struct agent_output *output)
{
    ssize_t got = read(fd, output->text + output->size, sizeof(output->text) - output->size);

    output->size += (size_t)GREATER(got, 0);
    if (output->size > AGENT_CAPTURE_MAX_BYTES) {
        memmove(output->text, output->text + output->size - AGENT_CAPTURE_QUOTED_BYTES,
                AGENT_CAPTURE_QUOTED_BYTES);
        output->size = AGENT_CAPTURE_QUOTED_BYTES;
        output->overflowed = true;
    }
    return got > 0;
}

__attribute__((noreturn)) static void become(const char *command)
{
    json_t *words = process_command_words(command);
    const char **argv = mem_alloc(json_array_size(words) + 1, sizeof(*argv));
    sigset_t none;

    JSON_EACH(word, words)
        argv[word_index] = json_string_value(word);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    execvp(argv[0], (char *const *)argv);
    int cause = errno;
    dprintf(STDERR_FILENO, "%s: %s\n", argv[0], strerror(cause));
    _exit(cause == ENOENT ? AGENT_NOT_FOUND : AGENT_CANNOT_RUN);
}

/* A worker is ended by SIGKILL, and so cannot clean up. This process stands between it and the
 * command to do that, on SIGTERM too. It never waits for a command that is stuck on a volume. */
__attribute__((noreturn)) static void guard(const struct agent_settings *settings,
                                            const struct pipes *pipes, pid_t caller)
{
    sigset_t wanted;
    int status = SIGKILL;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGCHLD);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(pipes->out.writer, STDOUT_FILENO);
    dup2(pipes->err.writer, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
    agent_environment_restore();
    if (settings->checkpoint_dir)
        setenv("RECLAIM_CHECKPOINT_DIR", settings->checkpoint_dir, 1);

    pid_t pid = getppid() == caller ? fork() : -1;
    if (pid < 0)
        _exit(AGENT_CANNOT_RUN);
    setpgid(pid, pid); /* in both, so that neither has to be first */
    if (pid == 0)
        become(settings->verify_command);
    while (sigwaitinfo(&wanted, NULL) != SIGTERM && waitpid(pid, &status, WNOHANG) == 0)
        continue;
    kill(-pid, SIGKILL);
    _exit(agent_job_exit_code(status));
}

static bool collect(const struct pipes *pipes, pid_t pid, duration_ms limit,
                    struct agent_capture *capture, struct error *error)
{
    struct pollfd ready[] = {{pipes->out.reader, POLLIN, 0}, {pipes->err.reader, POLLIN, 0}};
    duration_ms deadline = time_monotonic() + limit;
    bool ended = false, more = true;
    int status = 0;

    while ((!ended || more) && !capture->out.overflowed && time_monotonic() < deadline) {
        poll(ready, COUNT_OF(ready), ended ? 0 : LOOK_EVERY);
        ended = ended || waitpid(pid, &status, WNOHANG) == pid;
        more = read_more(pipes->out.reader, &capture->out);
        more |= read_more(pipes->err.reader, &capture->err);
    }
    if (!ended) {
        kill(pid, SIGTERM);
        waitpid(pid, NULL, 0);
    }
    capture->code = agent_job_exit_code(status);
    if (capture->out.overflowed)
        return error_set(error, "printed more than 64 KiB; have it print only the step");
    return ended || error_set(error, "did not finish within %s", duration_format(limit).text);
}

bool agent_capture_run(const struct agent_settings *settings, duration_ms limit,
                       struct agent_capture *capture, struct error *error)
{
    CLEANUP(pipes_close) struct pipes pipes = {{-1, -1}, {-1, -1}};
    pid_t caller = getpid();
    pid_t pid = open_pipe(&pipes.out) && open_pipe(&pipes.err) ? fork() : -1;

    if (pid < 0)
        return error_errno(error, "cannot be started");
    if (pid == 0)
        guard(settings, &pipes, caller);
    return collect(&pipes, pid, limit, capture, error);
}
