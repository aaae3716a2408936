"""How the data were read."""

from __future__ import annotations

from robustda.report.material import Material
from robustda.report.parts import Facts, Section
from robustda.text.words import joined

MOST_NAMES = 80


def section(material: Material) -> Section:
    study, source = material.study, material.study.source
    facts = [
        ("Data", ": ".join(filter(None, (source.name, source.description)))),
        ("Classes from", source.target),
        ("Columns used", joined(study.model.schema.names, MOST_NAMES)),
    ]
    labels = list(source.column_labels.items())[:MOST_NAMES]
    facts += [(f"Label of {column}", label) for column, label in labels]
    if source.left_out:
        reasons = (f"{column} ({reason})" for column, reason in source.left_out.items())
        facts.append(("Columns left out", joined(reasons, MOST_NAMES)))
    if source.unlabelled:
        facts.append(("Rows without a label", f"{source.unlabelled:,}, left out of the fit"))
    facts += [("Notice", notice) for notice in (*source.notices, *study.notices)]
    return Section("reading", "How the data were read", [Facts(facts)])
