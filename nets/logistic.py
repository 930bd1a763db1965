"""A logistic regression, for whatever learns from frozen features."""

from typing import Any

from sklearn.linear_model import LogisticRegression


def logistic_regression(penalty: float, **options: Any) -> LogisticRegression:
    """`penalty` weighs half the squared coefficients against the summed log loss."""
    # scikit-learn 1.10 brought `alpha`, and deprecated its inverse `C`.
    if "alpha" in LogisticRegression().get_params():
        return LogisticRegression(alpha=penalty, **options)
    return LogisticRegression(C=1 / penalty, **options)
