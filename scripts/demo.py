"""Stacks classifiers on scikit-learn's digits data, then tests the PAC promise on that data."""

import time

from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import jaxrules

MODELS = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "nearest neighbours": KNeighborsClassifier(),
    "random forest": RandomForestClassifier(random_state=0),
    "linear discriminant": LinearDiscriminantAnalysis(),
    "naive Bayes": GaussianNB(),
    "decision tree": DecisionTreeClassifier(random_state=0),
}


def main() -> None:
    started = time.perf_counter()
    images, digits = load_digits(return_X_y=True)
    print(f"Out-of-fold predictions of {len(MODELS)} classifiers on {len(digits):,} digits.")
    probs = {
        name: cross_val_predict(model, images / 16, digits, method="predict_proba")
        for name, model in MODELS.items()
    }

    solvers = {
        "Descent, with the adaptive step": jaxrules.Descent(0.01, num_labels=10, step="adaptive"),
        "Newton": jaxrules.Newton(),
    }
    for title, solver in solvers.items():
        print(f"\n== {title} ==\n")
        print(jaxrules.fit_mixture(probs, digits, solver=solver).summary())

    task = jaxrules.MixtureTask.from_data(probs, digits)
    print("\n== PAC trials on these rows, at the theorem's sample sizes ==\n")
    print(jaxrules.sweep(task, epsilons=[0.1, 0.02], deltas=[0.1, 0.01], seeds=250).summary())
    print("\n== The same promise with far fewer examples ==\n")
    print(jaxrules.sweep(task, [0.02], [0.1], seeds=250, sample_sizes=[30, 100, 300, 1000]))
    print(f"\nDone in {time.perf_counter() - started:.0f} s.")


if __name__ == "__main__":
    main()
