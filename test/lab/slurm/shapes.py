"""Jobs, nodes and reservations in the shape of each API version, for a stand-in slurmrestd.

They are stated as v0.0.38 has them. v0.0.39 wraps counts and lists a node's states, v0.0.40 wraps
times and lists a job's states too, v0.0.42 renames the switch request, and v0.0.45 leaves `shared`
empty.

The shapes of v0.0.39 were compared with the parser tables of Slurm 23.02, and those of v0.0.43 to
v0.0.45 were validated against the OpenAPI specifications in Slurm's repository.
"""

from ..objects import Object

VERSIONS = range(38, 46)

COUNTS = (
    *("array_job_id", "array_task_id", "het_job_id", "het_job_offset"),
    *("cpus", "node_count", "priority", "tasks", "time_limit"),
)
TIMES = ("submit_time", "eligible_time", "start_time", "end_time", "reason_changed_at")


def job(number: int, submitted: int, **members: object) -> Object:
    return {
        "job_id": number,
        "name": "train",
        "account": "acme",
        "association_id": 4,
        "user_id": 1000,
        "user_name": "user1",
        "partition": "gpu",
        "qos": "normal",
        "admin_comment": "",
        "array_job_id": 0,
        "array_task_id": None,
        "array_task_string": "",
        "het_job_id": 0,
        "het_job_offset": 0,
        "job_state": "PENDING",
        "state_reason": "Resources",
        "flags": [],
        "submit_time": submitted,
        "eligible_time": submitted,
        "start_time": 0,
        "end_time": 0,
        "restart_cnt": 0,
        "priority": 1_000_000 - number,
        "time_limit": 60,
        "node_count": 1,
        "cpus": 8,
        "tasks": 1,
        "shared": None,
        "tres_req_str": "cpu=8,mem=64G,node=1,billing=8",
        "tres_per_node": "gres:gpu:8",
        "nodes": "",
        "gres_detail": [],
    } | members


def running(number: int, node: str, since: int, **members: object) -> Object:
    state = {"job_state": "RUNNING", "state_reason": "None", "gres_detail": ["gpu:h100:8(IDX:0-7)"]}
    return job(number, since, start_time=since, nodes=node) | state | members


def node(name: str, **members: object) -> Object:
    return {
        "name": name,
        "state": "idle",
        "state_flags": [],
        "partitions": ["gpu"],
        "active_features": "ib,h100",
        "cpus": 64,
        "real_memory": 512_000,
        "alloc_memory": 0,
        "gres": "gpu:h100:8(S:0-1)",
        "reason": "",
        "reason_changed_at": 0,
    } | members


def _wrap(item: Object, keys: tuple[str, ...]) -> None:
    for key in item.keys() & keys:
        value = item[key]
        is_infinite = value is None and key == "time_limit"
        item[key] = {"set": value is not None, "infinite": is_infinite, "number": value or 0}


def _shape_job(item: Object, version: int) -> None:
    _wrap(item, COUNTS)
    item["shared"] = [item["shared"]] if item["shared"] and version < 45 else []
    if version >= 40:
        item["job_state"] = [item["job_state"]]
        item["tres_per_node"] = item["tres_per_node"].replace("gres:", "gres/")
    if "switches" in item:
        item["required_switches" if version >= 42 else "minimum_switches"] = item.pop("switches")


def shaped(kind: str, stated: Object, version: int) -> Object:
    item = dict(stated)
    if version == 38:
        item.pop("switches", None)
        item["flags"] = [flag for flag in item.get("flags", []) if flag != "BACKFILL_ATTEMPTED"]
        return item
    if kind == "jobs":
        _shape_job(item, version)
    if kind == "nodes":
        item["state"] = [item["state"].upper(), *item.pop("state_flags")]
        item["active_features"] = item["active_features"].split(",")
    if version >= 40:
        _wrap(item, TIMES)
    return item
