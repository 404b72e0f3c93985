"""The little English that reading a request, or naming a taste, takes."""

FILLER = frozenset(
    """a about after all also am an and any anything are as at be been bit by can could do feel
    feeling film find flick for from get give good great had has have he her his i id im in into is
    it item its just kind like little looking lot maybe me mood more movie much my need nice of on
    one or our pack please product quite rather really recommend set she should show so some someone
    something sort stuff than that the their them there they thing this to tonight too us very want
    was watch we what when where which who with would you your""".split()  # noqa: SIM905
)
"""Words that say nothing of what is wanted."""
FORMATS = frozenset(
    ["imax", "3d", "dvd", "blu-ray", "vhs", "hardcover", "paperback", "ebook", "kindle"]
)
"""These say how an item is sold or shown, and nothing of a taste."""
