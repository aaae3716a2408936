"""What the rule makes of each row."""

from __future__ import annotations

from robustda.report.material import Material
from robustda.report.parts import Section


def section(material: Material) -> Section:
    return Section("cases", "Each row", [material.casewise])
