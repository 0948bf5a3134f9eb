"""The registry of tasks for a model. To add a kind, write a module with a `KIND` and list it here."""

from typing import Any

from dreamcheck.dream.tasks import cluster, curate, pair, retired, reword, session, statements, verify, workflow
from dreamcheck.dream.tasks.base import TaskKind

# In the order in which an agent gets them: learning comes before the audits, which take the room that is left.
KINDS: dict[str, TaskKind[Any]] = {
    "curate": curate.KIND,
    "verify": verify.KIND,
    "recheck": retired.RECHECK,
    "reason": retired.REASON,
    "workflow": workflow.KIND,
    "cluster": cluster.KIND,
    "statements": statements.KIND,
    "pair": pair.KIND,
    "reword": reword.KIND,
    "session": session.KIND,
}
