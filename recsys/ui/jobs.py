"""Long work in the background, which outlasts the page that started it."""

from collections.abc import Callable
from threading import Event, Thread
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.progress import Progress
from recsys.ui.markup import tag

STAGE_SHARE = 0.22
"""How many stages a fit has is not known ahead, so each takes this much of the rest of the bar."""
closing = Event()
"""Set when the server stops. Every job then ends at its next report, and says nothing."""


class Job:
    """`work` is given the function that it reports its progress to."""

    def __init__(self, name: str, work: Callable[[Progress], Any]) -> None:
        self.name, self.stage, self.share = name, "Starting", 0.0
        self.running, self.stopped = True, False
        self.result: Any = None
        self.failure: RecsysError | None = None
        self._stages, self._done = 0, 0.0
        # It is no daemon, because an exit in the middle of compiling would crash.
        Thread(target=self._run, args=[work], daemon=False).start()

    def report(self, stage: str, done: float) -> None:
        if self.stopped or closing.is_set():
            raise RecsysError("It was stopped.")
        self._stages += stage != self.stage or done < self._done
        self.stage, self._done = stage, done
        self.share = 1 - (1 - STAGE_SHARE) ** max(self._stages - 1 + min(done, 1), 0)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            self.result = work(self.report)
        except Exception as error:
            if self.stopped or closing.is_set():
                return
            if not isinstance(error, RecsysError):
                self.failure = RecsysError(f"It failed ({type(error).__name__}). See the log.")
                raise
            # A copy has no traceback, which would keep the data alive.
            self.failure = RecsysError(error.cause, **error.remedies)
        finally:
            self.running = False


@st.fragment(run_every=0.5)
def progress_bar(job: Job, key: str) -> None:
    """Follow a job, and draw the whole page again when it ends."""
    if not job.running:
        st.rerun()
    bar = tag("progress", value=f"{job.share:.3f}", aria_label=job.name)
    stage = "Stopping" if job.stopped else job.stage
    with st.container(horizontal=True, vertical_alignment="center", key=key):
        st.html(tag("div.training", f"{job.name}: {stage}", bar))
        job.stopped |= st.button("Stop", key=f"stop-{key}")
