"""Reads small transport problems as JSON, and prints what POT makes of each."""

import json
import sys

import numpy as np
import ot


def judge(problem):
    cost, a, b, plan, matching = (np.array(problem[key]) for key in ("cost", "a", "b", "plan", "matching"))
    structure = problem["structure"]

    def value(plan):
        parts = ot.gromov.init_matrix(a, b, plan.sum(axis=1), plan.sum(axis=0), "square_loss")
        return float((cost * plan).sum() + structure * ot.gromov.gwloss(*parts, plan))

    # POT is told how much mass to move, and weighs the two terms by 1 - alpha and alpha.
    alpha = structure / (1 + structure)
    p, q, mass = np.ones(len(a)), np.ones(len(b)), matching.sum()
    shifted = cost - cost.min()
    start = ot.partial.partial_wasserstein(p, q, shifted, m=mass)
    best = ot.gromov.partial_fused_gromov_wasserstein(shifted, a, b, p, q, m=mass, alpha=alpha, G0=start)
    return {"plan": value(plan), "matching": value(matching), "optimum": value(best)}


json.dump([judge(problem) for problem in json.load(sys.stdin)], sys.stdout)
