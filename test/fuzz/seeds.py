"""seeds.py TARGET FOLDER: writes a target's first inputs and its dictionary, from the tree."""

import ast
import io
import json
import pickle
import re
import struct
import sys
import zipfile
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
LITERAL = r'"(?:[^"\\\n]|\\.)*"'


def files(*patterns: str) -> list[bytes]:
    found = [sorted(PROJECT.glob(pattern)) for pattern in patterns]
    if not all(found):
        sys.exit(f"seeds.py: there is no {patterns[found.index([])]}")
    return [path.read_bytes() for paths in found for path in paths]


def lines(pattern: str) -> list[bytes]:
    return [line for text in files(pattern) for line in text.splitlines(keepends=True)]


def literals(*patterns: str) -> list[bytes]:
    """The strings in C sources, with adjacent ones joined."""
    source = b"".join(files(*patterns)).decode("ascii", "ignore")
    runs = re.findall(rf"(?:{LITERAL}\s*)+", source.replace("'\"'", ""))
    return [ast.literal_eval(f"({run})").encode("latin-1", "ignore") for run in runs]


def with_extremes(seeds: list[bytes]) -> list[bytes]:
    """Each again with all its numbers at a limit, since an overflow often takes two."""
    number = rb'(?<!"format":)(?<=":)-?\d+(?=[,}])'
    limits = (b"%d" % limit for limit in (2**63 - 1, -(2**63), 2**31 - 1, 10**14 - 1))
    return seeds + [re.sub(number, limit, seed) for limit in limits for seed in seeds]


def parts(*named: tuple[str, bytes]) -> bytes:
    return b"".join(b"\n@@ %s\n%s" % (name.encode(), data) for name, data in named)


def spell(value: object) -> bytes:
    return json.dumps(value).encode()


def torch_file(protocol: int = 2) -> bytes:
    out = io.BytesIO()
    state = pickle.dumps({"optimizer": {"step": 9}, "step": 2**40, "lr": (0.1, b"")}, protocol)
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in (("data.pkl", state), ("data/0", b"weights"), ("version", b"3\n")):
            archive.writestr(zipfile.ZipInfo(f"a/{name}"), data)
    return out.getvalue()


def metadata(length: int, protocol: int = 4) -> bytes:
    places = [
        {"relative_path": "__0_0.distcp", "offset": i * length, "length": length} for i in (0, 1)
    ]
    return pickle.dumps({"storage_data": places}, protocol)


HEADER = spell(
    {
        "__metadata__": {"step": "7"},
        "a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]},
        "b": {"dtype": "BF16", "shape": [2, 2], "data_offsets": [8, 16]},
    }
)


def checkpoints() -> list[bytes]:
    torch, tensors = torch_file(), struct.pack("<Q", len(HEADER)) + HEADER + bytes(16)
    shard = "model-00001-of-00001.safetensors"
    entry = {"path": shard, "size": len(tensors), "sha256": sha256(tensors).hexdigest()}
    folders = [
        {"step-7/reclaim-manifest.json": spell({"version": 1, "step": 7, "files": [entry]})}
        | {f"step-7/{shard}": tensors},
        {"model.safetensors.index.json": spell({"weight_map": {"a": shard}}), shard: tensors},
        {"checkpoint-7/trainer_state.json": b'{"global_step": 7, "log": [{"l\\u00e9": NaN}]}'}
        | {"checkpoint-7/model.safetensors": tensors, "checkpoint-7/optimizer.pt": torch},
        {"latest_checkpointed_iteration.txt": b"7", "iter_0000007/mp_rank_00/model.pt": torch},
        {"latest": b"global_step7", "global_step7/zero_pp_rank_0_model_states.pt": torch},
        {"step-7/model/.metadata": metadata(len(torch)), "step-7/model/__0_0.distcp": torch * 2},
        {"7/_CHECKPOINT_METADATA": spell({"commit_timestamp_nsecs": 1}), "7/state/d": b"x"},
        {"best.ckpt": torch, "step-1.pt": torch, "last.pth": torch},
    ]
    return [parts(*folder.items()) for folder in folders]


