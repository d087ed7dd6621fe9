/* A job saves in a random layout at a random speed, beside files that are no checkpoint, and is
 * stopped at a random moment. RECLAIMD_SEEDS=FIRST-LAST plays other seeds.
 *
 * The next start is named the last whole save, or else something with no proof, on which the job
 * fails and is then named the last whole save. */
#include "../checkpoint/archive.h"
#include "agent/checkpoint_detect.h"
#include "base/text.h"

#include <inttypes.h>

#define USUAL_SEEDS 80
#define BATCHES 4
#define MAX_PARTS 4

struct part {
    const char *name, *pickle; /* '@' in a name is the save's; with no pickle it is the manifest */
};

static const struct layout {
    const char *path;
    struct part parts[MAX_PARTS];
    bool provable; /* without a rename */
} layouts[] = {
    {"@.pt", {{"@.pt", PICKLE_OF_ALL}}, true},
    {"@.ckpt", {{"@.ckpt", PICKLE_OF_ALL}}, true},
    {"last.pt", {{"last.pt", PICKLE_OF_ALL}}, true},
    {"@.pth", {{"@.pth", PICKLE_OF_WEIGHTS}}, false},
    {"@", {{"@/model.pt", PICKLE_OF_WEIGHTS}, {"@/ema.pt", PICKLE_OF_WEIGHTS}}, false},
    {"a_@.pt",
     {{"b_@.pt", PICKLE_OF_WEIGHTS},
      {"c_@.pt", PICKLE_OF_OPTIMIZER},
      {"a_@.pt", PICKLE_OF_WEIGHTS}},
     true},
    {"@",
     {{"@/model.pt", PICKLE_OF_WEIGHTS},
      {"@/optimizer.bin", PICKLE_OF_OPTIMIZER},
      {"@/random_states_0.pkl", PICKLE_OF_NOTHING}},
     true},
    {"@",
     {{"@/model/a.pt", PICKLE_OF_WEIGHTS},
      {"@/optim/a.pt", PICKLE_OF_OPTIMIZER},
      {"@/buffer.pt", PICKLE_OF_NOTHING}},
     true},
    {"@",
     {{"@/rank0.pt", PICKLE_OF_ALL}, {"@/rank1.pt", PICKLE_OF_ALL}, {"@/rank2.pt", PICKLE_OF_ALL}},
     true},
    {"@",
     {{"@/model.pt", PICKLE_OF_WEIGHTS},
      {"@/optimizer.pt", PICKLE_OF_OPTIMIZER},
      {"@/reclaim-manifest.json", NULL}},
     true},
};

static const char *const places[] = {"", "run-b/", "checkpoints/", "logs/version_3/checkpoints/"};
/* Each takes the step, and then a number that is no counter. */
static const char *const namings[] = {"step-%d",          "checkpoint_%06d",  "epoch_%d_loss_0.%d",
                                      "resnet50_epoch%d", "epoch_%d_seed_42", "epoch=%d-acc=%d"};

/* The first three have no weights, and so may lie beside any job. */
static const struct part strays[] = {
    {"val_predictions.pt", PICKLE_OF_NOTHING},
    {"samples/step-9999.pt", PICKLE_OF_NOTHING},
    {"grid.pt", PICKLE_OF_NOTHING},
    {"best.pt", PICKLE_OF_WEIGHTS},
    {"export/model.pt", PICKLE_OF_WEIGHTS},
    {"best_9999.pt", PICKLE_OF_WEIGHTS},
};

struct play {
    uint64_t seed;
    unsigned random;
    const struct layout *layout;
    const char *place, *naming;
    bool renames, stopped, went_back;
    int saves;      /* that were finished */
    int moves_left; /* until it is stopped */
    duration_ms now;
    struct agent_detector detector;
    char whole[PATH_MAX]; /* the last whole save; empty while it is being overwritten */
    char answered[PATH_MAX];
};

