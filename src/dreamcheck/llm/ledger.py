"""Records each call to a model and its cost, but no prompt and no reply."""

from msgspec import Struct, structs

from dreamcheck import clock
from dreamcheck.db.database import Database


class ModelCall(Struct):
    at: str
    backend: str
    model: str
    task: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float
    outcome: str  # `ok`, a failure's class, or how far an interrupted call got: `sent` or `received`.


_COLUMNS = ModelCall.__struct_fields__


def open_call(db: Database, backend: str, model: str, task: str) -> int:
    """Records a call before it is sent, since a provider also bills an interrupted one. Returns its row."""
    call = ModelCall(clock.now(), backend, model, task, 0, 0, None, 0, "sent")
    sql = f"INSERT INTO model_calls (project, {', '.join(_COLUMNS)}) VALUES (:project, :{', :'.join(_COLUMNS)})"
    return db.run(sql, **structs.asdict(call)).lastrowid or 0


def update(db: Database, row: int, **values: object) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in values)
    db.run(f"UPDATE model_calls SET {assignments} WHERE seq = :row", row=row, **values)


def calls(db: Database) -> list[ModelCall]:
    """Returns the project's calls, newest first."""
    sql = f"SELECT {', '.join(_COLUMNS)} FROM model_calls WHERE project = :project ORDER BY seq DESC"
    return [ModelCall(*row) for row in db.run(sql)]
