"""The models that one person has trained in the app, and the folder in which they are kept."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from secrets import token_hex
from typing import Any

from recsys import Recommender, RecsysError
from recsys.ui.user_state import UserState


@dataclass(eq=False)
class TrainedModel:
    """One model of a `Library`. Its `key` names it in addresses, and outlasts a restart."""

    key: str
    name: str
    notices: list[str] = field(default_factory=list)
    date: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%d %H:%M}")
    state: UserState | None = None
    """This is None until the model has been opened."""


class Library:
    """Keeps each model in a `folder`, beside a note of its name. With no folder, it saves nothing.

    Other notes say such things as which model is shown. Losing a note loses no model.
    """

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.models: dict[str, TrainedModel] = {}
        """The models by their keys, the latest last."""
        if folder is None:
            return
        with suppress(OSError):
            if (only := folder.with_name(f"{folder.name}.recsys")).is_file():  # as 0.3.0 kept it
                self._make_folder()
                only.rename(self.path(token_hex(4)))
            for file in sorted(folder.glob("*.recsys"), key=lambda file: file.stat().st_mtime):
                saved = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                note = self.read(file.stem)
                name, notices = note.get("name", "your earlier upload"), note.get("notices", [])
                date = f"{saved:%Y-%m-%d %H:%M}"
                self.models[file.stem] = TrainedModel(file.stem, name, notices, date)

    def path(self, key: str, suffix: str = ".recsys") -> Path:
        assert self.folder
        return self.folder / f"{key}{suffix}"

    def add(self, trained: TrainedModel, model: Recommender) -> None:
        """Keep a model, in the place of any with the same key."""
        if self.folder:
            self.write(trained.key, name=trained.name, notices=trained.notices)
            try:
                model.save(self.path(trained.key))
            except RecsysError as error:
                trained.notices.append(f"{error.cause} The model lasts only until the app stops.")
        self._close(trained.key)
        self.models = self.models | {trained.key: trained}

    def remove(self, key: str) -> None:
        self._close(key)
        self.models = {other: one for other, one in self.models.items() if other != key}
        if self.folder:
            self.path(key).unlink(missing_ok=True)
            self.write(key)

    def read(self, note: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            if self.folder:
                return dict(json.loads(self.path(note, ".json").read_bytes()))
        return {}

    def write(self, note: str, **facts: object) -> None:
        """Replace a note, or with no `facts` remove it. Saving a model reports a bad folder."""
        with suppress(OSError):
            if self.folder and facts:
                self._make_folder()
                self.path(note, ".json").write_text(json.dumps(facts))
            elif self.folder:
                self.path(note, ".json").unlink()

    def _make_folder(self) -> None:
        assert self.folder
        self.folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self.folder.mkdir(0o700, exist_ok=True)

    def _close(self, key: str) -> None:
        trained = self.models.get(key)
        if trained and trained.state and (evaluation := trained.state.loaded.evaluation):
            evaluation.stopped = True
