"""One row for each call to a model. It holds no prompt and no reply."""

from msgspec import Struct, structs

from dreamcheck.state.database import Database


class Call(Struct):
    at: str
    backend: str
    model: str
    task: str
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    seconds: float
    outcome: str  # `ok`, a failure's class, or `received` if the run ended before the reply was read.


_COLUMNS = Call.__struct_fields__


def add(db: Database, call: Call) -> int:
    sql = f"INSERT INTO model_calls (project, {', '.join(_COLUMNS)}) VALUES (:project, :{', :'.join(_COLUMNS)})"
    return db.run(sql, **structs.asdict(call)).lastrowid or 0


def set_outcome(db: Database, row: int, outcome: str) -> None:
    db.run("UPDATE model_calls SET outcome = :outcome WHERE seq = :row", outcome=outcome, row=row)


def calls(db: Database) -> list[Call]:
    """The project's, newest first."""
    return [
        Call(*row)
        for row in db.run(f"SELECT {', '.join(_COLUMNS)} FROM model_calls WHERE project = :project ORDER BY seq DESC")
    ]
