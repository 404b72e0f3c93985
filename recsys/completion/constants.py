"""The rating model's tuned constants. Those that fold-in needs are saved with each model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Ratings are standardised, so none of these depends on their scale."""

    # Features
    embedding_norm: float = 2.0
    """An embedding's usual length, and so how freely a prior can lean on it."""
    tag_weight: float = 0.8
    """The same for a genre or a decade."""
    tag_penalty: float = 5.0
    """With this many items, what a tag says of an unrated item's embedding counts half."""
    most_tags: int = 200
    """Each one is a column for every item, and rarer ones add little."""
    rounds: int = 3
    """Of subspace iteration, for the embeddings and the start. More gain under 0.0005."""
    small_rounds: int = 6
    """For the embeddings of small data, where singular values are closer and rounds are cheap."""

    # Variational Bayes
    start_size: float = 0.25
    """Of the items' first factors: about what they end at."""
    start_precision: float = 10.0
    """Of the first priors. Looser ones cost a sweep."""
    thin_start_precision: float = 4.0
    """With few ratings for each row, tighter ones prune real factors."""
    held_precision: float = 10.0
    """Of the noise, while it is held low so that weak factors can form."""
    feature_penalty: float = 10.0
    """Keeps a prior from fitting the rows of a small set by their features alone."""
    noise_strength: float = 40.0
    """With this many ratings, a user's own noise level counts as much as everyone's."""
    overshoot: float = 0.6
    """Steps go past their optimum by this share of their length, which saves most of the sweeps.
    Below 1, a step on a quadratic still lowers it."""
    precision_overshoot: float = 0.95
    """The same for a precision that rises, as spare factors die slowly."""
    tolerance: float = 5e-4
    """Once a sweep lowers the free energy by less for each rating, held-out error has settled."""
    large_slack: float = 3.0
    """On large data the refit goes on from validation's fit, so each may stop this much sooner."""
    most_sweeps: int = 60
    """Few fits need half as many."""

    # Newcomers and unknown items
    audience_damping: float = 5.0
    """With this many raters, their leaning towards an item counts half."""
    obscure_damping: float = 50.0
    """A few rarely rated items say little about an unknown one."""
    fewest_to_settle: float = 60.0
    """A shorter history may be just the first few ratings that came to mind."""

    # Neighbours
    links: int = 30
    """Each item's candidates. More cost time and gain nothing."""
    link_shrinkage: float = 30.0
    """With this many raters in common, the covariance of two items' errors counts half."""
    link_floor: float = 0.01
    """The covariance that is expected of two items that go together, before any is seen."""

    # Validation
    enough_held: int = 15_000
    """Choices are compared on the same ratings, so this many settle one to about 0.0003."""
    sparse_top_rank: int = 8
    sparse_density: float = 4.0
    """Fewer ratings than this for each row seldom support more than a few factors."""
    top_rank: int = 32
    rich_top_rank: int = 48
    """Many ratings, and many for each row, nearly always support more than `top_rank` factors."""
    rank_tolerance: float = 1e-4
    """The smallest rank whose error is this near the best is chosen."""
    real_gain: float = 5e-4
    """The search widens while the top sixth of its ranks gains this much."""
    patience: int = 2
    """A solver that is refitted at each rank goes this many steps past its best."""
    rescue_gain: float = 0.01
    """Holding the noise low overfits real ratings a little, so it must gain this share."""
    luck: float = 25.0
    """On n held-out ratings, `bayes` must beat the fixed biases' error by (luck / n)² of it."""
    standard_errors: float = 2.0
    """Drift and neighbours must go with the held-out errors by so many."""
    least_gain: float = 1e-4
    """A smaller share of the squared error is not worth their time, however sure it is."""
    fewest_held: int = 500
    """On fewer held-out ratings than this, their strengths would be mostly chance."""


TUNING = Tuning()
