"""The app, for `streamlit run app.py`."""

from pathlib import Path

import streamlit as st

from recsys.ui.launch import MIDDLEWARE, ROUTES, announcing
from recsys.ui.shell import script

app = st.App(
    script(Path("model.recsys")), routes=ROUTES, middleware=MIDDLEWARE, lifespan=announcing()
)
