/* What the agent reads beside checkpoints. */
#include "fuzz.h"

#include "agent/notice.h"
#include "agent/process.h"
#include "agent/verifier.h"
#include "agent/word_pipe.h"
#include "base/compare.h"

#include <ctype.h>
#include <signal.h>
#include <string.h>

/* What a verify command printed, with either exit code. */
FUZZ(verify_output)
{
    static struct agent_capture capture;

    capture.out.size = LESSER(size, (size_t)AGENT_CAPTURE_MAX_BYTES);
    memcpy(capture.out.text, text, capture.out.size);
    for (capture.code = 0; capture.code <= 1; capture.code++) {
        struct checkpoint found = agent_verifier_judge(&capture, size % 2 ? "/ckpt" : NULL);
        json_auto_t *status = checkpoint_to_json(&found);

        if (found.verdict == CHECKPOINT_VALID)
            REQUIRE(!capture.code && found.step >= 0 && jsonx_string(status, "path"));
        else
            REQUIRE(found.step == CHECKPOINT_NO_STEP && jsonx_string(status, "reason"));
    }
}

/* A ReclaimAgent, through to the notice file. */
FUZZ_TREE(notice)
{
    json_auto_t *object = json_loadb(text, size, 0, NULL);
    struct agent_notice notice = agent_notice_decode(object);

    agent_notice_left(&notice, FUZZ_NOW, SECOND_MS);
    REQUIRE(agent_notice_publish(&notice, fuzz_path("notice"), NULL));
}

/* Files of /proc, each named as in "2/cmdline". A job chooses its own name and command line. */
FUZZ(processes)
{
    for (struct fuzz_part rest = {.data = text, .size = size}, part;
         fuzz_next_part(&rest, &part);) {
        AUTO_FREE char *name = mem_printf("proc/%s", part.name);

        if (isdigit((unsigned char)name[5]) && name[6] == '/' && !strstr(name, ".."))
            fuzz_write(name, part.data, part.size);
    }

    AUTO_LIST agent_pids leaves = agent_process_leaves(1, size % 2 ? SIGTERM : SIGUSR1);
    LIST_EACH(pid, &leaves) {
        agent_process_handles(*pid, SIGUSR1);
        agent_process_awaits(*pid, SIGRTMAX);
    }
}

/* A line that the job wrote to its pipe. */
FUZZ(job_word)
{
    AUTO_FREE char *line = mem_strdup(text);
    struct agent_word word;
    struct error error;

    if (!agent_word_parse(line, &word, &error))
        REQUIRE(error.text[0]);
    else
        REQUIRE(
            (!word.text || ((word.kind == AGENT_WORD_SAVED || word.kind == AGENT_WORD_UNSAVED) &&
                            word.text[0])) &&
            (word.step == -1 || (word.kind == AGENT_WORD_RESUMED && word.step >= 0)));
}
