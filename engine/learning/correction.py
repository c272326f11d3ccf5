"""The regression behind lessons and searches. It corrects given logits, so with few labels it changes little."""

import numpy as np


def fit_correction(logits: np.ndarray, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the weights for which `logits + inputs @ weights` best predicts the labels, each pulled towards 0.

    The shapes are (labels, options), (labels, inputs) and (labels,). The larger an input, the more it may correct.
    scikit-learn's regression cannot start from given logits.
    """
    from scipy.optimize import minimize  # here, since it is slow to import
    from scipy.special import log_softmax

    shape = inputs.shape[1], logits.shape[1]
    targets = np.eye(shape[1])[labels]

    def loss_and_slope(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        logs = log_softmax(logits + inputs @ weights, axis=1)
        return flat @ flat / 2 - (targets * logs).sum(), (weights + inputs.T @ (np.exp(logs) - targets)).ravel()

    return minimize(loss_and_slope, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-12).x.reshape(shape)
