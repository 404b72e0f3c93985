"""One item: what resembles it, how it was rated, and by whom."""

from functools import partial
from typing import Any

import polars as pl
import streamlit as st

from recsys import charts, liked_threshold
from recsys.ui import address, audiences, cards, component, drawing, markup, sessions, shelves
from recsys.ui.markup import Html, Row, count, figure, heading, join, label, region, tag
from recsys.ui.pages import basket
from recsys.ui.user_state import UserState

SHOWN, TAGS = 10, 10
_LEAST_LIKENESS = 0.2
"""An item is shown as alike only above this share of the nearest one's similarity."""


def show() -> None:
    me, asked = sessions.current().me, address.first("item")
    item = me.model.about(asked) if asked and asked in me.loaded else None
    if item:
        st.set_page_config(page_title=label(item))
    component.show("films", partial(_draw, asked, item))
    if item and item["users"]:
        _fans(me, item)
    if item and me.is_shop and len(me.loaded.users):
        audiences.of_item(me, item["item"])


def _draw(asked: str, item: Row | None, me: UserState, text: str) -> component.Regions:
    found = me.model.search(text, 8).to_dicts() if text else []
    chips = (markup.link(name, "films", "a.chip", item=x) for x, name in markup.told_apart(found))
    nothing = tag("p.muted", "Nothing by that name.") if text else Html()
    noun = me.words.item
    box = markup.search_box(f"Search for any {noun}; typos are fine")
    top = [markup.header(f"{noun.title()}s", "Look one up, and follow it to others like it.")]
    top += [markup.problem(f"There is no {noun} with the id {asked!r} here.")] if asked else []
    frame = [region("top"), box, region("found", "div.chips.found"), region("item"), region("near")]
    return {
        "frame": join(frame),
        "top": join([] if item else top),
        "found": join(chips) or nothing,
        "item": _hero(me, item) if item else Html(),
        "near": _related(me, item) if item else _best_known(me),
    }


def _card(me: UserState, item: Row, figure: str, text: str) -> Html:
    said = tag("p.guess", tag("b", figure), " ", text)
    return cards.card(me, item, said, cards.not_interested(item, me))


def _best_known(me: UserState) -> Html:
    def card(item: Row) -> Html:
        number, noun = me.had_by(item["item"])
        return _card(me, item, f"{number:,}", noun + "s" * (number != 1))

    shown = [*map(card, shelves.best_known(me, SHOWN))]
    return join([heading("The best known"), cards.shelf(shown)])


def _hero(me: UserState, item: Row) -> Html:
    scale, mark = me.model.scale, me.ledger.marks.get(item["item"])
    number, noun = me.had_by(item["item"])
    facts = {f"{noun.title()}s": f"{number:,}"}
    if guests := item["users"] - number:
        facts["Guests' orders"] = f"{guests:,}"
    if scale:
        facts = {"Ratings": f"{item['ratings']:,}"}
        facts["Average rating"] = "None" if item["mean"] is None else figure(item["mean"], scale)
        if mark and mark.rating is not None:
            facts["Your rating"] = figure(mark.rating, scale)
        else:
            guess = me.ledger.taste.predict([item["item"]])["prediction"][0]
            facts["Predicted for you"] = figure(guess, scale)
    authors = me.loaded.authors(item["item"])
    about = tag("p.muted", markup.details(item, authors, 10), cards.imdb(item))
    try_it = basket.holding("Try it in a basket", [item["item"]]) if me.model.has_baskets else ""
    controls = cards.controls(item, me), tag("div.chips", try_it)
    named = tag("div", tag("h1", label(item, whole=True)), about, *controls)
    picture = me.loaded.pictures.of(item["item"])
    hero = tag("div.hero", picture, named, markup.facts(facts), data_item=item["item"])
    inferred = _tags(
        f"Inferred from similar {me.words.item}s", item["inferred_tags"], "a.chip.inferred"
    )
    return join([hero, _tags("Tags", item["tags"], "a.chip"), inferred])


def _tags(name: str, tags: list[str], look: str) -> Html:
    """Each leads to the list for that request."""
    chips = [markup.link(word, "", look, about=word) for word in tags[:TAGS]]
    return tag("div.chips.tags", tag("span.about", name), *chips) if chips else Html()


def _related(me: UserState, item: Row) -> Html:
    if not me.model.has_baskets:
        return _similar(me, item)
    rows = me.model.goes_with(item["item"], SHOWN // 2, exclude=me.disliked)
    shown = [
        _card(
            me, row, f"{row['lift']:.1f}×", "as often" + ", going by its kind" * row["by_details"]
        )
        for row in rows.to_dicts()
    ]
    lead = "In the same basket more often than by chance" if shown else ""
    instead = _similar(me, item)
    return join([heading("Goes with", lead), cards.shelf(shown, "Nothing stands out."), instead])


def _similar(me: UserState, item: Row) -> Html:
    rows = me.model.similar(item["item"], SHOWN, exclude=me.disliked)
    similarity = pl.col("similarity")
    shown = [
        _card(me, row, f"{row['similarity']:.0%}", "alike" + ", by its details" * row["by_details"])
        for row in rows.filter(similarity > _LEAST_LIKENESS * similarity.max()).to_dicts()
    ]
    lead = "Chosen and liked by the same people" if me.model.scale else "Chosen by the same people"
    if me.model.has_baskets:
        lead = "The same kind of thing, chosen by the same people"
    if not item["users"]:
        lead = f"Nobody here has {me.words.had} it, so these go by its details alone"
    elif item["users"] < 5:
        lead = f"With only {count(*me.had_by(item['item']))}, these go mostly by its details"
    title = heading(
        "Instead of this" if me.model.has_baskets else "More like this", lead * bool(shown)
    )
    return join([title, cards.shelf(shown, "Too little is known of it.")])


def _fans(me: UserState, item: dict[str, Any]) -> None:
    """Show who likes it. Without ratings, cliques and the audience say that."""
    scale, user = me.model.scale, me.words.user
    panels = []
    if scale:
        liking = item["fans"].filter(pl.col("rating") >= liked_threshold(scale)).head(7)
        fans = [[markup.user(user, fan), f"{rating:g}"] for fan, rating, _ in liking.rows()]
        also = ", ".join(map(markup.worded, item["fans_like"]))
        keenest = heading("Who likes it", f"People who favour {also}" if also else "The keenest")
        table = markup.table([user.title(), "Rating"], fans)
        panels += [tag("section", keenest, table)] if fans else []
        if factors := item["factors"].to_dicts():
            stands = heading("Where it stands", f"The middle is the average {me.words.item}")
            panels.append(tag("section", stands, markup.sides(factors)))
    with st.spinner("Finding the cliques"):
        cliques = me.loaded.saved.cliques(item=item["item"]).to_dicts()
    panels.insert(0, markup.cliques("Its cliques", "Their shares of those who like it", cliques))
    st.html(tag("div.panels", *panels))
    if item["ratings"]:
        st.html(heading("How it was rated", count(item["ratings"], "rating")))
        ends = [{"rating": end, "count": 0} for end in me.loaded.scale or ()]
        drawing.chart(charts.histogram(ends + item["histogram"]), 200)
