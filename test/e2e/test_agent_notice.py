"""`reclaim-agent run` against the lab's API server: its ReclaimAgent, notices and answers.

The tests play reclaimd's part, and write spec.notice themselves.
"""

import os
import shlex
import socket
import sys
import threading
import time
from contextlib import suppress

import pytest
from agent_rig import FOREVER, TRAIN, Agent, Channel, agent, channel, instant, job, tenant

from lab import IDLE, Cohort, Tenant, dig, manifest, seconds, wait_for

__all__ = ["agent", "channel", "tenant"]  # fixtures


def test_the_object_belongs_to_the_pod_and_comes_back(agent: Agent, channel: Channel) -> None:
    agent.start(IDLE)
    status = channel.wait("status")
    first = channel.get()
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "job"}
    assert first["metadata"]["ownerReferences"] == [owner | {"uid": channel.pod["metadata"]["uid"]}]
    assert list(status) == ["startedAt"]
    assert "spec" not in first

    channel.api.delete(*channel.key)
    assert channel.wait("status") == status
    assert channel.get()["metadata"]["uid"] != first["metadata"]["uid"]


def test_a_notice_is_heard_after_the_connection_breaks(agent: Agent, channel: Channel) -> None:
    server = ("127.0.0.1", int(agent.env["KUBERNETES_SERVICE_PORT"]))
    ends: list[socket.socket] = []

    def pump(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def relay(listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                pair = listener.accept()[0], socket.create_connection(server)
                ends.extend(pair)
                for way in (pair, pair[::-1]):
                    threading.Thread(target=pump, args=way, daemon=True).start()

    def cut(*sockets: socket.socket) -> None:
        for each in sockets:
            with each, suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=relay, args=[listener], daemon=True).start()
    agent.env["KUBERNETES_SERVICE_PORT"] = str(listener.getsockname()[1])
    try:
        agent.start(job("pass"))
        channel.wait("status")
        cut(*ends)
        agent.wait_for_notice_file(channel.give_notice())
        agent.wait_for_output("watching again")
    finally:
        cut(listener, *ends)


def test_the_api_server_may_have_a_name(agent: Agent, channel: Channel) -> None:
    agent.env["KUBERNETES_SERVICE_HOST"] = "localhost"
    agent.start(job("pass"))
    agent.wait_for_notice_file(channel.give_notice())


def test_a_token_that_comes_late_is_used(agent: Agent, channel: Channel) -> None:
    (agent.account / "token").rename(agent.folder / "token")
    agent.start(job("pass"))
    agent.wait_for_output("ready")
    (agent.folder / "token").rename(agent.account / "token")
    assert channel.wait("status")["startedAt"]


def test_an_earlier_pods_object_is_waited_out(agent: Agent, channel: Channel) -> None:
    kind, name, namespace = channel.key
    keeper = channel.api.get("ServiceAccount", "default", namespace)["metadata"]["uid"]
    notice = {"id": "old", "noticeAt": instant(0), "evictAt": instant(600)}
    stale = manifest("reclaimd.io/v1alpha1", kind, name, namespace, spec={"notice": notice})
    owner = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": keeper}
    stale["metadata"]["ownerReferences"] = [owner]
    channel.api.create(stale)

    agent.start(job("pass"))
    agent.wait_for_output("to be collected")
    assert "status" not in channel.get()
    channel.api.delete(*channel.key)
    channel.wait("status")
    assert "notice given" not in agent.output()


@pytest.mark.parametrize("skew", [0, 3600, -3600])
def test_a_checkpoint_answers_the_notice_whatever_the_clocks_say(
    agent: Agent, channel: Channel, skew: int
) -> None:
    agent.env["RECLAIM_SIGNAL"] = ""
    agent.start([*TRAIN, *FOREVER, "--save-seconds=0.3"])
    agent.wait_for_notice_file(channel.give_notice(skew=skew))
    answer = channel.wait("status.checkpoint", notice="n1")
    assert (answer["verdict"], answer["format"]) == ("Valid", "manifest")
    assert answer["path"] == str(agent.checkpoints / f"step-{answer['step']}")
    assert answer["depth"] == "Content" or skew < 0


def test_checkpoints_are_reported_outside_notice(agent: Agent, channel: Channel) -> None:
    agent.start([*TRAIN, "--steps=1000000", "--save-every=10"])
    first = channel.wait("status.checkpoint", verdict="Valid", depth="Structure", notice=None)
    wait_for("a later one", lambda: dig(channel.get(), "status.checkpoint.step") > first["step"])


def test_a_checkpoint_older_than_the_notice_is_no_answer(agent: Agent, channel: Channel) -> None:
    old = agent.checkpoints / "step-1" / "reclaim-manifest.json"
    agent.run([*TRAIN, "--steps=1", "--save-every=1"])
    os.utime(old, (time.time() + 3600,) * 2)
    (agent.checkpoints / "step-2").mkdir()
    agent.start(job("(folder / 'step-2/model.safetensors').write_bytes(whole[:-1])"))
    channel.wait("status.checkpoint", step=1)

    for _, obj in channel.api.watch("ReclaimAgent", channel.key[2], timeout=60):
        if "spec" not in obj:
            channel.give_notice()
        elif dig(obj, "status.checkpoint.notice"):
            break
    answer = obj["status"]["checkpoint"]
    assert (answer["verdict"], answer["step"], answer.get("digest")) == ("Invalid", 2, None)

    channel.set_notice(None)
    channel.wait("status.checkpoint", verdict="Valid", step=1, notice=None, reason=None)


def test_a_truncated_checkpoint_is_invalid_until_it_is_whole(
    agent: Agent, channel: Channel
) -> None:
    agent.start(job("(folder / 'step-5.safetensors').write_bytes(whole[:-1])"))
    channel.give_notice()
    answer = channel.wait("status.checkpoint", notice="n1")
    assert answer["verdict"] == "Invalid"
    assert "step-5.safetensors: truncated" in answer["reason"]

    with (agent.checkpoints / "step-5.safetensors").open("ab") as file:
        file.write(b"4")
    channel.wait("status.checkpoint", verdict="Valid", step=5, notice="n1", reason=None)


def test_a_save_that_never_ends_is_invalid_before_the_deadline(
    agent: Agent, channel: Channel
) -> None:
    trickle = """with open(folder / 'step-5.safetensors', 'wb', 0) as file:
        while file.write(b'x'): time.sleep(0.02)"""
    agent.start(job(trickle))
    agent.wait_for_output("ready")
    notice = channel.give_notice(length=10)
    answer = channel.wait("status.checkpoint", verdict="Invalid", notice="n1")
    assert seconds(answer["verifiedAt"]) < seconds(notice["evictAt"])


def test_a_moved_deadline_is_no_new_notice_but_a_new_id_is(agent: Agent, channel: Channel) -> None:
    agent.start(job("(folder / 'step-5.safetensors').write_bytes(whole)"))
    notice = channel.give_notice()
    agent.wait_for_output("signalled True")
    moved = notice | {"evictAt": instant(900)}
    channel.set_notice(moved)
    agent.wait_for_notice_file(moved)
    channel.wait("status.checkpoint", verdict="Valid", notice="n1")
    assert agent.output().count("signalled") == 1

    agent.wait_for_notice_file(channel.give_notice("n2"))
    channel.wait("status.checkpoint", verdict="Valid", notice="n2")
    assert agent.output().count("signalled") == 2


def test_leaves_reaches_past_a_shell_and_spares_bystanders(agent: Agent, channel: Channel) -> None:
    loader = "if os.fork() == 0: wait_for('finish'); os._exit(0)"
    agent.env["RECLAIM_SIGNAL_TARGET"] = "leaves"
    agent.start(["sh", "-c", f"{shlex.join(job('pass', loader))} | cat; echo shell $?"])
    channel.give_notice()
    agent.wait_for_output("signalled True")
    (agent.checkpoints / "finish").touch()
    agent.wait_for_output("shell 0")
    assert agent.output().count("signalled") == 1


# Stands for torchrun: it would stop its ranks on SIGTERM, and die of SIGUSR1.
LAUNCHER = """
import signal, subprocess, sys
signal.signal(signal.SIGTERM, lambda *_: print("launcher stopped", flush=True))
ranks = [subprocess.Popen(sys.argv[1:]) for _ in range(2)]
print("ranks", [rank.wait() for rank in ranks], flush=True)
"""


def test_leaves_reaches_a_trainer_that_has_helpers_and_spares_them(
    agent: Agent, channel: Channel
) -> None:
    helpers = """import atexit, subprocess
helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
atexit.register(lambda: (helper.stdin.close(), say("helper", helper.wait())))"""
    ranks = [sys.executable, "-c", LAUNCHER, *job("pass", helpers)]
    agent.env["RECLAIM_SIGNAL_TARGET"] = "leaves"
    # With a trap on EXIT, bash catches the signal only to die of it.
    agent.start(["bash", "-c", f"trap : EXIT; {shlex.join(ranks)}; echo shell $?"])
    agent.wait_for_output("ready", 2)
    channel.give_notice()
    agent.wait_for_output("signalled", 2)
    (agent.checkpoints / "finish").touch()
    agent.wait_for_output("shell 0")
    assert "ranks [0, 0]" in agent.output()
    assert agent.output().count("helper 0") == 2


def test_leaves_spares_a_launcher_that_would_stop_its_ranks(agent: Agent, channel: Channel) -> None:
    rank = job("pass", "signal.signal(signal.SIGTERM, lambda *_: say('terminated'))")
    agent.env |= {"RECLAIM_SIGNAL_TARGET": "leaves", "RECLAIM_SIGNAL": "SIGTERM"}
    agent.start([sys.executable, "-c", LAUNCHER, *rank])
    agent.wait_for_output("ready", 2)
    channel.give_notice()
    agent.wait_for_output("terminated", 2)
    (agent.checkpoints / "finish").touch()
    agent.wait_for_output("ranks [0, 0]")
    assert "launcher stopped" not in agent.output()


def test_a_data_loader_does_not_run_the_handler_it_inherited(
    agent: Agent, channel: Channel
) -> None:
    loader = """signal.signal(signal.SIGUSR1, lambda *_: say("loader saved"))
if os.fork() == 0:
    pathlib.Path("/proc/self/comm").write_text("pt_data_worker")
    say("loading"); wait_for("finish"); say("loaded"); os._exit(0)"""
    agent.env["RECLAIM_SIGNAL_TARGET"] = "leaves"
    agent.start(job("pass", loader))
    agent.wait_for_output("loading")
    agent.wait_for_output("ready")
    channel.give_notice()
    agent.wait_for_output("signalled")
    (agent.checkpoints / "finish").touch()
    agent.wait_for_output("loaded")
    assert "loader saved" not in agent.output()


def test_what_a_job_saved_as_it_ended_is_reported_before_the_exit(
    agent: Agent, channel: Channel
) -> None:
    agent.run([*TRAIN, "--steps=2", "--save-every=1"], "--poll-interval=1h")
    # The exit waits only briefly for the API, so the job holds back until the agent has reached it.
    go, train = agent.folder / "go", shlex.join([*TRAIN, "--steps=4", "--save-every=1"])
    script = f"until [ -e {go} ]; do sleep 0.1; done; exec {train}"
    agent.start(["sh", "-c", script], "--poll-interval=1h")
    channel.wait("status.resumedFrom", step=2)
    go.touch()

    assert agent.process.wait(60) == 0
    channel.wait("status.checkpoint", step=4)


def test_a_start_under_notice_waits_for_the_handler(agent: Agent, channel: Channel) -> None:
    agent.start(job("pass"))
    notice = channel.give_notice()
    agent.wait_for_output("signalled")
    agent.kill()
    agent.notice_file.write_text("{}")

    agent.start(job("say('survived')", "say('importing'); wait_for('imported')"))
    agent.wait_for_output("importing")
    agent.wait_for_notice_file(notice)
    (agent.checkpoints / "imported").touch()
    agent.wait_for_output("survived")


def test_a_job_that_never_shows_a_handler_is_signalled_in_the_end(
    agent: Agent, channel: Channel
) -> None:
    wanted = "[signal.SIGUSR1]"
    block = f"signal.pthread_sigmask(signal.SIG_BLOCK, {wanted})"
    agent.start(job("pass", f"{block}; signal.sigwait({wanted}); say('received')"))
    channel.give_notice()
    agent.wait_for_output("received")


def test_a_job_that_exits_on_notice_is_not_complete(agent: Agent, channel: Channel) -> None:
    agent.start(job("(folder / 'step-5.safetensors').write_bytes(whole); sys.exit(0)"))
    channel.give_notice()
    channel.wait("status.checkpoint", verdict="Valid", proof="Exit", notice="n1")
    agent.wait_for_output("waiting for eviction")
    assert channel.evict(agent) == 143


def test_nor_is_one_that_exits_with_0_on_eviction(agent: Agent, channel: Channel) -> None:
    agent.start(job("pass", "signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))"))
    channel.give_notice()
    agent.wait_for_output("signalled")
    assert channel.evict(agent) == 143


@pytest.mark.parametrize("exits_first", [True, False])
def test_withdrawal_starts_again_a_job_that_obeyed(
    agent: Agent, channel: Channel, exits_first: bool
) -> None:
    saved = agent.checkpoints / "step-5.safetensors"
    agent.start(job(f"(folder / '{saved.name}').write_bytes(whole); wait_for('exit'); sys.exit(0)"))
    started = channel.wait("status")["startedAt"]
    channel.give_notice()
    answer = channel.wait("status.checkpoint", verdict="Valid", notice="n1")
    if exits_first:
        (agent.checkpoints / "exit").touch()
        agent.wait_for_output("waiting for eviction")
    channel.set_notice(None)
    wait_for("the notice file to go", lambda: not agent.notice_file.exists())
    (agent.checkpoints / "exit").touch()

    agent.wait_for_output(f"ready {saved}")
    channel.wait("status.resumedFrom", step=5, path=str(saved), digest=answer["digest"])
    assert dig(channel.get(), "status.startedAt") > started
    assert dig(channel.get(), "status.checkpoint.notice") is None
    (agent.checkpoints / "finish").touch()
    assert agent.process.wait(60) == 0


def test_as_pid_1_it_saves_on_notice_and_the_next_pod_resumes(
    cohort: Cohort, tenant: Tenant
) -> None:
    training = cohort.submit(
        tenant,
        "train",
        command=["sh", "-c", f"echo parent $PPID; {shlex.join([*TRAIN, *FOREVER])}; exit"],
        annotations={"reclaimd.io/signal": "SIGUSR1", "reclaimd.io/signal-target": "leaves"},
        agent=True,
        patch={"spec": {"backoffLimit": 1}},
    )
    training.wait_for_output("parent 1\n")
    first = Channel(cohort.api, training.pods()[0])
    first.give_notice()
    answer = first.wait("status.checkpoint", verdict="Valid", depth="Content", notice="n1")
    training.wait_for_output(f"saved step {answer['step']}\n")

    cohort.api.delete("Pod", *first.key[1:])
    assert training.wait_for_event("exit").exit_code == 143
    training.wait_for_output("resumed from step")
    (replacement,) = (pod for pod in training.pods() if dig(pod, "metadata.name") != first.key[1])
    second = Channel(cohort.api, replacement)
    second.wait("status.resumedFrom", step=answer["step"], digest=answer["digest"])
    assert f"resumed from step {answer['step']}\n" in training.output()


@pytest.mark.long
def test_a_watch_that_is_silent_for_a_minute_stays_up(agent: Agent, channel: Channel) -> None:
    agent.start(job("pass"))
    channel.wait("status")
    time.sleep(70)  # past the limits for connecting, and libevent's own for a reply
    agent.wait_for_notice_file(channel.give_notice())

    assert "warn" not in agent.output()
