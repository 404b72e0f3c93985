"""The items' pictures. Local files are served; other sites' are shown only on request."""

from pathlib import Path
from secrets import token_hex
from weakref import WeakValueDictionary

import polars as pl
import streamlit as st
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from recsys.ui.markup import Html, tag

COOKIE = "recsys_pictures"
"""Holds the key of the one catalogue whose remote pictures this browser has agreed to fetch."""
_TYPES = {f".{kind}": f"image/{kind}" for kind in ("avif", "bmp", "gif", "jpeg", "png", "webp")}
_TYPES |= {".jpg": "image/jpeg", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": "sandbox",  # an SVG file could hold a script
    "x-content-type-options": "nosniff",
    "cache-control": "private, max-age=3600",
}
_served: WeakValueDictionary[str, "Pictures"] = WeakValueDictionary()


class Pictures:
    """Those of one catalogue. A page names a file by its number here, and never by its path."""

    def __init__(self, items: pl.DataFrame, own_files: bool) -> None:
        self.key = token_hex(8)
        self.files: list[Path] = []
        self._local: dict[str, str] = {}
        self._remote: dict[str, str] = {}
        for item, place in items.select("item", "picture").drop_nulls().iter_rows():
            if place.lower().startswith(("http://", "https://")):
                self._remote[item] = place
            elif (
                own_files and (file := Path(place)).is_absolute() and file.suffix.lower() in _TYPES
            ):
                self._local[item] = f"./picture/{self.key}/{len(self.files)}"
                self.files.append(file)
        _served[self.key] = self

    def of(self, item: str) -> Html:
        source = self._local.get(item)
        if source is None and item in self._remote and self._allowed():
            source = self._remote[item]
        if source is None:
            return Html()
        return tag("img.picture", src=source, alt="", loading="lazy", referrerpolicy="no-referrer")

    def offer(self) -> Html:
        """The control that turns remote pictures on and off, if there are any."""
        if not self._remote:
            return Html()
        text, action, cookie = (
            ("Pictures are being fetched from other sites. ", "Hide pictures", "; Max-Age=0")
            if self._allowed()
            else (
                "There are pictures on other sites, which would learn what you look at. ",
                "Show pictures",
                self.key,
            )
        )
        switch = tag("button.chip", action, data_cookie=f"{COOKIE}={cookie}; SameSite=Lax; Path=/")
        return tag("p.about.offer", text, switch)

    def _allowed(self) -> bool:
        return st.context.cookies.get(COOKIE) == self.key


def _picture(request: Request) -> Response:
    pictures, number = _served.get(request.path_params["key"]), request.path_params["number"]
    if not pictures or number >= len(pictures.files) or not pictures.files[number].is_file():
        return Response(status_code=404)
    file = pictures.files[number]
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES[file.suffix.lower()])


ROUTES = [Route("/picture/{key}/{number:int}", _picture)]
