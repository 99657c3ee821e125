"""Ordinal regression with a Gaussian kernel, as a scikit-learn pipeline.

    python examples/kernel_regression.py

`Nystroem` maps samples to features whose inner products are the kernel's, so a linear model of them
is a kernel machine: exactly with a component for each sample, and nearly with fewer.
"""

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline

import mmmf

# A dish is rated by how near its salt and sugar come to the ideal, which no line can express.
rng = np.random.default_rng(0)
dishes = rng.normal(size=(800, 2))
liking = -np.hypot(*dishes.T) + rng.normal(0, 0.15, len(dishes))
stars = 1 + np.digitize(liking, [-1.8, -1.3, -0.9, -0.5])
X, X_test, y, y_test = train_test_split(dishes, stars, random_state=0)

linear = mmmf.OrdinalRegression().fit(X, y)
kernel = GridSearchCV(
    make_pipeline(Nystroem(n_components=100, random_state=0), mmmf.OrdinalRegression()),
    {"nystroem__gamma": [0.03, 0.3], "ordinalregression__regularization": [0.01, 0.1]},
    cv=3,
).fit(X, y)

print(f"Linear: MAE {-linear.score(X_test, y_test):.3f}")
print(f"Kernel: MAE {-kernel.score(X_test, y_test):.3f} with {kernel.best_params_}")
