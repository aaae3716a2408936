"""A methods paragraph that can go into a paper, with its references."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from robustda import __version__
from robustda.analysis.study import Study
from robustda.model.model import Model
from robustda.report.parts import Code, Note, Part, Section
from robustda.text.terminal import clip
from robustda.text.words import counted

# By the name under which the text cites them.
REFERENCES = {
    "Box, 1949": "Box, G. E. P. (1949). A general distribution theory for a class of likelihood "
    "criteria. Biometrika 36, 317-346.",
    "Davies, 1987": "Davies, P. L. (1987). Asymptotic behaviour of S-estimates of multivariate "
    "location parameters and dispersion matrices. Annals of Statistics 15, 1269-1292.",
    "Fisher, 1936": "Fisher, R. A. (1936). The use of multiple measurements in taxonomic "
    "problems. Annals of Eugenics 7, 179-188.",
    "Friedman, 1989": "Friedman, J. H. (1989). Regularized discriminant analysis. Journal of the "
    "American Statistical Association 84, 165-175.",
    "Hubert and Van Driessen, 2004": "Hubert, M. and Van Driessen, K. (2004). Fast and robust "
    "discriminant analysis. Computational Statistics & Data Analysis 45, 301-320.",
    "Hubert, Rousseeuw and Verdonck, 2012": "Hubert, M., Rousseeuw, P. J. and Verdonck, T. "
    "(2012). A deterministic algorithm for robust location and scatter. Journal of Computational "
    "and Graphical Statistics 21, 618-637.",
    "Kent and Tyler, 1991": "Kent, J. T. and Tyler, D. E. (1991). Redescending M-estimates of "
    "multivariate location and scatter. Annals of Statistics 19, 2102-2119.",
    "Kim, Magnani and Boyd, 2005": "Kim, S.-J., Magnani, A. and Boyd, S. (2005). Robust Fisher "
    "discriminant analysis. Advances in Neural Information Processing Systems 18.",
    "Maronna, 1976": "Maronna, R. A. (1976). Robust M-estimators of multivariate location and "
    "scatter. Annals of Statistics 4, 51-67.",
    "Maronna and Zamar, 2002": "Maronna, R. A. and Zamar, R. H. (2002). Robust estimates of "
    "location and dispersion for high-dimensional datasets. Technometrics 44, 307-317.",
    "Okwonu and Othman": "Okwonu, F. Z. and Othman, A. R. Comparative performance of classical "
    "Fisher linear discriminant analysis and robust Fisher linear discriminant analysis.",
    "Pires and Branco, 2010": "Pires, A. M. and Branco, J. A. (2010). Projection-pursuit approach "
    "to robust linear discriminant analysis. Journal of Multivariate Analysis 101, 2464-2485.",
    "Rao, 1948": "Rao, C. R. (1948). The utilization of multiple measurements in problems of "
    "biological classification. Journal of the Royal Statistical Society B 10, 159-203.",
    "Raymaekers, Rousseeuw and Hubert, 2022": "Raymaekers, J., Rousseeuw, P. J. and Hubert, M. "
    "(2022). Class maps for visualizing classification results. Technometrics 64, 151-165.",
    "Roelant, Van Aelst and Willems, 2009": "Roelant, E., Van Aelst, S. and Willems, G. (2009). "
    "The minimum weighted covariance determinant estimator. Metrika 70, 177-204.",
    "Rousseeuw, 1985": "Rousseeuw, P. J. (1985). Multivariate estimation with high breakdown "
    "point. Mathematical Statistics and Applications B, 283-297.",
    "Tatsuoka and Tyler, 2000": "Tatsuoka, K. S. and Tyler, D. E. (2000). On the uniqueness of "
    "S-functionals and M-functionals under nonelliptical distributions. Annals of Statistics 28, "
    "1219-1243.",
}

# How each method estimates the centres and the covariance.
ESTIMATES = {
    "classical": "the sample means and the unbiased covariance",
    "reweighted": "one step of rejection by classical Mahalanobis distances (Okwonu and Othman)",
    "auto": "a high-breakdown fit from deterministic starts (after Hubert, Rousseeuw and "
    "Verdonck, 2012), reweighted with a cut-off that adapts to the tails, in which single "
    "outlying cells are replaced and doubtful labels count less",
    "mcd": "the reweighted minimum covariance determinant (Hubert and Van Driessen, 2004)",
    "mwcd": "the minimum weighted covariance determinant (Roelant, Van Aelst and Willems, 2009)",
    "mve": "the minimum volume ellipsoid (Rousseeuw, 1985)",
    "ogk": "the orthogonalised Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002)",
    "huber": "Huber's M-estimator (Maronna, 1976)",
    "t": "the M-estimator of the multivariate t distribution (Kent and Tyler, 1991)",
    "s": "the bisquare S-estimator (Davies, 1987)",
    "mm": "the bisquare MM-estimator (Tatsuoka and Tyler, 2000)",
    "pursuit": "a robust fit, with the direction from projection pursuit (Pires and Branco, 2010)",
    "minimax": "a robust fit, with the worst-case Fisher direction (Kim, Magnani and Boyd, 2005)",
}


class Methods(NamedTuple):
    paragraph: str
    references: list[str]

    def section(self, command: str) -> Section:
        parts: list[Part] = [self.paragraph]
        if command:
            parts += ["This command reproduces the analysis:", Code(command)]
        return Section("methods", "Methods", [*parts, "References:", *map(Note, self.references)])


def cited(paragraph: str) -> Methods:
    return Methods(paragraph, [entry for name, entry in REFERENCES.items() if name in paragraph])


def estimator_of(method: str) -> str:
    return ESTIMATES.get(method, f"the method {clip(method)}")


def study_methods(study: Study, sections: Sequence[Section]) -> Methods:
    model, sampled = study.model, study.source.sampled
    form = "quadratic" if model.densities.normal.quadratic else "linear"
    sentences = [
        f"{counted(sum(study.class_counts.values()), 'observation')} in "
        f"{counted(len(model.classes), 'class')} were analysed by {form} discriminant analysis "
        f"(Fisher, 1936; Rao, 1948) of {counted(len(model.schema.features), 'variable')}, with "
        f"robustda {__version__}.",
        "The variables were chosen stepwise by Wilks' lambda." * (study.selection is not None),
        "Categorical variables were coded as indicators against their commonest level."
        * (not model.schema.numeric),
        f"Class centres and covariances were estimated by {estimator_of(model.settings.method)}.",
        *_regularising(model),
        _priors(model),
        f"The hit ratio was estimated by {study.validation.description}"
        f"{f' on a sample of {study.data.rows.n_rows:,} observations' * sampled}, with everything "
        "refitted without the held-out observations. Rules were compared on the same observations "
        "by McNemar's test.",
        "Equality of covariances was assessed by Box's M (Box, 1949), and doubtful observations "
        "were displayed in a class map (Raymaekers, Rousseeuw and Hubert, 2022).",
    ]
    sentences += [sentence for section in sections for sentence in section.methods]
    found = cited(" ".join(filter(None, sentences)))
    more = {reference for section in sections for reference in section.references}
    return Methods(found.paragraph, sorted(more.union(found.references)))


def _regularising(model: Model) -> list[str]:
    settings = model.settings
    pooled = model.densities.normal.quadratic and settings.pooling > 0
    return [
        f"Each class's covariance was blended with the pooled one, with weight "
        f"{settings.pooling:.2g} (Friedman, 1989)." * pooled,
        f"Correlations were shrunk towards zero by {100 * settings.shrinkage:.2g}%."
        * (settings.shrinkage > 0),
    ]


def _priors(model: Model) -> str:
    asked = model.settings.recipe.priors
    source = "equal" if isinstance(asked, str) else "set in advance"
    if asked is None:
        source = "estimated from the classes' shares"
    costs = ", and each observation went to the class of least expected cost"
    return f"Prior probabilities were {source}{costs * (model.costs is not None)}."
