"""Keeps what is slow to make and is not timed: the right answers, and converted models."""

import hashlib
import pickle
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from answers import Answers, Recipe, ask_runtime
from engines import RUNTIMES, Converting, Engine, EngineError
from worker import Worker


@dataclass(frozen=True)
class Model:
    path: Path
    recipes: list[Recipe]
    store: Path

    def _entry(self, engine: type[Engine], key: object, fill: Callable[[Path], None]) -> Path:
        """A folder that is filled once for each version of the model, the engine and the key."""
        status = self.path.stat()
        identity = repr((status.st_size, status.st_mtime_ns, version(engine.package), key))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        entry = self.store / f"{self.path.name}-{engine.package}-{digest}"
        if not entry.exists():
            self.store.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.store) as scratch:
                (folder := Path(scratch, "entry").resolve()).mkdir()
                fill(folder)
                folder.rename(entry)
        return entry

    def answers(self, noise: bool = False) -> Answers:
        """With `noise`, uniform noise takes the place of each photo."""
        runtime = RUNTIMES[self.path.suffix]
        recipes = [{k: r[k] for k in r if not (noise and k == "photo")} for r in self.recipes]

        def fill(folder: Path) -> None:
            with closing(Worker(runtime)) as worker:
                answers = worker.call(ask_runtime, self.path, recipes)
            (folder / "answers").write_bytes(pickle.dumps(answers))

        file = self._entry(runtime, recipes, fill) / "answers"
        answers: Answers = pickle.loads(file.read_bytes())
        return answers

    def path_for(self, engine: type[Engine]) -> Path:
        """What this engine loads. A converter's refusal is kept too, and raised each time."""
        if not issubclass(engine, Converting):
            return self.path
        inputs = self.answers().inputs

        def fill(folder: Path) -> None:
            try:
                engine.convert(self.path, inputs, folder)
            except EngineError as error:
                (folder / "refusal").write_text(str(error))

        entry = self._entry(engine, [x.shape for x in inputs], fill)
        if (entry / "refusal").exists():
            raise EngineError((entry / "refusal").read_text())
        return entry
