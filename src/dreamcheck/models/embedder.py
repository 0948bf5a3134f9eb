"""A local model that turns a text into a vector. Only `download` uses the network."""

import hashlib
import importlib.util
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dreamcheck import config, progress
from dreamcheck.errors import DreamcheckError, storage_error

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

State = Literal["no_extra", "not_downloaded", "ready"]

_PACKAGES = ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")
_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# The scores by words were calibrated against this revision.
_REVISIONS = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MOST_TOKENS = 256  # MiniLM was not made for more.
_DOWNLOAD = "`dreamcheck consolidate scan --download`"


class Unusable(DreamcheckError):
    """The model cannot be had or run. The message says what to do."""


def _is_on_hub(settings: config.Settings) -> bool:
    return bool(_HUB_ID.fullmatch(settings.semantic.model))


def folder(settings: config.Settings) -> Path:
    model = settings.semantic.model
    if _is_on_hub(settings):
        return config.data_dir() / "models" / model.replace("/", "--")
    # Never from the working folder, where a repo could supply the model.
    return config.user_file().parent / os.path.expanduser(model)  # noqa: PTH111 (pathlib raises for an unknown user)


def _files(place: Path) -> tuple[Path, Path] | None:
    try:
        weights = next((place / name for name in _WEIGHTS if (place / name).is_file()), None)
        return (weights, place / _TOKENIZER) if weights and (place / _TOKENIZER).is_file() else None
    except OSError:
        return None


def state(settings: config.Settings) -> State:
    """Imports and reads nothing, so a damaged model counts as ready."""
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        return "no_extra"
    return "ready" if _files(folder(settings)) else "not_downloaded"


def remedy(settings: config.Settings) -> str:
    """What a user does to get a working model."""
    if _is_on_hub(settings):
        step = f"run {_DOWNLOAD}"
    else:
        step = f"put {_TOKENIZER} and model.onnx in {folder(settings)}, which semantic.model names"
    if state(settings) == "no_extra":
        return f"install the [semantic] extra (with the plugin, set DREAMCHECK_SEMANTIC=1) and {step}"
    return step


class Embedder:
    """Loads the model only when a text needs it, which a warm cache never does."""

    def __init__(self, settings: config.Settings, place: Path | None = None) -> None:
        self._remedy = remedy(settings)
        self._place = place or folder(settings)
        files = _files(self._place)
        if not files or state(settings) == "no_extra":
            raise Unusable(f"the embedding model is not installed; {self._remedy}")
        self._files = files
        self._loaded: tuple[Any, Any] | None = None

    def identity(self) -> bytes:
        """Changes whenever the vectors would."""
        digest = hashlib.sha256(f"mean of {_MOST_TOKENS}".encode())
        try:
            for path in self._files:
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise Unusable(str(storage_error(error))) from error
        return digest.digest()[:16]

    def embed(self, text: str) -> "NDArray[np.float32]":
        """A unit vector. One text at a time: an int8 model scales by the whole batch, so mates would change it."""
        try:
            return self._embed(text[: 20 * _MOST_TOKENS].encode(errors="replace").decode())
        except Exception as error:  # Both libraries raise plain exceptions.
            raise Unusable(f"{self._place}: cannot run this model ({_cause(error)}); {self._remedy}") from error

    def _embed(self, text: str) -> "NDArray[np.float32]":
        import numpy as np

        tokenizer, session = self._loaded = self._loaded or _load(*self._files)
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        output = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})[0]
        mean = output.reshape(-1, output.shape[-1]).mean(axis=0)
        return np.asarray(mean / (np.linalg.norm(mean) or 1), dtype=np.float32)


def _load(weights: Path, vocabulary: Path) -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is on by default, and read at import.
    import onnxruntime
    import tokenizers

    onnxruntime.disable_telemetry_events()
    tokenizer = tokenizers.Tokenizer.from_file(str(vocabulary))
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(_MOST_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The user's own work comes first.
    options.log_severity_level = 4
    return tokenizer.compile(), onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]


def download(settings: config.Settings) -> None:
    """Fetches the model, unless a working one is there. A failure leaves no part of it behind."""
    try:
        Embedder(settings).embed("")
        return
    except Unusable:
        if state(settings) == "no_extra" or not _is_on_hub(settings):
            raise
    target = folder(settings)
    try:
        config.data_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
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


def _fetch(model: str, place: Path) -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    # With nobody listening, the hub's client draws its own bar on a terminal.
    bar = _reporting_bar() if progress.listener.get() else None
    try:
        for name in (_TOKENIZER, _WEIGHTS[0]):
            hf_hub_download(model, name, revision=_REVISIONS.get(model), local_dir=place, token=False, tqdm_class=bar)
    except Exception as error:  # The client passes on the errors of its transports, which share no base.
        hint = "check the network and the name, or set semantic.model to a folder that holds the model"
        raise Unusable(f"could not download {model} ({_cause(error)}); {hint}") from error


def _reporting_bar() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"disable": True})

        def update(self, n: float = 1) -> None:
            self.n: float = self.n + n
            progress.report("Downloading the model", int(self.n), int(self.total or self.n))

    return Bar
