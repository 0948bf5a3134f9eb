"""The registry of tasks for a model. To add a kind, write a module with a `KIND` and list it here."""

from typing import Any

from dreamcheck.dream.tasks import cluster, curate, pair, retired, reword, session, statements, verify, workflow
from dreamcheck.dream.tasks.base import TaskKind

KINDS: dict[str, TaskKind[Any]] = {
    "curate": curate.KIND,
    "verify": verify.KIND,
    "cluster": cluster.KIND,
    "reword": reword.KIND,
    "pair": pair.KIND,
    "session": session.KIND,
    "workflow": workflow.KIND,
    "statements": statements.KIND,
    "recheck": retired.RECHECK,
    "reason": retired.REASON,
}
