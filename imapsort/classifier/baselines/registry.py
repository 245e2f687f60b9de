"""The learner class of each classic method."""

from collections.abc import Mapping

from imapsort.classifier.baselines.base import BaselineLearner
from imapsort.classifier.baselines.continuous import Flexible, Gaussian
from imapsort.classifier.baselines.discrete import Bernoulli, Graham, MultinomialBoolean, MultinomialTf, SubjectBody
from imapsort.classifier.baselines.logistic import Logistic
from imapsort.domain.options import Method

BASELINE_LEARNERS: Mapping[str, type[BaselineLearner]] = frozendict(
    {
        Method.MULTINOMIAL_TF: MultinomialTf,
        Method.MULTINOMIAL_BOOLEAN: MultinomialBoolean,
        Method.BERNOULLI: Bernoulli,
        Method.GAUSSIAN: Gaussian,
        Method.FLEXIBLE: Flexible,
        Method.GRAHAM: Graham,
        Method.SUBJECT_BODY: SubjectBody,
        Method.LOGISTIC: Logistic,
    }
)