def watches() -> list[bytes]:
    about = {"name": "a", "managedFields": [{}], "resourceVersion": "6"}
    item = spell({"metadata": about, "spec": ["\ud800\0", 2**70]})
    page = b'{"items":[%s,{]}],"metadata":{"resourceVersion":"5","continue":"%s"}}'
    gone = spell({"code": 410, "message": "too old", "details": {"retryAfterSeconds": 1}})
    events = [b'{"type":"%s","object":%s}\n' % (kind, item) for kind in (b"ADDED", b"DELETED")]
    listed = [("200", page % (item, b"next")), ("200", page % (item, b""))]
    ends = [("200", b'{"type":"ERROR","object":%s}' % gone), ("429", gone)]
    return [parts(*listed, ("200", b"".join(events)), end) for end in ends]


def ledgers() -> list[bytes]:
    """A ledger for each promise, since a whole one takes too long to read."""
    records = [(line, json.loads(line)) for line in lines("test/fixtures/*/ledger/*.jsonl")]
    node = next(record["key"] for _, record in records if record["kind"] == "node")
    return [
        b"".join(line for line, record in records if record.get("key") in (None, node, key))
        for key in {record["key"] for _, record in records if record["kind"] == "promise"}
    ]


def archives() -> list[bytes]:
    (keys,) = files("test/fixtures/0.1.0/archive/keys.pub")
    segments = list(enumerate(files("test/fixtures/0.1.0/archive/segments/*"), 1))
    return [parts(("keys", keys), (str(number), segment)) for number, segment in segments]


def roles() -> list[bytes]:
    keys = {"AccessKeyId": "a", "SecretAccessKey": "b&amp;", "Expiration": "2027-01-15T08:00:00Z"}
    xml = "".join(f"<{key}>{value}</{key}>" for key, value in keys.items())
    answers = {
        "sts": f"{xml}<SessionToken>c</SessionToken>".encode(),
        "agent": json.dumps(keys | {"Token": "c"}).encode(),
    }
    refusals = (b"<Code>Throttling</Code><Message>m</Message>", b'{"code": "c", "message": "m"}')
    listing = ("200", b"<ListBucketResult></ListBucketResult>")
    return [
        parts((source, b"token\n"), ("200", answer), ("400", refusal), again, listing)
        for source, answer in answers.items()
        for refusal in refusals
        for again in (("200", answer), ("403", refusal))
    ]


def buckets() -> list[bytes]:
    segment = files("test/fixtures/0.1.0/archive/segments/*")[0]
    key = f"<Contents><Key>p/{1:010}-{sha256(segment).hexdigest()}.jsonl</Key></Contents>"
    more = "<IsTruncated>true</IsTruncated><NextContinuationToken>a&amp;</NextContinuationToken>"
    pages = [
        ("200", f"<ListBucketResult>{each}</ListBucketResult>".encode()) for each in (more, key)
    ]
    start = [
        ("location", b"bucket/p?endpoint=https://s3.invalid&region=r&addressing=path"),
        ("settings", b"[default]\naws_access_key_id = a\naws_secret_access_key = b\n"),
    ]
    absent = b"<Error><Code>NoSuchKey</Code><Message>no</Message></Error>"
    return [parts(*start, *pages, *pages, end) for end in (("200", segment), ("404", absent))]


def objects(pattern: str, *kinds: str) -> bytes:
    return b"".join(line for line in lines(pattern) if json.loads(line)["kind"] in kinds)


def command_lines() -> list[bytes]:
    return [line for line in literals("test/fuzz/plugin.c") if line.startswith(b"reclaim ")]


def plugin_runs() -> list[bytes]:
    (rest,) = files("test/fuzz/seeds/plugin.jsonl")
    return [line + b"\n" + rest + each for line in command_lines() for each in files(CLUSTERS)]


