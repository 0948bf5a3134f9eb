"""Turns texts into vectors with a local model. Only `download_model` uses the network.

Vectors are cached by text and model, in a file that may be deleted or damaged at any time.
"""

import hashlib
import importlib.util
import os
import re
import shutil
import sqlite3
import tempfile
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dreamcheck import config, fs, paths, progress
from dreamcheck.errors import DreamcheckError, Notices, StorageError, storage_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

ModelState = Literal["no_extra", "not_downloaded", "ready"]

_PACKAGES = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The scores by words were calibrated against this revision.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 256  # MiniLM was not made for more.
_BATCH = 256  # Texts for each commit, so that an interrupted run keeps its work.
_SCHEMA = """
PRAGMA page_size = 16384; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS vectors (text BLOB, model BLOB, vector BLOB, checksum INTEGER, PRIMARY KEY (text, model))
"""


class ModelUnavailable(DreamcheckError):
    """The model is missing or cannot run. The message says what to do."""


def _is_on_hub(settings: config.Settings) -> bool:
    return bool(_HUB_ID.fullmatch(settings.semantic.model))


def model_folder(settings: config.Settings) -> Path:
    model = settings.semantic.model
    if _is_on_hub(settings):
        return paths.data_dir() / "models" / model.replace("/", "--")
    # The path is never relative to the working folder, where a repo could supply the model.
    return paths.settings_file().parent / os.path.expanduser(model)  # noqa: PTH111 (pathlib raises for an unknown user)


def _files(folder: Path) -> tuple[Path, Path] | None:
    try:
        weights = next((folder / name for name in _WEIGHTS if (folder / name).is_file()), None)
        return (weights, folder / _TOKENIZER) if weights and (folder / _TOKENIZER).is_file() else None
    except OSError:
        return None


