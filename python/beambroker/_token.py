"""The token that changes need."""

import os
from pathlib import Path

from ._errors import TokenNeeded


class Token:
    """Keeps the word out of every repr and exception. A file is read for each use, as the daemon's may change."""

    def __init__(self, word: str | None, file: str | os.PathLike[str] | None) -> None:
        if word is not None and file is not None:
            raise ValueError("give either token or token_file")
        self._word = word
        self._file = file or os.environ.get("BEAMBROKER_TOKEN_FILE")

    def reveal(self) -> str | None:
        if self._word is not None:
            return self._word.strip()
        if not self._file:
            return None
        try:
            # A decoding error would carry the file's content.
            return Path(self._file).read_text("ascii", errors="replace").strip()
        except OSError as error:
            # The path is left out, since it may be the token in the wrong place.
            reason = error.strerror
        raise TokenNeeded(f"cannot read the file that token_file or BEAMBROKER_TOKEN_FILE names: {reason}")
