#include "agent/word_pipe.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* All that a pipe holds, so that no read ends in mid-line. */
#define PIPE_BYTES (64 * 1024)
#define QUOTED_BYTES 80

static enum agent_word_kind kind_of(const char *name, size_t length)
{
    static const char *const names[] = {"",       "saved",   "resumed", "done",
                                        "untold", "unsaved", "hooked"};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
            return (enum agent_word_kind)i;
    return AGENT_WORD_NONE;
}

static bool read_step(const char *text, int64_t *step)
{
    char *end;

    errno = 0;
    *step = strtoll(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno && !*end;
}

bool agent_word_parse(char *line, struct agent_word *word, struct error *error)
{
    line = text_trim(line + text_bom_length(line));

    size_t length = strcspn(line, " \t");
    const char *rest = text_trim(line + length);

    *word = (struct agent_word){kind_of(line, length), NULL, -1};
    if ((word->kind == AGENT_WORD_SAVED || word->kind == AGENT_WORD_UNSAVED) && *rest)
        word->text = rest;
    if (!*line || word->text || (word->kind && !*rest) ||
        (word->kind == AGENT_WORD_RESUMED && read_step(rest, &word->step)))
        return true;

    AUTO_FREE char *said = text_printable(line, QUOTED_BYTES);
    return error_set(error,
                     "\"%s\" is not saved [PATH], resumed [STEP], unsaved [REASON], done or untold",
                     said);
}

int agent_word_pipe_open(const char *path, struct error *error)
{
    struct stat status;
    bool is_there = mkfifo(path, 0600) == 0 || errno == EEXIST;
    /* For writing too, or it would read as closed whenever the job is not speaking. */
    int fd = is_there ? open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC) : -1;

    if (fd < 0) {
        error_errno(error, "%s", path);
    } else if (fstat(fd, &status) < 0 || !S_ISFIFO(status.st_mode)) {
        error_set(error, "%s: it exists, and is no named pipe", path);
        close(fd);
        return -1;
    } else {
        fchmod(fd, 0622); /* the job may have changed its user */
    }
    return fd;
}

void agent_word_pipe_read(int fd, void (*hear)(void *context, const struct agent_word *word),
                          void *context)
{
    AUTO_FREE char *text = mem_alloc(PIPE_BYTES + 1, 1);
    struct agent_word word;
    struct error error;

    if (read(fd, text, PIPE_BYTES) <= 0)
        return;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (!agent_word_parse(line, &word, &error))
            log_warn("the job's word is not understood", "error", error.text);
        else if (word.kind)
            hear(context, &word);
    }
}