def model_state(settings: config.Settings) -> ModelState:
    """Tells whether the model is installed. It imports and reads nothing, so a damaged model counts as ready."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        return "no_extra"
    return "ready" if _files(model_folder(settings)) else "not_downloaded"


def install_hint(settings: config.Settings) -> str:
    """Returns what a user must do to get a working model."""
    if _is_on_hub(settings):
        step = "run `dreamcheck consolidate scan --download`"
    else:
        step = f"put {_TOKENIZER} and model.onnx in {model_folder(settings)}, which semantic.model names"
    if model_state(settings) == "no_extra":
        return f"install the [semantic] extra (with the plugin, set DREAMCHECK_SEMANTIC=1) and {step}"
    return step


class Embedder:
    """The embedding model. It loads on first use, so never if the cache has every text."""

    def __init__(self, settings: config.Settings, folder: Path | None = None) -> None:
        self._hint = install_hint(settings)
        self._folder = folder or model_folder(settings)
        files = _files(self._folder)
        if not files or model_state(settings) == "no_extra":
            raise ModelUnavailable(f"the embedding model is not installed; {self._hint}")
        self._files = files

    def identity(self) -> bytes:
        """Returns a digest that changes whenever the vectors would."""
        digest = hashlib.sha256(f"mean of {_MAX_TOKENS}".encode())
        try:
            for path in self._files:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise ModelUnavailable(str(storage_error(error))) from error
        return digest.digest()[:16]

    def embed(self, text: str) -> "NDArray[np.float32]":
        """Returns a unit vector. An int8 model scales by the whole batch, so each text is embedded alone."""
        try:
            import numpy as np

            tokenizer, session = self._model
            ids = np.array([tokenizer.encode(text[: 20 * _MAX_TOKENS].encode(errors="replace").decode()).ids], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            output = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})[0]
            mean = output.reshape(-1, output.shape[-1]).mean(axis=0)
            return np.asarray(mean / (np.linalg.norm(mean) or 1), dtype=np.float32)
        except Exception as error:  # Both libraries raise plain exceptions.
            raise ModelUnavailable(f"{self._folder}: cannot run this model ({_cause(error)}); {self._hint}") from error

    @cached_property
    def _model(self) -> tuple[Any, Any]:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read at import.
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        weights, vocabulary = map(str, self._files)
        tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The user's own work comes first.
        options.log_severity_level = 4
        return tokenizer.compile(), onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


def download_model(settings: config.Settings) -> None:
    """Fetches the model, unless a working one is there. A failure leaves no part of it behind."""
    try:
        Embedder(settings).embed("")
        return
    except ModelUnavailable:
        if model_state(settings) == "no_extra" or not _is_on_hub(settings):
            raise
    target = model_folder(settings)
    try:
        paths.data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
        target.parent.mkdir(mode=0o700, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".part-") as scratch:
            staged = Path(scratch, "model")
            _fetch(settings.semantic.model, staged)
            Embedder(settings, staged).embed("")
            if target.exists():
                shutil.rmtree(target)
            staged.rename(target)
    except OSError as error:
        raise storage_error(error) from error


def _fetch(model: str, folder: Path) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    # With nobody listening, the hub's client draws its own bar on a terminal.
    bar = _reporting_bar() if progress.listener.get() else None
    try:
        for name in (_TOKENIZER, _WEIGHTS[0]):
            hf_hub_download(model, name, revision=_REVISIONS.get(model), local_dir=folder, token=False, tqdm_class=bar)
    except Exception as error:  # The client passes on the errors of its transports, which share no base.
        hint = "check the network and the name, or set semantic.model to a folder that holds the model"
        raise ModelUnavailable(f"could not download {model} ({_cause(error)}); {hint}") from error


def _reporting_bar() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float = 1) -> None:
            self.n: float = self.n + n
            progress.report("Downloading the model", int(self.n), int(self.total or self.n))

    return Bar


def cache_location() -> Path:
    return paths.data_dir() / "vectors-1.db"  # Another format takes another name.


class _VectorCache:
    """The stored vectors. It never raises: an unreadable vector is missing, and a failed write is a notice."""

    def __init__(self, model: bytes, notices: Notices) -> None:
        self._model = model
        self._notices = notices
        self._is_usable = True

    def read(self, digests: list[bytes]) -> dict[bytes, bytes]:
        marks = ", ".join("?" * len(digests))
        query = f"SELECT text, vector, checksum FROM vectors WHERE model = ? AND text IN ({marks})"
        return {
            digest: vector
            for digest, vector, checksum in self._run(query, [(self._model, *digests)])
            if isinstance(vector, bytes) and checksum == zlib.crc32(digest + vector)
        }

    def write(self, fresh: dict[bytes, bytes]) -> None:
        rows = [(digest, self._model, vector, zlib.crc32(digest + vector)) for digest, vector in fresh.items()]
        self._run("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)

    def _run(self, sql: str, rows: Sequence[tuple[object, ...]]) -> list[tuple[bytes, object, object]]:
        if not (rows and self._is_usable):
            return []
        try:
            fs.create_private(cache_location())
            with closing(sqlite3.connect(cache_location(), timeout=10)) as connection, connection:
                connection.executescript(_SCHEMA)
                return [result for row in rows for result in connection.execute(sql, row)]
        except (sqlite3.Error, OSError, UnicodeError) as error:
            is_damaged = not isinstance(error, OSError | sqlite3.OperationalError)
            if is_damaged or getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR":
                with suppress(StorageError):
                    erase_cache()
                    self._notices.add(f"{cache_location()}: this cache was damaged, and is being rebuilt")
                    return []
            self._is_usable = False
            self._notices.add(f"{cache_location()}: vectors are not being cached ({error})")
            return []


def vectors_until(
    texts: Sequence[str], embedder: Embedder, deadline: float, notices: Notices
) -> "dict[int, NDArray[np.float32]]":
    """Returns, by position, the vectors that are cached or can be computed before this monotonic time."""
    import numpy as np

    cache = _VectorCache(embedder.identity() if texts else b"", notices)
    by_position = {}
    for start in range(0, len(texts), _BATCH):
        batch = texts[start : start + _BATCH]
        digests = [hashlib.sha256(text.encode(errors="surrogatepass")).digest()[:16] for text in batch]
        known, fresh = cache.read(digests), {}
        for row, digest in enumerate(digests, start):
            if digest not in known and time.monotonic() < deadline:
                known[digest] = fresh[digest] = embedder.embed(texts[row]).tobytes()
                progress.report("Embedding", row + 1, len(texts))
            if digest in known:
                by_position[row] = np.frombuffer(known[digest], np.float32)
        cache.write(fresh)
    return by_position


def erase_cache() -> None:
    fs.erase_cache(cache_location())