#define REQUIRE(play, condition, found)                                                         \
    if (!(condition))                                                                           \
    ck_abort_msg("seed %" PRIu64 ": %s; the last whole save is \"%s\", and it found \"%s\" %s", \
                 (play)->seed, #condition, (play)->whole, (found)->path, (found)->reason.text)

static int pick(struct play *play, size_t count)
{
    return (int)((size_t)rand_r(&play->random) % count);
}

static void stamp(struct play *play, const char *path)
{
    struct timespec time = {1000 + ++play->now / SECOND_MS, 0};

    time.tv_nsec = play->now % SECOND_MS * 1000000;
    ck_assert(utimensat(AT_FDCWD, path, (struct timespec[]){time, time}, 0) == 0);
}

static void look(struct play *play, duration_ms after)
{
    const struct checkpoint *answer = &play->detector.reported;

    if (!agent_detector_look(&play->detector, play->now += after) ||
        answer->verdict != CHECKPOINT_VALID)
        return;
    if (answer->proof) {
        REQUIRE(play, text_equal(answer->path, play->whole), answer);
    }
    if (answer->proof || !(play->layout->provable || play->renames))
        snprintf(play->answered, sizeof(play->answered), "%s", answer->path);
}

static void pause_or_stop(struct play *play)
{
    static const duration_ms pauses[] = {10, 400, 4 * SECOND_MS, 20 * SECOND_MS};

    look(play, 0);
    look(play, pauses[pick(play, COUNT_OF(pauses))]);
    play->stopped |= --play->moves_left == 0;
}

static char *path_of(const struct play *play, const char *name, const char *save,
                     const char *suffix)
{
    const char *at = strchr(name, '@');

    return at ? mem_printf("ckpt/%s%.*s%s%s%s", play->place, (int)(at - name), name, save, suffix,
                           at + 1)
              : mem_printf("ckpt/%s%s", play->place, name);
}

static void write_part(struct play *play, const char *path, const char *pickle, int step)
{
    AUTO_FREE char *folder = checkpoint_name_beside(path, ".");

    if (pickle && pick(play, 2)) {
        archive_write(path, pickle);
        ck_assert(truncate(path, pick(play, 140 + strlen(pickle))) == 0);
        stamp(play, path);
        pause_or_stop(play);
    }
    if (play->stopped)
        return;
    if (pickle) {
        archive_write(path, pickle);
    } else {
        AUTO_FREE char *data = checkpoint_name_beside(path, "data");

        volume_write(data, "weights");
        volume_write_manifest(folder, step, "data", "weights");
    }
    stamp(play, path);
}

static void save(struct play *play, int step)
{
    AUTO_FREE char *name = mem_printf(play->naming, step, pick(play, 100));
    AUTO_FREE char *path = path_of(play, play->layout->path, name, "");
    AUTO_FREE char *draft = path_of(play, play->layout->path, name, ".tmp");
    const struct part *parts = play->layout->parts;

    if (text_equal(path, play->whole))
        play->whole[0] = '\0';
    for (size_t i = 0; parts[i].name && !play->stopped; i++) {
        AUTO_FREE char *file = path_of(play, parts[i].name, name, play->renames ? ".tmp" : "");

        write_part(play, file, parts[i].pickle, step);
        if (!play->stopped && (parts[i + 1].name || play->renames))
            pause_or_stop(play);
    }
    if (play->stopped)
        return;
    ck_assert(!play->renames || rename(draft, path) == 0);
    snprintf(play->whole, sizeof(play->whole), "%s", path);
    play->answered[0] = '\0';
    play->saves++;
}

static void write_stray(struct play *play)
{
    const struct part *stray = &strays[pick(play, play->layout->provable ? COUNT_OF(strays) : 3)];
    AUTO_FREE char *path = path_of(play, stray->name, "", "");

    archive_write(path, stray->pickle);
    stamp(play, path);
}

static void give_notice(struct play *play)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list("ckpt", NULL);

    agent_detector_clear(&play->detector);
    play->detector = (struct agent_detector){
        .folder = "ckpt", .agent = getpid(), .under_notice = true, .deadline = TIME_NEVER};
    agent_detector_begin(&play->detector, listing);
}

static void check_next_start(struct play *play)
{
    AUTO_LISTING struct checkpoint_listing *listing = checkpoint_list("ckpt", NULL);
    struct checkpoint found = checkpoint_find(listing, TIME_NEVER);

    if (found.verdict == CHECKPOINT_VALID && !found.proof && !text_equal(found.path, play->whole)) {
        REQUIRE(play, !play->saves || !play->whole[0], &found);
        found = checkpoint_find_fallback(listing, found.path, TIME_NEVER);
    }
    REQUIRE(play, text_equal(found.verdict == CHECKPOINT_VALID ? found.path : "", play->whole),
            &found);
}

static void run(struct play *play)
{
    int step = 500;

    give_notice(play);
    /* One that overwrites its only save may leave none, and then an older run is all there is. */
    if (play->layout->provable && strchr(play->layout->path, '@') && pick(play, 2)) {
        archive_write("ckpt/run-a/step-2000.pt", PICKLE_OF_ALL);
        stamp(play, "ckpt/run-a/step-2000.pt");
        snprintf(play->whole, sizeof(play->whole), "ckpt/run-a/step-2000.pt");
        give_notice(play);
    }
    play->moves_left = 1 + pick(play, pick(play, 3) ? 24 : 4);
    save(play, step);
    pause_or_stop(play);
    while (!play->stopped) {
        int event = pick(play, 10);

        if (event == 0)
            give_notice(play);
        if (event < 4) {
            write_stray(play);
        } else {
            play->went_back |= event == 4;
            step += event == 4 && step > 100 ? -97 : 10;
            save(play, step);
            look(play, 0);
            look(play, AGENT_DETECTOR_SETTLE);
            REQUIRE(play, play->stopped || text_equal(play->answered, play->whole),
                    &play->detector.reported);
        }
        pause_or_stop(play);
    }
}

/* A copy gives the saves new times in any order. */
static struct play *copying;

static int copy_file(const char *path, const struct stat *status UNUSED, int type,
                     struct FTW *place UNUSED)
{
    if (type == FTW_F)
        volume_set_time(path, 9000 + pick(copying, 1000));
    return 0;
}

TEST_EACH(the_last_whole_save_is_named_and_no_proof_comes_in_mid_save, BATCHES)
{
    const char *chosen = getenv("RECLAIMD_SEEDS");
    char *rest = NULL;
    uint64_t first = chosen ? strtoull(chosen, &rest, 10) : 1;
    uint64_t last = !chosen ? USUAL_SEEDS : *rest ? strtoull(rest + 1, NULL, 10) : first;

    volume_enter();
    for (uint64_t seed = first + (uint64_t)round; seed <= last; seed += BATCHES) {
        struct play play = {.seed = seed, .random = (unsigned)seed * 2654435761U};

        play.layout = &layouts[pick(&play, COUNT_OF(layouts))];
        play.place = places[pick(&play, COUNT_OF(places))];
        play.naming = namings[pick(&play, COUNT_OF(namings))];
        play.renames = text_equal(play.layout->path, "@") && !*play.place && pick(&play, 2);
        run(&play);
        check_next_start(&play);
        if (!play.went_back && access("ckpt/run-a", F_OK) < 0) {
            copying = &play;
            nftw("ckpt", copy_file, 16, FTW_PHYS);
            check_next_start(&play);
        }
        agent_detector_clear(&play.detector);
        nftw("ckpt", volume_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
        ck_assert(mkdir("ckpt", 0700) == 0);
    }
}
