"""Caches accepted replies on disk, so that repeating a question costs nothing."""

import hashlib
import json
import secrets
from contextlib import suppress
from pathlib import Path

from trace_eval.base.errors import TraceEvalError
from trace_eval.base.project import private_dir, state_dir
from trace_eval.base.whole_files import write_whole
from trace_eval.cache.eviction import trim_paid
from trace_eval.llm.config import ModelConfig
from trace_eval.llm.messages import Request
from trace_eval.mask import mask_text

FOLDER = "llm-v1"


def placeholder_key() -> bytes:
    """Return the project's key for placeholders. It is not in the cache, as a batch's replies need it a day later."""
    try:
        key_file = private_dir("keys") / "placeholder.key"
        if not key_file.exists():
            write_whole(key_file, secrets.token_hex(32).encode(), private=True)
        return key_file.read_bytes()
    except OSError as error:
        raise TraceEvalError(f"Cannot keep the key for placeholders: {error}. TRACE_EVAL_DIR moves it.") from error


class ReplyCache:
    """Stores replies as the model wrote them, with placeholders. Of a request, only its hash is stored."""

    def __init__(self, config: ModelConfig) -> None:
        self._config, self._folder = config, state_dir() / "cache" / FOLDER
        with suppress(OSError):
            trim_paid(self._folder.glob("*.txt"))

    def get(self, request: Request) -> str | None:
        try:
            return self._path(request).read_text(encoding="utf-8", errors="replace")
        except OSError:
            return None

    def put(self, request: Request, text: str) -> None:
        with suppress(OSError):  # a full disk must not lose an answer that is already paid for
            (private_dir("cache") / FOLDER).mkdir(mode=0o700, exist_ok=True)
            write_whole(self._path(request), mask_text(text).encode(errors="replace"), private=True)

    def _path(self, request: Request) -> Path:
        schema = request.schema.model_json_schema() if request.schema else None
        asked = [request.system, [message.text for message in request.messages], schema]
        # Replies that came through Ollama's chat completions may rest on a prompt that was cut.
        api = "ollama" if self._config.provider == "ollama" else self._config.api
        identity = json.dumps([api, self._config.base_url, self._config.model, asked])
        return self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.txt"
