"""Whether the probabilities can be believed."""

from __future__ import annotations

from functools import partial

from robustda.analysis.validation import reliability
from robustda.report.figures import sureness
from robustda.report.material import Material
from robustda.report.parts import Part, Plate, Section


def section(material: Material) -> Section:
    validation = material.study.validation
    score = reliability.under_priors(validation)
    caption = (
        f"Held-out rows in bands of probability, by {validation.description}, with 95% intervals. "
        "Larger points hold more rows. Points under the dashed line are surer than they should be."
    )
    draw = partial(sureness.reliability, bands=reliability.bands(score))
    parts: list[Part] = [
        reliability.verdict(score),
        Plate("Reliability", caption, draw),
        reliability.sure_calls_table(score),
    ]
    if validation.priors is not None:
        parts.insert(
            1, "Percentages here weight the rows so that the classes' shares are the priors."
        )
    return Section("probabilities", "Whether to believe the probabilities", parts)
