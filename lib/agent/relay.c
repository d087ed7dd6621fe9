#include "agent/relay.h"

#include "base/file.h"

#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* One read empties a pipe, unless the job has enlarged it beyond what it may without privileges. */
#define MOST_BYTES ((size_t)1024 * 1024)

static void copy(int from, int to)
{
    AUTO_FREE char *text = mem_resize(NULL, MOST_BYTES, 1);
    ssize_t size = read(from, text, MOST_BYTES);

    if (size > 0)
        file_write_all(to, text, (size_t)size);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *context)
{
    const struct agent_relay *relay = context;

    copy(fd, fd == event_get_fd(relay->readers[0]) ? STDOUT_FILENO : STDERR_FILENO);
}

bool agent_relay_start(struct agent_relay *relay, struct event_base *loop, struct error *error)
{
    *relay = (struct agent_relay){.write_ends = {-1, -1}};
    for (int i = 0, ends[2]; i < 2; i++) {
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_errno(error, "cannot make a pipe");
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
        relay->write_ends[i] = ends[1];
        relay->readers[i] =
            mem_check(event_new(loop, ends[0], EV_READ | EV_PERSIST, on_readable, relay));
        event_add(relay->readers[i], NULL);
    }
    return true;
}

void agent_relay_clear(struct agent_relay *relay)
{
    for (int i = 0; i < 2 && relay->readers[i]; i++) {
        AUTO_CLOSE int read_end = event_get_fd(relay->readers[i]);

        copy(read_end, STDOUT_FILENO + i);
        event_free(relay->readers[i]);
        close(relay->write_ends[i]);
    }
}

int agent_relay_reopen(const struct agent_relay *relay, int which)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/fd/%d", getppid(), relay->write_ends[which]);

    return open(path, O_WRONLY | O_CLOEXEC);
}