def pilots() -> list[bytes]:
    """The clusters' two jobs, as if a pilot had made them."""
    ended = (
        b'"terminated":{"exitCode":0,"message":"{\\"ms\\":7}","finishedAt":"2027-01-01T00:00:00Z",'
    )
    seeds = []
    for path in sorted(PROJECT.glob(CLUSTERS)):
        seed = objects(str(path.relative_to(PROJECT)), "Pod", "ReclaimAgent", *RECEIPT_KINDS)
        for name, uid in re.findall(rb'"name":"(train|launch)","uid":"([^"]+)"', seed):
            seed = seed.replace(uid, name)
        seed = seed.replace(b'"name":"train-', b'"name":"pilot-id-train-')
        seeds += [seed, seed.replace(b'"running":{', ended)]
    return seeds


def archiver_runs() -> list[bytes]:
    quota = objects(CLUSTERS, "ClusterQueue", "Cohort", "ConfigMap").splitlines(keepends=True)
    return [b"".join(quota[: len(quota) // 2]), *lines(RECEIPTS)]


def slurm_replies() -> list[bytes]:
    refusal = spell({"errors": [{"description": "denied", "error": "token"}]})
    polls = [json.loads(line) for line in lines("test/fuzz/seeds/slurm-*.jsonl")]
    lists = ("jobs", "nodes", "reservations")
    return [parts(("404", b""), ("500", refusal))] + [
        parts(*(("200", spell({name: poll[name][i : i + 1]})) for name in lists))
        for poll in polls
        for i in range(len(poll["jobs"]))
    ]


def processes() -> list[bytes]:
    commands = [b"sh\0-c\0x\0", b"python3\0-m\0torch.distributed.run\0", b"train\0", b"train\0"]
    status = b"Name:\tx\nState:\tS\nPPid:\t%d\nSigBlk:\t0000\nSigCgt:\t0200\n"
    return [
        b"".join(
            parts((f"{pid}/status", status % (pid - 1)), (f"{pid}/cmdline", command))
            for pid, command in enumerate(commands, 1)
        )
        + parts(("4/comm", b"pt_data_worker\n"), ("3/wchan", b"do_sigtimedwait"))
    ]


def leases() -> list[bytes]:
    lease = objects("test/fuzz/seeds/plugin.jsonl", "Lease").replace(
        b'"a"', b'"me","leaseTransitions":1'
    )
    return [parts((first, lease), *[("200", lease)] * 3) for first in ("200", "404")]


RECEIPT_KINDS = ("StartReceipt", "ReclaimReceipt")
EXAMPLES = "deploy/examples/*.yaml"
CLUSTERS = "test/fuzz/seeds/cluster-*.jsonl"
DEVICES = "test/fuzz/seeds/devices.jsonl"
QUOTA = "test/fuzz/seeds/quota.jsonl"
RECEIPTS = "test/fixtures/*/receipts.jsonl"
SNAPSHOT_SOURCES = "lib/agent/snapshot/*.c"

# Each target's first inputs, and the sources whose strings are its dictionary.
TARGETS: dict[str, tuple[Callable[[], Iterable[bytes]], str]] = {
    "values": (lambda: literals("test/unit/base/test_[dqt]*.c"), "lib/base/[dqt]*.c"),
    "words": (
        lambda: literals(
            "test/unit/agent/*.c", "test/unit/*/test_url.c", "test/unit/*/test_kueue_message.c"
        ),
        "lib/cli/capacity_flags.c",
    ),
    "json": (
        lambda: lines(RECEIPTS) + literals("test/unit/base/test_json_load.c"),
        "lib/base/json*.c",
    ),
    "yaml": (lambda: files(EXAMPLES) + literals("test/unit/base/test_yaml.c"), "lib/base/yaml*.c"),
    "policy": (
        lambda: files("deploy/examples/*policy.yaml", "test/fixtures/*/policy.yaml"),
        "lib/policy/*.c",
    ),
    "scenario": (
        lambda: files(EXAMPLES) + literals("test/unit/pilot/test_manifest.c"),
        "lib/pilot/*.c",
    ),
    "inject": (lambda: files(EXAMPLES, "test/fuzz/seeds/jobs.yaml"), "lib/cli/inject/*.c"),
    "kubeconfig": (
        lambda: files("test/fuzz/seeds/kubeconfig.yaml") + literals("test/unit/kube/test_config.c"),
        "lib/kube/*.c",
    ),
    "watch": (watches, "lib/kube/*.c"),
    "lease": (leases, "lib/kube/lease.c"),
    "arguments": (
        lambda: [b"\n".join(line.split()[1:]) for line in command_lines()],
        "lib/cli/*.c",
    ),
    "plugin": (plugin_runs, "lib/cli/*.c"),
    "pilot": (lambda: with_extremes(pilots()), "lib/pilot/record.c"),
    "verify_output": (lambda: [b"7\n", b"loading\n 8 s3://a/b\r\n"], "lib/agent/verifier.c"),
    "job_word": (lambda: literals("test/unit/agent/test_word_pipe.c"), "lib/agent/word_pipe.c"),
    "rollbacks": (lambda: [b"1\n-2\n", b"%d\n" % -(2**63) * 20], "lib/checkpoint/rollback.c"),
    "notice": (lambda: objects(CLUSTERS, "ReclaimAgent").splitlines(), "lib/agent/notice.c"),
    "snapshot_file": (lambda: [b"reclaim-snap-v1\n" + bytes(99), bytes(9)], SNAPSHOT_SOURCES),
    "snapshot_grant": (
        lambda: [json.dumps({"publicKey": "own", "key": "09" * 72, "job": "a"}).encode()],
        SNAPSHOT_SOURCES,
    ),
    "criu_words": (lambda: [b"\n\x05a.img", b"Error (a.c:1): b\n"], SNAPSHOT_SOURCES),
    "processes": (processes, "lib/agent/process.c"),
    "object": (lambda: lines(CLUSTERS) + literals("test/unit/fleet/*.c"), "lib/fleet/decode*.c"),
    "device_selector": (lambda: literals("test/unit/fleet/test_cel.c"), "lib/fleet/cel.c"),
    "cluster": (lambda: with_extremes(files(CLUSTERS, DEVICES)), "lib/fleet/decode*.c"),
    "checkpoint": (checkpoints, "lib/checkpoint/*.c"),
    "torch": (lambda: [torch_file(2), torch_file(5), torch_file() * 2], "lib/checkpoint/torch.c"),
    "pickle": (lambda: [metadata(4, each) for each in (2, 5)], "lib/checkpoint/distributed.c"),
    "safetensors": (lambda: [HEADER], "lib/checkpoint/safetensors.c"),
    "receipts": (
        lambda: with_extremes(lines(RECEIPTS) + files("test/fixtures/*/archive/segments/*", QUOTA)),
        "lib/receipt/*.c",
    ),
    "archive": (archives, "lib/archive/*.c"),
    "archiver": (archiver_runs, "lib/archive*/*.c"),
    "aws_role": (roles, "lib/archive/*.c"),
    "s3": (buckets, "lib/archive/*.c"),
    "slurm": (lambda: files("test/fuzz/seeds/slurm-*.jsonl"), "lib/slurm/*.c"),
    "slurm_replies": (slurm_replies, "lib/slurm/*.c"),
    "slurm_files": (lambda: literals("test/unit/slurm/test_reading.c"), "lib/slurm/to*.c"),
    "ledger": (lambda: with_extremes(ledgers()), "lib/slurm/records.c"),
}


def main(target: str, folder: Path) -> None:
    if target not in TARGETS:
        sys.exit(f"seeds.py: there is no target {target}; use one of: {' '.join(TARGETS)}")
    make_seeds, sources = TARGETS[target]
    for name in ("seeds", "corpus"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for seed in make_seeds():
        (folder / "seeds" / sha256(seed).hexdigest()[:16]).write_bytes(seed)
    words = sorted({word for word in literals(sources) if 0 < len(word) < 40})
    (folder / "words").write_text(
        "".join('"\\x' + word.hex(" ").replace(" ", "\\x") + '"\n' for word in words)
    )


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
