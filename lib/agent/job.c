#include "agent/job.h"

#include "agent/environment.h"
#include "agent/hook.h"
#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

int agent_job_init(struct agent_job *job, struct error *error)
{
    /* Faults and a terminal's job control concern the agent itself. */
    static const int own[] = {SIGABRT, SIGBUS,  SIGFPE,  SIGILL,  SIGSEGV,
                              SIGSYS,  SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU};
    sigset_t taken;

    sigfillset(&taken);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        sigdelset(&taken, own[i]);
    sigprocmask(SIG_BLOCK, &taken, &job->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &job->on_child);
    sigaction(SIGPIPE, NULL, &job->on_pipe);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_NAME, AGENT_PROGRAM_NAME); /* after a launcher, it has the loader's */

    int fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        error_errno(error, "cannot receive signals");
    return fd;
}

int agent_job_next_signal(int fd, const struct agent_job *job)
{
    struct signalfd_siginfo info;

    while (read(fd, &info, sizeof(info)) == sizeof(info)) {
        int signal = (int)info.ssi_signo;
        /* A terminal sends these to the whole process group, so the job has them already. */
        bool typed = info.ssi_code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);

        if (signal != SIGPIPE && !(typed && job->pid && getpgid(job->pid) == getpgrp()))
            return signal;
    }
    return 0;
}

__attribute__((noreturn)) static void become(const struct agent_job *job, char *const *command)
{
    sigaction(SIGCHLD, &job->on_child, NULL);
    sigaction(SIGPIPE, &job->on_pipe, NULL);
    sigprocmask(SIG_SETMASK, &job->mask, NULL);
    execvp(command[0], command);

    int cause = errno;
    log_error("cannot run the command", "command", command[0], "error", strerror(cause));
    _exit(cause == ENOENT ? AGENT_NOT_FOUND : AGENT_CANNOT_RUN);
}

static void export(const char *variable, const char *value)
{
    if (value && value[0])
        setenv(variable, value, 1);
    else
        unsetenv(variable);
}

/* CRIU takes a tree that leads a session and holds nothing from outside. Its orphans must stay in
 * it, as they would if the job were PID 1. */
static void isolate(const int *outputs)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(outputs[0], STDOUT_FILENO);
    dup2(outputs[1], STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
}

bool agent_job_start(struct agent_job *job, char *const *command,
                     const struct agent_job_files *files, struct error *error)
{
    pid_t pid = fork();

    if (pid < 0)
        return error_errno(error, "cannot start a process");
    if (pid == 0) {
        agent_environment_restore();
        export("RECLAIM_NOTICE_FILE", files->notice);
        export("RECLAIM_WORD_FILE", files->word);
        if (files->resume_from)
            export("RECLAIM_RESUME_FROM", files->resume_from);
        if (files->hook)
            agent_hook_export(files->hook, files->checkpoint_dir);
        if (files->outputs)
            isolate(files->outputs);
        become(job, command);
    }
    job->pid = pid;
    job->started = time_monotonic();
    return true;
}

bool agent_job_runs(const struct agent_job *job)
{
    return job->pid || job->survivors.count;
}

static void signal_all(const agent_pids *pids, int signal)
{
    LIST_EACH(pid, pids)
        kill(*pid, signal);
}

/* The shells go first, so that none starts its next command on half-done work. While anyone saves,
 * those with no handler are spared: one may be the `tee` that takes its output. */
void agent_job_stop(struct agent_job *job, int signal)
{
    if (job->survivors.count || signal != SIGTERM) {
        signal_all(&job->survivors, signal);
        if (job->pid)
            kill(job->pid, signal);
        return;
    }

    CLEANUP(agent_shelled_clear)
    struct agent_shelled found = agent_process_past_shells(job->pid, signal);
    LIST_EACH(pid, &found.commands)
        if (*pid != job->pid &&
            (agent_process_handles(*pid, signal) || agent_process_awaits(*pid, signal)))
            LIST_ADD(&job->survivors, *pid);
    signal_all(&found.shells, signal);
    signal_all(job->survivors.count ? &job->survivors : &found.commands, signal);
}

int agent_job_exit_code(int status)
{
    return WIFSIGNALED(status) ? AGENT_KILLED_BY(WTERMSIG(status)) : WEXITSTATUS(status);
}

bool agent_job_reap(struct agent_job *job, int *code)
{
    bool ran = agent_job_runs(job);
    size_t living = 0;
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid != job->pid)
            continue;
        job->pid = 0;
        job->code = agent_job_exit_code(status);
    }
    LIST_EACH(survivor, &job->survivors)
        if (kill(*survivor, 0) == 0)
            job->survivors.items[living++] = *survivor;
    job->survivors.count = living;
    *code = job->code;
    return ran && !agent_job_runs(job);
}

void agent_job_clear(struct agent_job *job)
{
    free(job->survivors.items);
}
