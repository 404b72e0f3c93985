"""Asking in words: hidden tags, thirty requests, speed, and the sentence model on unseen items."""

REQUESTS = {
    "films": [
        "something cosy for kids at Christmas",
        "slow melancholy sci-fi",
        "funny heist movie",
        "80s horror without comedy",
        "time travel",
        "mafia and gangsters",
        "a dark psychological thriller with a twist ending",
        "romantic comedies from the nineties",
        "like Spirited Away",
        "superheros, not animated",
        "world war II drama",
        "quirky high school comedy",
        "martial arts",
        "courtroom drama",
        "zombeis",
        "an inspirational sports film",
        "like Alien but not horror",
        "black and white classics",
        "disney musicals",
        "dystopian future with robots",
    ],
    "gifts": [
        "birthday party",
        "christmas decorations",
        "baking with kids",
        "garden",
        "bags, not red",
    ],
    "groceries": [
        "taco night",
        "breakfast",
        "baby",
        "barbecue",
        "italian pasta dinner without cheese",
    ],
}
"""Written down before any constant was chosen, and not used in choosing them."""
