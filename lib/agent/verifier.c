#include "agent/verifier.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

/* For the caller to free. A NUL would end it early, and so becomes '?'. */
static char *last_line(const struct agent_output *output)
{
    const char *end = output->text + output->size;

    while (end > output->text && isspace((unsigned char)end[-1]))
        end--;

    const char *newline = memrchr(output->text, '\n', (size_t)(end - output->text));
    const char *start = newline ? newline + 1 : output->text;
    while (start < end && isblank((unsigned char)*start))
        start++;

    char *line = mem_alloc((size_t)(end - start) + 1, 1);
    for (char *to = line; start < end; start++)
        *to++ = (char)(*start ?: '?');
    return line;
}

static bool check_code(const struct agent_capture *capture, struct error *error)
{
    AUTO_FREE char *stderr_line = last_line(&capture->err), *last = last_line(&capture->out);
    AUTO_FREE char *said =
        text_printable(*stderr_line ? stderr_line : last, AGENT_CAPTURE_QUOTED_BYTES);

    return capture->code == 0 ||
           error_set(error, "exited with %d%s%s", capture->code, *said ? ": " : "", said);
}

/* "STEP", or "STEP LOCATION". */
static bool parse(const char *line, const char *folder, struct checkpoint *found)
{
    char *end;

    errno = 0;
    int64_t step = strtoll(line, &end, 10);
    if (!isdigit((unsigned char)*line) || errno || (*end && !isblank((unsigned char)*end))) {
        AUTO_FREE char *said = text_printable(line, AGENT_CAPTURE_QUOTED_BYTES);
        return error_set(&found->reason, "printed \"%s\"; its last line must be the step", said);
    }

    const char *location = *end ? end + strspn(end, " \t") : folder ? folder : line;
    if (strlen(location) >= sizeof(found->path))
        return error_set(&found->reason, "printed a location of more than 4095 bytes");
    found->step = step;
    snprintf(found->path, sizeof(found->path), "%s", location);
    return true;
}

static const struct checkpoint unjudged = {.verdict = CHECKPOINT_VALID,
                                           .proof = CHECKPOINT_PROOF_COMMAND,
                                           .step = CHECKPOINT_NO_STEP,
                                           .format = "command"};

static void reject(struct checkpoint *found)
{
    error_wrap(&found->reason, "verify command");
    checkpoint_reject(found);
}

struct checkpoint agent_verifier_judge(const struct agent_capture *capture, const char *folder)
{
    struct checkpoint found = unjudged;
    AUTO_FREE char *line = last_line(&capture->out);

    if (!check_code(capture, &found.reason) || !parse(line, folder, &found))
        reject(&found);
    return found;
}

struct checkpoint agent_verifier_run(const struct agent_settings *settings, duration_ms limit)
{
    AUTO_FREE struct agent_capture *capture = mem_alloc(1, sizeof(*capture));
    struct checkpoint found = unjudged;

    if (agent_capture_run(settings, limit, capture, &found.reason))
        return agent_verifier_judge(capture, settings->checkpoint_dir);
    reject(&found);
    return found;
}
